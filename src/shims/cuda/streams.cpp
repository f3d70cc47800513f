#include "shims/cuda/driver.hpp"

// Streams, events and captured graphs.
namespace gridstride::shims {

extern "C" {

int cuStreamCreateWithPriority(sim::Stream** stream, unsigned is_non_blocking, int priority) {
  GRIDSTRIDE_DRIVER(out(stream) = &d.create_stream(is_non_blocking == 0, priority));
}
int cuStreamCreate(sim::Stream** stream, unsigned flags) { return cuStreamCreateWithPriority(stream, flags, 0); }
int cuStreamDestroy_v2(void* stream) { GRIDSTRIDE_DRIVER(d.streams.remove(stream)); }
int cuStreamGetFlags(void* stream, unsigned* flags) {
  GRIDSTRIDE_DRIVER(out(flags) = stream_of(d, stream).is_blocking ? 0 : 1);
}
int cuStreamGetPriority(void* stream, int* priority) {
  GRIDSTRIDE_DRIVER(out(priority) = stream_of(d, stream).priority);
}
int cuStreamGetDevice(void* stream, int* device) { GRIDSTRIDE_DRIVER(stream_of(d, stream), out(device) = 0); }
int cuCtxGetStreamPriorityRange(int* lowest, int* highest) {
  GRIDSTRIDE_DRIVER(if (lowest != nullptr)* lowest = 0; if (highest != nullptr)* highest = -5);
}
int cuStreamSynchronize(void* stream) { GRIDSTRIDE_DRIVER(d.synchronise(stream_of(d, stream))); }
int cuStreamQuery(void* stream) { GRIDSTRIDE_DRIVER(d.synchronise(stream_of(d, stream))); }
int cuStreamWaitEvent(void* stream, void* event) { GRIDSTRIDE_DRIVER(d.wait(stream_of(d, stream), d.events[event])); }
int cuLaunchHostFunc(void* stream, void (*function)(void*), void* data) {
  GRIDSTRIDE_DRIVER(d.enqueue(stream_of(d, stream), {sim::HostCall{[=] { function(data); }}}));
}
int cuStreamAddCallback(void* stream, void (*function)(void*, int, void*), void* data) {
  GRIDSTRIDE_DRIVER(d.enqueue(stream_of(d, stream), {sim::HostCall{[=] { function(stream, 0, data); }}}));
}

int cuEventCreate(sim::Event** event, unsigned flags) {
  GRIDSTRIDE_DRIVER(out(event) = d.events.add(std::make_shared<sim::Event>(sim::Event{(flags & 2) == 0})));
}
int cuEventDestroy_v2(void* event) { GRIDSTRIDE_DRIVER(d.events.remove(event)); }
int cuEventRecord(void* event, void* stream) { GRIDSTRIDE_DRIVER(d.record(d.events[event], stream_of(d, stream))); }
int cuEventSynchronize(void* event) { GRIDSTRIDE_DRIVER(d.synchronise(d.events[event])); }
int cuEventQuery(void* event) { GRIDSTRIDE_DRIVER(d.synchronise(d.events[event])); }
int cuEventElapsedTime(float* milliseconds, void* start, void* end) {
  GRIDSTRIDE_DRIVER(out(milliseconds) = static_cast<float>(d.milliseconds_between(d.events[start], d.events[end])));
}
int cuEventElapsedTime_v2(float* milliseconds, void* start, void* end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

int cuStreamBeginCapture_v2(void* stream) {
  GRIDSTRIDE_DRIVER(d.begin_capture(stream_of(d, stream), std::make_shared<sim::Graph>()));
}
int cuStreamEndCapture(void* stream, sim::Graph** graph) {
  GRIDSTRIDE_DRIVER(out(graph) = d.graphs.add(d.end_capture(stream_of(d, stream))));
}
int cuStreamIsCapturing(void* stream, int* status) {
  GRIDSTRIDE_DRIVER(out(status) = stream_of(d, stream).capture ? 1 : 0);
}
int cuGraphInstantiateWithFlags(sim::Graph** executable, void* graph) {
  GRIDSTRIDE_DRIVER(out(executable) = d.graphs.add(d.graphs[graph].clone()));
}
int cuGraphLaunch(void* executable, void* stream) {
  GRIDSTRIDE_DRIVER(d.enqueue(stream_of(d, stream), {sim::Subgraph{d.graphs.share(executable)}}));
}
int cuGraphExecDestroy(void* executable) { GRIDSTRIDE_DRIVER(d.graphs.remove(executable)); }
int cuGraphDestroy(void* graph) { GRIDSTRIDE_DRIVER(d.graphs.remove(graph)); }

int cuThreadExchangeStreamCaptureMode(int* mode) {
  thread_local int own = 0;
  GRIDSTRIDE_DRIVER(std::swap(out(mode), own));
}

}  // extern "C"

}  // namespace gridstride::shims
