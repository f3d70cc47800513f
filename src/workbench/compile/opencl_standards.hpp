#pragma once

#include <functional>
#include <string>

namespace gridstride::workbench {

/// A file does not say which OpenCL C it is written in. This calls `compile` with an option such as "-cl-std=CL1.2" for
/// each standard, the likeliest for `text` first, until one succeeds. Otherwise it throws the failure with the fewest
/// errors.
void try_opencl_standards(const std::string& text, const std::function<void(const std::string& option)>& compile);

}  // namespace gridstride::workbench
