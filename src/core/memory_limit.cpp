#include "core/memory_limit.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "core/numbers.hpp"

namespace gridstride {

std::optional<std::int64_t> control_group_limit(const std::string& membership, const std::string& mount) {
  std::optional<std::int64_t> least;
  std::ifstream groups(membership);
  for (std::string line; std::getline(groups, line);) {
    // A line is ID:CONTROLLERS:PATH, and version 2 names no controllers.
    const bool is_version_2 = line.starts_with("0::");
    if (!is_version_2 && line.find(":memory:") == std::string::npos) continue;
    for (std::string path = line.substr(line.find(':', line.find(':') + 1) + 1) + "/"; path.starts_with('/');) {
      path.erase(path.rfind('/'));
      std::int64_t limit = 0;
      std::ifstream(is_version_2 ? fmt::format("{}{}/memory.max", mount, path)
                                 : fmt::format("{}/memory{}/memory.limit_in_bytes", mount, path)) >>
          limit;
      if (limit > 0 && (!least || limit < *least)) least = limit;
    }
  }
  return least;
}

MemoryLimit resident_limit() {
  static const MemoryLimit limit = [] {
    const std::int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    const std::int64_t group = control_group_limit("/proc/self/cgroup", "/sys/fs/cgroup").value_or(physical);
    return group < physical ? MemoryLimit{group, MemoryLimit::Source::control_group} : MemoryLimit{physical};
  }();
  return limit;
}

std::optional<MemoryLimit> mapping_limit() {
  rlimit space{};
  rlimit data{};
  getrlimit(RLIMIT_AS, &space);
  getrlimit(RLIMIT_DATA, &data);
  const bool is_data = data.rlim_cur < space.rlim_cur;
  const rlim_t bytes = is_data ? data.rlim_cur : space.rlim_cur;
  if (bytes > INT64_MAX) return std::nullopt;
  return MemoryLimit{static_cast<std::int64_t>(bytes),
                     is_data ? MemoryLimit::Source::data_size : MemoryLimit::Source::address_space};
}

MemoryLimit memory_limit() {
  const std::optional<MemoryLimit> mapping = mapping_limit();
  return mapping && mapping->bytes < resident_limit().bytes ? *mapping : resident_limit();
}

std::string to_string(const MemoryLimit& limit) {
  const std::string amount = format_bytes(limit.bytes);
  if (limit.source == MemoryLimit::Source::machine) return fmt::format("this machine has {} of memory", amount);
  constexpr std::array setters{"", "its container or job (cgroup)", "ulimit -v", "ulimit -d"};
  return fmt::format("this process is limited to {} of memory by {}", amount, setters[static_cast<int>(limit.source)]);
}

}  // namespace gridstride
