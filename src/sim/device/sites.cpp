#include "sim/device/sites.hpp"

#include <cctype>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>

#include "core/fail.hpp"

namespace gridstride::sim {
namespace {

namespace fs = std::filesystem;

struct Known {
  std::mutex mutex;
  std::set<SourceLine> sites;
  std::map<std::string, bool> libraries;
  std::map<Site, std::string> variables;
};

/// Never destroyed: a program frees its memory from static destructors too.
Known& known() {
  static auto* const one = new Known;
  return *one;
}

bool looks_like_library(const std::string& path) {
  for (const char* part : {"/site-packages/", "/dist-packages/", "/include/cccl/", "/include/c++/"}) {
    if (path.find(part) != std::string::npos) return true;
  }
  if (path.ends_with("<stdin>") || path.starts_with("/usr/include/") || path.starts_with("/usr/lib/")) return true;
  const std::size_t headers = path.rfind("/include/");
  std::error_code absent;
  return headers != std::string::npos && fs::exists(path.substr(0, headers) + "/include/cuda_runtime.h", absent);
}

bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
}

}  // namespace

Site site_at(std::string_view file, int line) {
  const std::scoped_lock lock(known().mutex);
  return &*known().sites.insert({std::string(file), line}).first;
}

bool is_library_file(const std::string& path) {
  const std::scoped_lock lock(known().mutex);
  const auto [place, is_new] = known().libraries.try_emplace(path);
  if (is_new) place->second = looks_like_library(path);
  return place->second;
}

std::string variable_on(std::string_view line) {
  constexpr std::size_t none = std::string_view::npos;
  line = line.substr(0, line.find("//"));
  const auto name_from = [&](std::size_t at) {
    std::string name;
    for (at = line.find_first_not_of("( ", at); at < line.size(); ++at) {
      const bool is_arrow = line.substr(at).starts_with("->") || (line[at] == '>' && name.ends_with('-'));
      if (!is_in_name(line[at]) && !is_arrow) break;
      name += line[at];
    }
    return name.empty() ? "buffer" : name;
  };
  const auto allocation_from = [&](std::size_t at) {
    return std::min({line.find("cudaMalloc", at), line.find("cudaHostAlloc", at), line.find("cuMemAlloc", at),
                     line.find("cuMemHostAlloc", at), line.find("Create(&", at), line.find("Object(&", at)});
  };
  if (const std::size_t call = allocation_from(0); call != none) {
    // With two allocations on a line, either name could be the wrong one.
    const std::size_t address = line.find('&', call);
    return address < line.find(',', call) && allocation_from(call + 1) == none ? name_from(address + 1) : "buffer";
  }
  if (line.find('(', line.find(';')) != none) return "buffer";
  // What is assigned to, or else declared with arguments.
  const std::size_t end = line.find_first_of("=(");
  const std::string_view before = line.substr(0, end == none ? 0 : line.find_last_not_of(' ', end - 1) + 1);
  const std::size_t start = before.find_last_of(" *&") + 1;
  if (end == none || end == 0 || before.find(',') != none ||
      (line[end] == '(' && !before.substr(0, start).ends_with("> ")))
    return "buffer";
  return name_from(start);
}

const std::string& variable_at(Site site) {
  const std::scoped_lock lock(known().mutex);
  const auto [place, is_new] = known().variables.try_emplace(site);
  if (is_new) {
    std::string text;
    std::error_code absent;
    if (fs::is_regular_file(site->file, absent)) {
      std::ifstream file(site->file);
      for (int line = 0; line < site->line && std::getline(file, text);) ++line;
    }
    place->second = variable_on(text);
  }
  return place->second;
}

std::string name_line(const SourceLine& place, std::string_view file) {
  if (place.line == 0) return "an unknown line";
  if (place.file == file) return fmt::format("line {}", place.line);
  return fmt::format("{}:{}", fs::path(place.file).filename().string(), place.line);
}

}  // namespace gridstride::sim
