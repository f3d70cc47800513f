#include <algorithm>

#include "backends/cuda/runtime/capture.hpp"
#include "backends/cuda/runtime/runtime.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "gridstride/interop.hpp"

namespace gridstride::cuda {
namespace {

/// Makes `later` wait for what is now queued on `earlier`. A graph being captured keeps its own order.
void order(Device device, const Stream& earlier, const Stream& later) {
  if (!is_capturing(later)) Event(device, earlier).precede(later);
}

/// Pool memory belongs to the stream that asked for it, from the allocation to the free. Any other stream
/// that uses it is ordered between the two.
class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(CUdeviceptr memory, std::int64_t bytes, Device device, Stream home, bool pooled)
      : Buffer(reinterpret_cast<void*>(memory), 0, bytes), device_(device), home_(std::move(home)), pooled_(pooled) {}

  ~DeviceBuffer() override {
    try {
      const ContextScope scope(device_);
      const RelaxedCapture relaxed;
      const auto memory = reinterpret_cast<CUdeviceptr>(handle());
      for (const Stream& guest : guests_) order(device_, guest, home_);
      pooled_ ? driver().cuMemFreeAsync(memory, home_.native()) : driver().cuMemFree_v2(memory);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the context is lost, and its memory with it.
    }
  }

  void note_use(const Stream& stream) override {
    if (stream == home_) return;
    const std::scoped_lock lock(mutex_);
    if (std::ranges::find(guests_, stream) != guests_.end()) return;
    const ContextScope scope(device_);
    order(device_, home_, stream);
    guests_.push_back(stream);
  }

 private:
  Device device_;
  Stream home_;
  bool pooled_;
  std::mutex mutex_;
  std::vector<Stream> guests_;
};

}  // namespace

CUmemoryPool Gpu::pool() {
  std::call_once(pool_made_, [&] {
    if (attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) return;
    const RelaxedCapture relaxed;
    const CUmemPoolProps kind{
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .locationType = CU_MEM_LOCATION_TYPE_DEVICE, .locationId = handle_};
    driver().cuMemPoolCreate(&pool_, &kind);
    // Enough that repeated calls never go back to the driver, while other libraries keep most of the memory.
    std::uint64_t kept = info().memory_bytes / 4;
    driver().cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
  });
  return pool_;
}

std::shared_ptr<Buffer> Gpu::allocate(std::int64_t bytes, const Stream& stream) {
  const ContextScope scope(device());
  const bool pooled = pool() != nullptr;
  CUdeviceptr memory = 0;
  int result = CUDA_ERROR_OUT_OF_MEMORY;
  if (bytes <= info().memory_bytes) {
    result = pooled ? driver().cuMemAllocFromPoolAsync.unchecked(&memory, bytes, pool_, stream.native())
                    : driver().cuMemAlloc_v2.unchecked(&memory, bytes);
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    std::size_t free = 0;
    std::size_t total = 0;
    driver().cuMemGetInfo_v2(&free, &total);
    fail(ErrorKind::memory, "too little memory on {} for {} more: {} of its {} are free", device().id(),
         format_bytes(bytes), format_bytes(static_cast<std::int64_t>(free)), format_bytes(info().memory_bytes));
  }
  pooled ? driver().cuMemAllocFromPoolAsync.check(result) : driver().cuMemAlloc_v2.check(result);
  return std::make_shared<DeviceBuffer>(memory, bytes, device(), stream, pooled);
}

void Gpu::release_memory() {
  const ContextScope scope(device());
  driver().cuCtxSynchronize();
  if (pool() != nullptr) driver().cuMemPoolTrimTo(pool_, 0);
}

void Gpu::upload(const void* host, const Array& into, const Stream& stream) {
  const ContextScope scope(device());
  driver().cuMemcpyHtoDAsync_v2(address({device(), stream}, into), host, into.bytes(), stream.native());
  synchronize(stream);
}

void Gpu::download(const Array& from, void* host, const Stream& stream) {
  const ContextScope scope(device());
  driver().cuMemcpyDtoHAsync_v2(host, address({device(), stream}, from), from.bytes(), stream.native());
  synchronize(stream);
}

void Gpu::copy(const Array& from, const Array& into, const Stream& stream) {
  const ContextScope scope(device());
  const Queue queue{device(), stream};
  driver().cuMemcpyDtoDAsync_v2(address(queue, into), address(queue, from), from.bytes(), stream.native());
}

void Gpu::zero(const Array& array, const Stream& stream) {
  const ContextScope scope(device());
  driver().cuMemsetD8Async(address({device(), stream}, array), 0, array.bytes(), stream.native());
}

}  // namespace gridstride::cuda
