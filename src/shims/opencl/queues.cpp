#include "shims/opencl/objects.hpp"

// Command queues and events.
namespace gridstride::shims {
namespace {

cl_ulong nanoseconds(std::chrono::steady_clock::time_point time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

/// With no events, a marker or a barrier waits for all the commands before it.
cl_int mark(const Command& command) {
  return enqueue(command, [&](sim::Device& device) {
    _cl_command_queue& queue = *command.queue;
    if (command.count == 0) device.wait(*queue.stream, queue.all);
    if (command.type == CL_COMMAND_BARRIER) device.record(queue.barrier, *queue.stream);
  });
}

}  // namespace

cl_int enqueue(const Command& command, Body body) {
  return opencl_call(command.name, [&](sim::Device& device) {
    _cl_command_queue& queue = live(command.queue);
    sim::Stream& stream = *queue.stream;
    if ((command.count == 0) != (command.after == nullptr))
      reject(CL_INVALID_EVENT_WAIT_LIST, "the list of events does not match its length of {}", command.count);
    if ((queue.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) stream.clock = queue.barrier.clock;
    for (cl_event event : std::span(command.after, command.count)) device.wait(stream, live(event).done);
    const auto start = std::chrono::steady_clock::now();
    body(device);
    queue.all.clock.join(stream.clock);
    if (command.event != nullptr) {
      *command.event = new _cl_event{{}, &queue, queue.context, command.type, start};
      device.record((*command.event)->done, stream);
    }
    if (command.blocks) device.synchronise(stream);
  });
}

}  // namespace gridstride::shims

using namespace gridstride;
using namespace gridstride::shims;

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id /*device*/,
                                      cl_command_queue_properties properties, cl_int* status) {
  return create(__func__, status, [&](sim::Device& device) {
    return new _cl_command_queue{{}, &live(context), properties, &device.create_stream(false)};
  });
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties* list, cl_int* status) {
  cl_command_queue_properties properties = 0;
  for (; list != nullptr && *list != 0; list += 2) properties |= *list == CL_QUEUE_PROPERTIES ? list[1] : 0;
  return clCreateCommandQueue(context, device, properties, status);
}

cl_int clRetainCommandQueue(cl_command_queue queue) {
  return opencl_call(__func__, [&](sim::Device&) { ++live(queue).references; });
}

cl_int clReleaseCommandQueue(cl_command_queue queue) {
  return opencl_call(__func__, [&](sim::Device& device) {
    if (--live(queue).references == 0) device.synchronise(queue->all);
  });
}

cl_int clGetCommandQueueInfo(cl_command_queue queue, cl_command_queue_info what, size_t room, void* value,
                             size_t* size) {
  const Answer answer{room, value, size};
  switch (what) {
    case CL_QUEUE_CONTEXT: return answer.of<cl_context>(queue->context);
    case CL_QUEUE_DEVICE: return answer.of<cl_device_id>(the_device());
    case CL_QUEUE_REFERENCE_COUNT: return answer.of<cl_uint>(queue->references);
    case CL_QUEUE_PROPERTIES: return answer.of<cl_command_queue_properties>(queue->properties);
    default: return CL_INVALID_VALUE;
  }
}

cl_int clFlush(cl_command_queue queue) {
  return opencl_call(__func__, [&](sim::Device&) { live(queue); });
}
cl_int clFinish(cl_command_queue queue) {
  return opencl_call(__func__, [&](sim::Device& device) { device.synchronise(live(queue).all); });
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* after, cl_event* event) {
  return mark({__func__, queue, CL_COMMAND_MARKER, count, after, event});
}
cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* after, cl_event* event) {
  return mark({__func__, queue, CL_COMMAND_BARRIER, count, after, event});
}
cl_int clEnqueueMarker(cl_command_queue queue, cl_event* event) {
  return mark({__func__, queue, CL_COMMAND_MARKER, 0, nullptr, event});
}
cl_int clEnqueueBarrier(cl_command_queue queue) {
  return mark({__func__, queue, CL_COMMAND_BARRIER, 0, nullptr, nullptr});
}
cl_int clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event* after) {
  return mark({__func__, queue, CL_COMMAND_BARRIER, count, after, nullptr});
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  return opencl_call(__func__, [&](sim::Device& device) {
    for (cl_event event : std::span(events, count)) device.synchronise(live(event).done);
  });
}

cl_int clRetainEvent(cl_event event) {
  return opencl_call(__func__, [&](sim::Device&) { ++live(event).references; });
}

cl_int clReleaseEvent(cl_event event) {
  return opencl_call(__func__, [&](sim::Device&) {
    if (--live(event).references == 0) event->done = {};
  });
}

/// The command has been done already.
cl_int clSetEventCallback(cl_event event, cl_int when, void (*function)(cl_event, cl_int, void*), void* data) {
  const cl_int status = when == CL_COMPLETE ? clWaitForEvents(1, &event) : CL_SUCCESS;
  if (status == CL_SUCCESS) function(event, when, data);
  return status;
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t room, void* value, size_t* size) {
  const Answer answer{room, value, size};
  switch (what) {
    case CL_EVENT_COMMAND_QUEUE: return answer.of<cl_command_queue>(event->queue);
    case CL_EVENT_CONTEXT: return answer.of<cl_context>(event->context);
    case CL_EVENT_COMMAND_TYPE: return answer.of<cl_command_type>(event->type);
    case CL_EVENT_REFERENCE_COUNT: return answer.of<cl_uint>(event->references);
    // Success is CL_COMPLETE, and the host then knows that.
    case CL_EVENT_COMMAND_EXECUTION_STATUS: return answer.of<cl_int>(clWaitForEvents(1, &event));
    default: return CL_INVALID_VALUE;
  }
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t room, void* value, size_t* size) {
  if (what < CL_PROFILING_COMMAND_QUEUED || what > CL_PROFILING_COMMAND_END) return CL_INVALID_VALUE;
  const cl_int status = opencl_call(__func__, [&](sim::Device& device) {
    if ((live(event).queue->properties & CL_QUEUE_PROFILING_ENABLE) == 0)
      reject(CL_PROFILING_INFO_NOT_AVAILABLE, "the queue was created without CL_QUEUE_PROFILING_ENABLE");
    device.milliseconds_between(event->done, event->done);
  });
  if (status != CL_SUCCESS) return status;
  return Answer{room, value, size}.of<cl_ulong>(
      nanoseconds(what == CL_PROFILING_COMMAND_END ? *event->done.time : event->start));
}
