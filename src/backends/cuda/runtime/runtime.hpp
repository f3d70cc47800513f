#pragma once

#include <mutex>
#include <vector>

#include "backends/cuda/runtime/launch.hpp"
#include "core/once_map.hpp"

namespace gridstride::cuda {

/// One GPU, on its primary context, which it shares with the CUDA runtime and the libraries built on that.
class Gpu final : public Runtime {
 public:
  Gpu(CUdevice handle, int index);

  static Gpu& of(Device device) { return static_cast<Gpu&>(device.runtime()); }

  int attribute(int which) const;
  const Properties& properties() const { return properties_; }
  Function function(const Program& program, std::string_view name);

  void start() override;
  bool can_compile() const override;
  void* native_context() override;
  std::shared_ptr<Buffer> allocate(std::int64_t bytes, const Stream& stream) override;
  void release_memory() override;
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
  Device device() { return Device(*this); }
  CUmodule load(const Program& program);
  /// Made on first use. Null where the driver has no pools, as on some virtual GPUs.
  CUmemoryPool pool();

  CUdevice handle_;
  Properties properties_;
  std::once_flag started_;
  CUcontext context_ = nullptr;
  std::once_flag pool_made_;
  CUmemoryPool pool_ = nullptr;
  OnceMap<CUmodule> modules_;
  OnceMap<Function> functions_;
};

/// Throws ErrorKind::device, with the cure, where there is no driver, no GPU or no NVRTC.
std::vector<Runtime*> find_devices();

/// The GPU whose memory this is.
Device device_holding(const void* pointer);

}  // namespace gridstride::cuda
