#pragma once

#include <functional>
#include <vector>

#include "gridstride/kernel.hpp"

namespace gridstride::workbench {

/// Calls `launch`, and adds to its report what `options.checks` and `options.find_changes` ask for. A check that cannot
/// be worked out is refused before the launch.
RunReport checked_run(const Kernel& kernel, const std::vector<KernelArgument>& arguments, const RunOptions& options,
                      const std::function<RunReport()>& launch);

}  // namespace gridstride::workbench
