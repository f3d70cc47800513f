#include "backends/opencl/runtime/runtime.hpp"

namespace gridstride::opencl {
namespace {

class EventMarker final : public Marker {
 public:
  EventMarker(Accelerator& accelerator, const Stream& stream) : accelerator_(accelerator) {
    checked([&] {
      const cl::CommandQueue commands = accelerator.queue(stream);
      commands.enqueueMarkerWithWaitList(nullptr, &event_);
      // A driver may hold commands back until it is told, and then no other queue would see the event come.
      commands.flush();
    });
  }

  bool is_reached() const override {
    const int status = checked([&] { return event_.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(); });
    if (status < 0) report_failure("a queued command", status);
    return status == CL_COMPLETE;
  }

  void wait() const override {
    checked([&] { event_.wait(); });
  }

  void precede(const Stream& later) const override {
    const std::vector<cl::Event> events{event_};
    checked([&] { accelerator_.queue(later).enqueueBarrierWithWaitList(&events); });
  }

 private:
  Accelerator& accelerator_;
  cl::Event event_;
};

}  // namespace

std::shared_ptr<Marker> Accelerator::mark(const Stream& stream) { return std::make_shared<EventMarker>(*this, stream); }

}  // namespace gridstride::opencl
