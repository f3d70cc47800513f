#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <mutex>

#include "backends/opencl/runtime/launch.hpp"
#include "core/block_pool.hpp"
#include "core/once_map.hpp"

namespace gridstride::opencl {

/// Throws an Error that names the call and the cause.
[[noreturn]] void report_failure(const char* call, int code);

/// Runs calls to the Khronos wrappers, and turns their exceptions into gridstride's.
template <class Calls>
decltype(auto) checked(const Calls& calls) {
  try {
    return calls();
  } catch (const cl::Error& error) {
    report_failure(error.what(), error.err());
  }
}

/// The whole buffer under an array that is not empty. Notes its use on `stream`.
cl::Buffer buffer_of(const Array& array, const Stream& stream);

class LoadedKernel {
 public:
  explicit LoadedKernel(cl::Kernel built) : kernel(std::move(built)) {}

  cl::Kernel kernel;
  std::mutex mutex;  ///< a kernel holds its arguments, so one thread at a time sets them and launches
};

/// One OpenCL device, with a context of its own and an in-order queue.
class Accelerator final : public Runtime {
 public:
  Accelerator(const cl::Device& handle, int index);

  static Accelerator& of(Device device) { return static_cast<Accelerator&>(device.runtime()); }

  const cl::Device& handle() const { return handle_; }
  const cl::Context& context();
  cl::CommandQueue queue(const Stream& stream);
  const Properties& properties() const { return properties_; }

  /// Builds any source, through the disk cache. Throws ErrorKind::compile with the build log.
  cl::Program build(const std::string& source, const std::string& options, const std::string& file_name);
  Function function(const Program& program, std::string_view name);

  void start() override;
  bool can_compile() const override;
  void* native_context() override { return context()(); }
  std::shared_ptr<Buffer> allocate(std::int64_t bytes, const Stream& stream) override;
  void release_memory() override { pool_.clear(); }
  void upload(const void* host, const Array& into, const Stream& stream) override;
  Array send(const Array& host, const Stream& stream) override;
  void download(const Array& from, void* host, const Stream& stream) override;
  void copy(const Array& from, const Array& into, const Stream& stream) override;
  void zero(const Array& array, const Stream& stream) override;
  Stream create_stream() override;
  void synchronize(const Stream& stream) override;
  std::shared_ptr<Marker> mark(const Stream& stream) override;
  double time(const std::function<void()>& work, const Stream& stream) override;

 private:
  cl::Device handle_;
  Properties properties_;
  std::once_flag started_;
  cl::Context context_;
  cl::CommandQueue own_queue_;
  BlockPool pool_;
  OnceMap<cl::Program> programs_;
  OnceMap<Function> functions_;
};

}  // namespace gridstride::opencl
