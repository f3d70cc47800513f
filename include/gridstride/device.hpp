#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gridstride/launch.hpp"

namespace gridstride {

class Runtime;

enum class Backend : std::uint8_t { cpu, cuda, opencl };

std::string_view to_string(Backend backend);

struct DeviceInfo {
  Backend backend = Backend::cpu;
  int index = 0;
  std::string name;
  std::string version;  ///< of the architecture and the driver, in the vendor's words
  bool is_gpu = false;
  int compute_units = 1;  ///< multiprocessors, or threads of the CPU
  std::int64_t memory_bytes = 0;
  std::int64_t cache_bytes = 0;      ///< the last level
  double peak_bytes_per_second = 0;  ///< 0 where the driver does not tell
  LaunchLimits limits;
};

/// The size of a job whose data starts and ends on the host.
struct Work {
  double bytes = 0;                ///< read and written
  double operations = 0;           ///< one a multiply or an add
  bool needs_f64 = false;          ///< which some GPUs lack, and most run slowly
  double largest_array_bytes = 0;  ///< an OpenCL device limits the size of one array
};

/// An ordered queue of work on one device. The default is the device's own queue; on CUDA, stream 0.
class Stream {
 public:
  Stream() = default;

  /// Borrows a cudaStream_t or an in-order cl_command_queue, which must outlive the arrays used on it.
  Stream(void* native) : handle_(std::shared_ptr<void>(), native) {}  // NOLINT(google-explicit-constructor)

  /// Shares ownership of a native stream.
  explicit Stream(std::shared_ptr<void> owned) : handle_(std::move(owned)) {}

  void* native() const { return handle_.get(); }
  bool operator==(const Stream&) const = default;

 private:
  std::shared_ptr<void> handle_;
};

/// A handle to a processor and its memory. Copies are cheap, and valid until the process ends.
class Device {
 public:
  /// The CPU.
  Device();
  explicit Device(Runtime& runtime) : runtime_(&runtime) {}

  static Device cpu() { return {}; }

  /// "cpu", "cuda[:N]" or "opencl[:N]". Throws, with the reason, if it is absent. GPUs come first among
  /// OpenCL's devices.
  static Device find(std::string_view id);

  /// Of the devices that can do the job, the one expected to finish first, start-up and copies included.
  /// Small jobs load no driver.
  static Device best_for(const Work& work);

  const DeviceInfo& info() const;
  Backend backend() const { return info().backend; }
  bool is_cpu() const { return backend() == Backend::cpu; }

  /// "cpu", "cuda:0", "opencl:1".
  std::string id() const;

  Stream create_stream() const;

  /// Waits for the work queued on `stream`.
  void synchronize(const Stream& stream = {}) const;

  /// Returns the pool's unused memory to the system.
  void release_memory() const;

  /// The CUcontext or cl_context; null for the CPU.
  void* native_context() const;

  Runtime& runtime() const { return *runtime_; }
  bool operator==(const Device&) const = default;

 private:
  Runtime* runtime_;
};

struct BackendStatus {
  Backend backend = Backend::cpu;
  std::vector<Device> devices;
  std::string why_absent;  ///< the cause and the cure, when there are no devices
};

/// Looks for every back end's devices.
std::vector<BackendStatus> backends();

std::vector<Device> devices();

}  // namespace gridstride
