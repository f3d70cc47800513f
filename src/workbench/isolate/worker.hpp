#pragma once

#include <optional>
#include <vector>

#include "workbench/isolate/process.hpp"

namespace gridstride::workbench {

/// Runs kernels in another process, since a stray write on a CPU device is a crash and a GPU kernel cannot be
/// cancelled. The process serves one run after another, and is replaced after a fault.
class Worker {
 public:
  /// As Kernel::run, less the checks. Every call must give the same `options.print`.
  RunReport run(const Kernel& kernel, const KernelLaunch& launch, const std::vector<KernelArgument>& arguments,
                const RunOptions& options);

 private:
  std::optional<WorkerProcess> process_;
};

}  // namespace gridstride::workbench
