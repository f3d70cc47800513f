#pragma once

#include <memory>
#include <optional>
#include <string>

#include "workbench/execute/binding.hpp"
#include "workbench/source.hpp"

namespace gridstride::workbench {

/// One kernel, compiled for one place where it can run. Making one compiles it. Calls never overlap.
class Executor {
 public:
  Executor() = default;
  virtual ~Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  /// None for the simulator: its arrays are on the CPU, it checks each access itself, and it is never timed.
  virtual std::optional<Device> device() const = 0;

  /// Refuses a launch that is over the device's limits or the kernel's own.
  virtual void check(const KernelLaunch& launch, const Binding& binding) const = 0;

  /// Runs the kernel to its end, on arrays that are contiguous and on `device`. Throws KernelFault.
  virtual void run(const KernelLaunch& launch, const Binding& binding, const RunOptions& options) = 0;

  /// Times further runs. `timing.before` restores the arrays.
  virtual std::optional<Timing> time(const KernelLaunch& /*launch*/, const Binding& /*binding*/,
                                     const TimingOptions& /*timing*/) {
    return std::nullopt;
  }

  virtual KernelResources resources(const KernelLaunch& /*launch*/, const Binding& /*binding*/) const { return {}; }
  virtual std::string warnings() const { return {}; }
};

// `source` outlives the executor.
std::unique_ptr<Executor> cuda_executor(const Source& source, Device device);
std::unique_ptr<Executor> opencl_executor(const Source& source, Device device);
std::unique_ptr<Executor> sim_executor(const Source& source);

}  // namespace gridstride::workbench
