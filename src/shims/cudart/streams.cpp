#include "shims/cudart/runtime.hpp"

// Streams and events.
namespace gridstride::shims {
namespace {

constexpr int highest_priority = -5;
constexpr unsigned non_blocking = 1;
constexpr unsigned disable_timing = 2;

}  // namespace

extern "C" {

int cudaStreamCreateWithPriority(sim::Stream** stream, unsigned flags, int priority) {
  GRIDSTRIDE_RUNTIME(out(stream) =
                         &d.create_stream((flags & non_blocking) == 0, std::clamp(priority, highest_priority, 0)));
}
int cudaStreamCreateWithFlags(sim::Stream** stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}
int cudaStreamCreate(sim::Stream** stream) { return cudaStreamCreateWithPriority(stream, 0, 0); }
int cudaStreamDestroy(void* stream) { GRIDSTRIDE_RUNTIME(d.streams.remove(stream)); }
int cudaStreamGetFlags(void* stream, unsigned* flags) {
  GRIDSTRIDE_RUNTIME(out(flags) = stream_of(d, stream).is_blocking ? 0 : non_blocking);
}
int cudaStreamGetPriority(void* stream, int* priority) {
  GRIDSTRIDE_RUNTIME(out(priority) = stream_of(d, stream).priority);
}
int cudaStreamGetId(void* stream, unsigned long long* id) {
  GRIDSTRIDE_RUNTIME(out(id) = stream_of(d, stream).number + 1);
}
int cudaStreamGetDevice(void* stream, int* ordinal) { GRIDSTRIDE_RUNTIME(stream_of(d, stream), out(ordinal) = 0); }
int cudaStreamSetAttribute(void* stream) { GRIDSTRIDE_RUNTIME(stream_of(d, stream)); }

int cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  if (lowest != nullptr) *lowest = 0;
  if (highest != nullptr) *highest = highest_priority;
  return 0;
}

int cudaStreamSynchronize(void* stream) { GRIDSTRIDE_RUNTIME(d.synchronise(stream_of(d, stream))); }
// The work is always done, and the host now knows it.
int cudaStreamQuery(void* stream) { GRIDSTRIDE_RUNTIME(d.synchronise(stream_of(d, stream))); }
int cudaStreamWaitEvent(void* stream, void* event) {
  GRIDSTRIDE_RUNTIME(d.wait(stream_of(d, stream), d.events[event]));
}
int cudaLaunchHostFunc(void* stream, void (*function)(void*), void* data) {
  GRIDSTRIDE_RUNTIME(d.enqueue(stream_of(d, stream), {sim::HostCall{[=] { function(data); }}}));
}
int cudaStreamAddCallback(void* stream, void (*function)(void*, int, void*), void* data) {
  GRIDSTRIDE_RUNTIME(d.enqueue(stream_of(d, stream), {sim::HostCall{[=] { function(stream, 0, data); }}}));
}

int cudaEventCreateWithFlags(sim::Event** event, unsigned flags) {
  GRIDSTRIDE_RUNTIME(out(event) =
                         d.events.add(std::make_shared<sim::Event>(sim::Event{(flags & disable_timing) == 0})));
}
int cudaEventCreate(sim::Event** event) { return cudaEventCreateWithFlags(event, 0); }
int cudaEventDestroy(void* event) { GRIDSTRIDE_RUNTIME(d.events.remove(event)); }
int cudaEventRecord(void* event, void* stream) { GRIDSTRIDE_RUNTIME(d.record(d.events[event], stream_of(d, stream))); }
int cudaEventSynchronize(void* event) { GRIDSTRIDE_RUNTIME(d.synchronise(d.events[event])); }
int cudaEventQuery(void* event) { GRIDSTRIDE_RUNTIME(d.synchronise(d.events[event])); }
int cudaEventElapsedTime(float* milliseconds, void* start, void* end) {
  GRIDSTRIDE_RUNTIME(out(milliseconds) = static_cast<float>(d.milliseconds_between(d.events[start], d.events[end])));
}

int cudaEventRecordWithFlags(void* event, void* stream, unsigned is_external) {
  if (is_external == 0) return cudaEventRecord(event, stream);
  GRIDSTRIDE_RUNTIME(d.enqueue(stream_of(d, stream), {sim::EventStep{d.events.share(event), true}}));
}

GRIDSTRIDE_PER_THREAD(cudaStreamGetFlags, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamGetPriority, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamGetId, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamGetDevice, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamSetAttribute, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamSynchronize, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamQuery, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamWaitEvent, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaLaunchHostFunc, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamAddCallback, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaEventRecord, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaEventRecordWithFlags, _ptsz)

}  // extern "C"

}  // namespace gridstride::shims
