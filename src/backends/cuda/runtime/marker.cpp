#include "backends/cuda/runtime/capture.hpp"
#include "backends/cuda/runtime/event.hpp"
#include "backends/cuda/runtime/runtime.hpp"

namespace gridstride::cuda {
namespace {

class EventMarker final : public Marker {
 public:
  /// The device's context must be current.
  EventMarker(Device device, const Stream& stream) : device_(device), event_(CU_EVENT_DISABLE_TIMING) {
    driver().cuEventRecord(event_.get(), stream.native());
  }

  bool is_reached() const override {
    const ContextScope scope(device_);
    const RelaxedCapture relaxed;
    const int result = driver().cuEventQuery.unchecked(event_.get());
    if (result != CUDA_ERROR_NOT_READY) driver().cuEventQuery.check(result);
    return result == 0;
  }

  void wait() const override {
    const ContextScope scope(device_);
    const RelaxedCapture relaxed;
    driver().cuEventSynchronize(event_.get());
  }

  void precede(const Stream& later) const override {
    const ContextScope scope(device_);
    driver().cuStreamWaitEvent(later.native(), event_.get(), 0);
  }

 private:
  Device device_;
  ScopedEvent event_;
};

}  // namespace

std::shared_ptr<Marker> Gpu::mark(const Stream& stream) {
  const ContextScope scope(device());
  return is_capturing(stream) ? nullptr : std::make_shared<EventMarker>(device(), stream);
}

}  // namespace gridstride::cuda
