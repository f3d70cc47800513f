#include "shims/accelerate/preload.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "gridstride/matmul.hpp"

namespace gridstride::accelerate {
namespace {

using Path = std::array<char, PATH_MAX>;

bool is_set_to(const char* variable, const char* value) {
  const char* const found = std::getenv(variable);
  return found != nullptr && std::strcmp(found, value) == 0;
}

const char* file_name_of(const char* path) {
  const char* const slash = std::strrchr(path, '/');
  return slash == nullptr ? path : slash + 1;
}

struct Process {
  double least_taken = least_multiply_adds_to_beat_vendor;
  bool forces_tf32 = false;
  Path report_file{};  ///< empty for none
  pid_t reporter = 0;  ///< a forked child has a copy of the counts, and must not report them again
  decltype(&gridstride_accelerate_route) route = nullptr;
  decltype(&gridstride_accelerate_report) report = nullptr;
};

constinit Process process;

[[gnu::constructor]] void read_settings() {
  if (is_set_to("GRIDSTRIDE_ACCELERATE_TAKES", "all")) process.least_taken = 0.5;
  process.forces_tf32 = is_set_to("NVIDIA_TF32_OVERRIDE", "1");
  if (const char* const file = std::getenv("GRIDSTRIDE_ACCELERATE_REPORT"))
    std::snprintf(process.report_file.data(), process.report_file.size(), "%s", file);
}

bool has_report() { return process.report_file[0] != '\0'; }

/// In one write, so that the reports of several processes do not mix. "-" is standard error.
void append_to_report(const char* text) {
  const char* const path = process.report_file.data();
  const int file =
      std::strcmp(path, "-") == 0 ? dup(STDERR_FILENO) : open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0 || write(file, text, std::strlen(text)) < 0)
    std::fprintf(stderr, "accelerate: cannot write the report to %s: %s\n", path, std::strerror(errno));
  close(file);
}

void load_library() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&load_library), &self);
  Path path{};
  if (realpath(self.dli_fname, path.data()) != nullptr) {
    const auto folder_length = static_cast<std::size_t>(file_name_of(path.data()) - path.data());
    std::snprintf(&path[folder_length], path.size() - folder_length, "%s", GRIDSTRIDE_LIBRARY);
  }
  void* const library = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) {
    std::snprintf(path.data(), path.size(), "accelerate: %s: all calls were left to cuBLAS: %s\n",
                  program_invocation_short_name, dlerror());
    if (has_report()) append_to_report(path.data());
    return;
  }
  process.route = reinterpret_cast<decltype(process.route)>(dlsym(library, "gridstride_accelerate_route"));
  process.report = reinterpret_cast<decltype(process.report)>(dlsym(library, "gridstride_accelerate_report"));
  process.reporter = getpid();
  if (!has_report() || process.report == nullptr) return;
  std::atexit([] {
    if (getpid() == process.reporter) append_to_report(process.report());
  });
}

/// The path of the loaded library of cuBLAS with this index among them. A wheel may have added a digest to its name.
bool find_loaded_cublas(int index, Path& path) {
  struct Search {
    int to_skip;
    Path& path;
  } search{index, path};
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* state) {
    Search& wanted = *static_cast<Search*>(state);
    if (std::strstr(file_name_of(object->dlpi_name), "libcublas") == nullptr || wanted.to_skip-- > 0) return 0;
    std::snprintf(wanted.path.data(), wanted.path.size(), "%s", object->dlpi_name);
    return 1;
  };
  return dl_iterate_phdr(visit, &search) != 0;
}

}  // namespace

void* Real::look_up() {
  const auto look_in = [&](void* library) {
    return version == nullptr ? dlsym(library, name) : dlvsym(library, name, version);
  };
  // Python loads a module's libraries out of RTLD_NEXT's sight. The handle stays open, so that the address stays good.
  void* found = look_in(RTLD_NEXT);
  Path path{};
  for (int index = 0; found == nullptr && find_loaded_cublas(index, path); ++index) {
    if (void* const library = dlopen(path.data(), RTLD_LAZY | RTLD_NOLOAD)) found = look_in(library);
  }
  dlerror();
  address.store(found, std::memory_order_relaxed);
  return found;
}

bool is_of_interest(double multiply_adds) { return multiply_adds >= process.least_taken || has_report(); }

const char* why_never_taken(double multiply_adds) {
  if (multiply_adds < process.least_taken) return reason::too_small;
  return process.forces_tf32 ? reason::other_math : nullptr;
}

std::optional<Status> offer(const Call& call) {
  if (call.left_because != nullptr && !has_report()) return std::nullopt;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_library);
  const Outcome outcome = process.route == nullptr ? Outcome{} : process.route(&call);
  return outcome.is_done ? std::optional(outcome.status) : std::nullopt;
}

// dladdr would search all of a library's symbols, which takes milliseconds in PyTorch's.
bool is_in_cublas(const void* code) {
  dl_find_object object;
  if (_dl_find_object(const_cast<void*>(code), &object) != 0) return false;
  return std::strstr(file_name_of(object.dlfo_link_map->l_name), "libcublas") != nullptr;
}

}  // namespace gridstride::accelerate
