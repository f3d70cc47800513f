#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "workbench/source.hpp"

namespace gridstride::workbench {

/// The size of each parameter of the kernel that PTX calls `entry`.
std::vector<std::int64_t> ptx_parameter_bytes(std::string_view ptx, const std::string& entry);

/// Fills in `source` for one kernel of its PTX text. PTX names no parameter, so they are arg0, arg1 and so on.
/// Their types come from the mangled name, where there is one.
void read_ptx(const KernelOptions& options, Source& source);

}  // namespace gridstride::workbench
