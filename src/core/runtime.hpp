#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "gridstride/array.hpp"
#include "gridstride/device.hpp"

namespace gridstride {

/// One allocation. A back end's subclass gives the memory back in its destructor.
class Buffer {
 public:
  Buffer(void* handle, std::int64_t begin, std::int64_t end) : handle_(handle), begin_(begin), end_(end) {}
  virtual ~Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  /// A host pointer, a CUDA pointer or a cl_mem.
  void* handle() const { return handle_; }

  /// The byte offsets that views may cover. A wrapped array with negative strides begins below zero.
  std::int64_t begin() const { return begin_; }
  std::int64_t end() const { return end_; }

  /// Keeps the pool from reusing the memory before the work queued on `stream` has ended.
  virtual void note_use(const Stream& /*stream*/) {}

 private:
  void* handle_;
  std::int64_t begin_;
  std::int64_t end_;
};

/// A back end's side of an Event.
class Marker {
 public:
  Marker() = default;
  virtual ~Marker() = default;
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;

  virtual bool is_reached() const = 0;
  virtual void wait() const = 0;
  virtual void precede(const Stream& later) const = 0;
};

/// Where an array's first element lies, for judging its alignment. An OpenCL buffer has no address, and starts on a
/// boundary wider than any load, so there it is the offset in the buffer.
std::int64_t start_address(const Array& array);

/// What a device can do, as far as planning an operation needs to know.
struct Capabilities {
  enum class F64 : std::uint8_t { none, slow, fast };

  F64 f64 = F64::fast;                 ///< graphics cards run it at a thirtieth of f32's rate or less
  bool captures_graphs = false;        ///< so work on it must never make the host wait
  bool relaunches_map = false;         ///< it fills MapPlan::relaunch
  bool reads_addend_in_place = false;  ///< a MatmulPlan's addend may be an array other than its output
  bool multiplies_16_bits = false;     ///< a MatmulPlan may be of f16 or bf16
  double peak_f32_operations = 0;      ///< of a GPU, in a second; only roughly
  double peak_f64_operations = 0;
  std::int64_t largest_allocation = std::numeric_limits<std::int64_t>::max();
};

/// What the core asks of each device. The arrays given to it are contiguous, and not empty.
class Runtime {
 public:
  virtual ~Runtime() = default;
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  const DeviceInfo& info() const { return info_; }
  const Capabilities& capabilities() const { return capabilities_; }

  /// Creates the context, so that listing devices does not have to.
  virtual void start() {}
  /// False if there is no compiler for it, so that no operation can run.
  virtual bool can_compile() const { return true; }
  virtual void* native_context() { return nullptr; }

  /// Aligned to 64 bytes or more. Throws ErrorKind::memory.
  virtual std::shared_ptr<Buffer> allocate(std::int64_t bytes, const Stream& stream) = 0;
  virtual void release_memory() = 0;

  /// `host` may be reused on return.
  virtual void upload(const void* host, const Array& into, const Stream& stream) = 0;
  /// A copy on the device of a small array on the CPU, which must not change afterwards. Its size is a multiple of
  /// 8 bytes. The host does not wait for the stream, and a captured graph keeps its own copy.
  virtual Array send(const Array& host, const Stream& stream);
  /// Waits for the copy.
  virtual void download(const Array& from, void* host, const Stream& stream) = 0;
  virtual void copy(const Array& from, const Array& into, const Stream& stream) = 0;
  virtual void zero(const Array& array, const Stream& stream) = 0;

  virtual Stream create_stream() = 0;
  virtual void synchronize(const Stream& stream) = 0;
  /// Null where nothing can be running.
  virtual std::shared_ptr<Marker> mark(const Stream& /*stream*/) { return nullptr; }

  /// Seconds that the device spent on what `work` queued.
  virtual double time(const std::function<void()>& work, const Stream& stream) = 0;

 protected:
  explicit Runtime(DeviceInfo info, Capabilities capabilities = {})
      : info_(std::move(info)), capabilities_(capabilities) {}

 private:
  DeviceInfo info_;
  Capabilities capabilities_;
};

/// What a back end found on this machine. The runtimes live until the process ends.
struct Discovery {
  std::vector<Runtime*> runtimes;
  std::string why_absent;
};

/// Looks once, then remembers. Defined beside the list of back ends.
const Discovery& discover(Backend backend);

/// The GPU that a bare device pointer belongs to. Defined there too.
Device device_holding(const void* pointer);

/// Where an operation's work goes.
struct Queue {
  Device device;
  Stream stream;

  const Capabilities& capabilities() const { return device.runtime().capabilities(); }
  Array send(const Array& host) const { return device.runtime().send(host, stream); }
  Array empty(Shape shape, DType dtype) const { return Array::empty(std::move(shape), dtype, device, stream); }
  Array zeros(Shape shape, DType dtype) const { return Array::zeros(std::move(shape), dtype, device, stream); }
};

}  // namespace gridstride
