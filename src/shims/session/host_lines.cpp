#include "shims/session/host_lines.hpp"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <atomic>
#include <filesystem>
#include <mutex>
#include <unordered_map>

namespace gridstride::shims {
namespace {

namespace fs = std::filesystem;
using sim::Site;

std::atomic<void (*)(void (*)(const char*, int))> line_finder = nullptr;
std::atomic<bool> had_line_finder = false;
thread_local Site answered = nullptr;

struct Known {
  std::recursive_mutex mutex;
  std::unordered_map<std::string, Dwarf*> binaries;
  std::unordered_map<std::uintptr_t, Site> lines;  // null for code that is not the user's
};

Known& known() {
  static auto* const one = new Known;
  return *one;
}

Site users_line(Dwarf_Die* unit, const char* file, int line) {
  if (file == nullptr || line == 0) return nullptr;
  Dwarf_Attribute attribute;
  const char* const folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  const std::string path = (fs::path(folder != nullptr ? folder : "") / file).lexically_normal();
  return path.ends_with(".stub.c") || sim::is_library_file(path) ? nullptr : sim::site_at(path, line);
}

/// The calls through which the code at `address` was inlined, searched from the innermost.
Site users_call(Dwarf_Die* unit, Dwarf_Die* scope, Dwarf_Addr address) {
  Dwarf_Die child;
  for (int status = dwarf_child(scope, &child); status == 0; status = dwarf_siblingof(&child, &child)) {
    const bool holds = dwarf_haspc(&child, address) == 1;
    if (!holds && dwarf_tag(&child) != DW_TAG_namespace) continue;
    if (const Site inner = users_call(unit, &child, address)) return inner;
    if (dwarf_tag(&child) != DW_TAG_inlined_subroutine) continue;
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0;
    Dwarf_Word line = 0;
    Dwarf_Files* files = nullptr;
    dwarf_formudata(dwarf_attr(&child, DW_AT_call_file, &attribute), &file);
    dwarf_formudata(dwarf_attr(&child, DW_AT_call_line, &attribute), &line);
    if (dwarf_getsrcfiles(unit, &files, nullptr) != 0) return nullptr;
    return users_line(unit, dwarf_filesrc(files, file, nullptr, nullptr), static_cast<int>(line));
  }
  return nullptr;
}

Site look_up(std::uintptr_t address) {
  Dl_info symbol{};
  link_map* binary = nullptr;
  if (dladdr1(reinterpret_cast<void*>(address), &symbol, reinterpret_cast<void**>(&binary), RTLD_DL_LINKMAP) == 0)
    return nullptr;
  const std::string path = *binary->l_name == '\0' ? "/proc/self/exe" : binary->l_name;
  if (path.find("/gridstride-shims/") != std::string::npos || path.find("/libgridstride") != std::string::npos)
    return nullptr;
  const auto [place, is_new] = known().binaries.try_emplace(path);
  if (is_new) {
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    // This maps the file, so the program does not see one more descriptor.
    place->second = dwarf_begin(file, DWARF_C_READ);
    close(file);
  }
  address -= binary->l_addr;
  Dwarf_Die unit;
  for (Dwarf_CU* next = nullptr; place->second != nullptr &&
                                 dwarf_get_units(place->second, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, address) != 1) continue;
    Dwarf_Line* const row = dwarf_getsrc_die(&unit, address);
    int line = 0;
    dwarf_lineno(row, &line);
    const Site own = users_line(&unit, dwarf_linesrc(row, nullptr, nullptr), line);
    return own != nullptr ? own : users_call(&unit, &unit, address);
  }
  return nullptr;
}

_Unwind_Reason_Code visit_frame(_Unwind_Context* frame, void* found) {
  int was_interrupted = 0;
  const std::uintptr_t next = _Unwind_GetIPInfo(frame, &was_interrupted);
  // A return address may already belong to the next line.
  const auto [place, is_new] = known().lines.try_emplace(was_interrupted != 0 ? next : next - 1);
  if (is_new) place->second = look_up(place->first);
  *static_cast<Site*>(found) = place->second;
  return place->second != nullptr ? _URC_END_OF_STACK : _URC_NO_REASON;
}

}  // namespace

Site calling_line() {
  Site found = nullptr;
  if (const auto find = line_finder.load()) {
    answered = nullptr;
    find([](const char* file, int line) { answered = sim::site_at(file, line); });
    found = answered;
  } else if (!had_line_finder) {
    const std::scoped_lock lock(known().mutex);
    _Unwind_Backtrace(visit_frame, static_cast<void*>(&found));
  }
  static const Site unknown = sim::site_at(program_invocation_short_name, 0);
  return found != nullptr ? found : unknown;
}

bool is_interpreted() { return had_line_finder; }

std::string binary_at(const void* address) {
  Dl_info symbol{};
  return dladdr(address, &symbol) != 0 ? symbol.dli_fname : "the program";
}

}  // namespace gridstride::shims

void gridstride_set_line_finder(void (*find)(void (*answer)(const char* file, int line))) {
  gridstride::shims::line_finder = find;
  gridstride::shims::had_line_finder = true;
}
