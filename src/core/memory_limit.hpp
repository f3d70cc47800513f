#pragma once

#include <optional>

#include "gridstride/memory.hpp"

namespace gridstride {

/// The bound past which Linux still grants memory, and kills the process that uses it. It is read once.
MemoryLimit resident_limit();

/// The bound past which an allocation fails, if there is one. Reserved memory counts, such as a thread's stack.
std::optional<MemoryLimit> mapping_limit();

/// The least limit of the control groups that `membership` lists, as /proc/self/cgroup does, and of their ancestors.
std::optional<std::int64_t> control_group_limit(const std::string& membership, const std::string& mount);

}  // namespace gridstride
