#include "shims/opencl/objects.hpp"

// Buffers, and the commands that move their bytes.
namespace gridstride::shims {
namespace {

sim::Copy plain(Address to, Address from, std::size_t bytes) { return {{to}, {from}, {size(bytes)}}; }

/// The device checks a range against the whole allocation, which is more than a sub-buffer.
Address at(cl_mem buffer, std::size_t offset, std::size_t bytes) {
  if (live(buffer).parent != nullptr && (offset > buffer->bytes || bytes > buffer->bytes - offset)) {
    throw sim::CallFailed(Status::invalid_value,
                          fmt::format("{} bytes from byte {} leave a sub-buffer of {}", bytes, offset, buffer->bytes),
                          FindingKind::out_of_bounds);
  }
  return buffer->address + offset;
}

/// One side of a rectangular copy.
struct Rectangle {
  const std::size_t* origin;
  std::size_t row_pitch;
  std::size_t slice_pitch;

  sim::Pitched rows(Address start, const std::size_t* region) const {
    const std::size_t row = row_pitch != 0 ? row_pitch : out(region);
    const std::size_t slice = slice_pitch != 0 ? slice_pitch : region[1] * row;
    return {start + out(origin) + origin[1] * row + origin[2] * slice, size(row), size(slice)};
  }
};

sim::Copy rectangular(Address to, Rectangle to_shape, Address from, Rectangle from_shape, const std::size_t* region) {
  return {
      to_shape.rows(to, region), from_shape.rows(from, region), {size(out(region)), size(region[1]), size(region[2])}};
}

void release(sim::Device& device, cl_mem buffer) {
  if (--live(buffer).references > 0) return;
  for (; !buffer->destructors.empty(); buffer->destructors.pop_back())
    buffer->destructors.back().first(buffer, buffer->destructors.back().second);
  device.destroy_texture(buffer->handle, sim::Texture::Use::image);
  if (buffer->parent != nullptr) return release(device, buffer->parent);
  device.discard(*device.holder_of(buffer->address));
}

/// The host works on the buffer's own bytes, or with CL_MEM_USE_HOST_PTR, on a copy in its own memory.
void exchange(sim::Device& device, cl_command_queue queue, cl_mem buffer, const _cl_mem::Mapping& mapping,
              bool is_unmap) {
  const auto run = [=, host = buffer->host](const std::vector<std::byte*>& data) {
    if (host != nullptr)
      std::memcpy(is_unmap ? data[0] : host + mapping.offset, is_unmap ? host + mapping.offset : data[0],
                  mapping.bytes);
  };
  const sim::Routine::Operand range{
      {at(buffer, mapping.offset, mapping.bytes)}, {size(mapping.bytes)}, false, is_unmap};
  device.enqueue(*queue->stream, {sim::Routine{is_unmap ? "the unmapping" : "the mapping", {range}, run}});
}

}  // namespace

}  // namespace gridstride::shims

using namespace gridstride;
using namespace gridstride::shims;

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host, cl_int* status) {
  return create(__func__, status, [&](sim::Device& device) {
    if (bytes == 0 || bytes > static_cast<size_t>(device.gpu.memory / 4))
      reject(CL_INVALID_BUFFER_SIZE, "a buffer has from 1 to {} bytes, not {}", device.gpu.memory / 4, bytes);
    check_host_pointer(flags, host);
    const Address address = device.allocate(sim::Allocation::Kind::device, size(bytes));
    if (host != nullptr) device.copy(device.default_stream, plain(address, address_of(host), bytes), false);
    return new _cl_mem{{},    &live(context),
                       flags, address,
                       bytes, (flags & CL_MEM_USE_HOST_PTR) != 0 ? static_cast<std::byte*>(host) : nullptr};
  });
}

cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type /*type*/, const void* given,
                         cl_int* status) {
  return create(__func__, status, [&](sim::Device&) {
    const auto [origin, bytes] = out(static_cast<const cl_buffer_region*>(given));
    if (origin > live(parent).bytes || bytes > parent->bytes - origin)
      reject(CL_INVALID_VALUE, "{} bytes from byte {} leave a buffer of {}", bytes, origin, parent->bytes);
    if (origin % 128 != 0)
      reject(CL_MISALIGNED_SUB_BUFFER_OFFSET, "a sub-buffer must start at a multiple of 128 bytes, not at {}", origin);
    ++parent->references;
    return new _cl_mem{{},
                       parent->context,
                       flags != 0 ? flags : parent->flags,
                       parent->address + origin,
                       bytes,
                       parent->host != nullptr ? parent->host + origin : nullptr,
                       parent};
  });
}

cl_int clRetainMemObject(cl_mem buffer) {
  return opencl_call(__func__, [&](sim::Device&) { ++live(buffer).references; });
}
cl_int clReleaseMemObject(cl_mem buffer) {
  return opencl_call(__func__, [&](sim::Device& device) { release(device, buffer); });
}

cl_int clSetMemObjectDestructorCallback(cl_mem buffer, void (*function)(cl_mem, void*), void* data) {
  return opencl_call(__func__, [&](sim::Device&) { live(buffer).destructors.emplace_back(function, data); });
}

cl_int clGetMemObjectInfo(cl_mem buffer, cl_mem_info what, size_t room, void* value, size_t* size) {
  const Answer answer{room, value, size};
  switch (what) {
    case CL_MEM_TYPE: return answer.of<cl_mem_object_type>(buffer->type);
    case CL_MEM_FLAGS: return answer.of<cl_mem_flags>(buffer->flags);
    case CL_MEM_SIZE: return answer.of<size_t>(buffer->bytes);
    case CL_MEM_HOST_PTR: return answer.of<void*>(buffer->host);
    case CL_MEM_MAP_COUNT: return answer.of<cl_uint>(buffer->mappings.size());
    case CL_MEM_REFERENCE_COUNT: return answer.of<cl_uint>(buffer->references);
    case CL_MEM_CONTEXT: return answer.of<cl_context>(buffer->context);
    case CL_MEM_ASSOCIATED_MEMOBJECT: return answer.of<cl_mem>(buffer->parent);
    case CL_MEM_OFFSET:
      return answer.of<size_t>(buffer->parent != nullptr ? buffer->address - buffer->parent->address : 0);
    default: return CL_INVALID_VALUE;
  }
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes,
                           void* host, cl_uint count, const cl_event* after, cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_READ_BUFFER, count, after, event, blocks != 0}, [&](sim::Device& device) {
    device.enqueue(*queue->stream, {plain(address_of(host), at(buffer, offset, bytes), bytes)});
  });
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes,
                            const void* host, cl_uint count, const cl_event* after, cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_WRITE_BUFFER, count, after, event, blocks != 0},
                 [&](sim::Device& device) {
                   device.enqueue(*queue->stream, {plain(at(buffer, offset, bytes), address_of(host), bytes)});
                 });
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                           size_t bytes, cl_uint count, const cl_event* after, cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_COPY_BUFFER, count, after, event}, [&](sim::Device& device) {
    device.enqueue(*queue->stream, {plain(at(to, to_offset, bytes), at(from, from_offset, bytes), bytes)});
  });
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks, const size_t* origin,
                               const size_t* host_origin, const size_t* region, size_t row, size_t slice,
                               size_t host_row, size_t host_slice, void* host, cl_uint count, const cl_event* after,
                               cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_READ_BUFFER_RECT, count, after, event, blocks != 0},
                 [&](sim::Device& device) {
                   device.enqueue(*queue->stream, {rectangular(address_of(host), {host_origin, host_row, host_slice},
                                                               live(buffer).address, {origin, row, slice}, region)});
                 });
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks, const size_t* origin,
                                const size_t* host_origin, const size_t* region, size_t row, size_t slice,
                                size_t host_row, size_t host_slice, const void* host, cl_uint count,
                                const cl_event* after, cl_event* event) {
  return enqueue(
      {__func__, queue, CL_COMMAND_WRITE_BUFFER_RECT, count, after, event, blocks != 0}, [&](sim::Device& device) {
        device.enqueue(*queue->stream, {rectangular(live(buffer).address, {origin, row, slice}, address_of(host),
                                                    {host_origin, host_row, host_slice}, region)});
      });
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to, const size_t* from_origin,
                               const size_t* to_origin, const size_t* region, size_t from_row, size_t from_slice,
                               size_t to_row, size_t to_slice, cl_uint count, const cl_event* after, cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_COPY_BUFFER_RECT, count, after, event}, [&](sim::Device& device) {
    device.enqueue(*queue->stream, {rectangular(live(to).address, {to_origin, to_row, to_slice}, live(from).address,
                                                {from_origin, from_row, from_slice}, region)});
  });
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void* pattern, size_t pattern_bytes,
                           size_t offset, size_t bytes, cl_uint count, const cl_event* after, cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_FILL_BUFFER, count, after, event}, [&](sim::Device& device) {
    if (!std::has_single_bit(pattern_bytes) || pattern_bytes > 128 || offset % pattern_bytes != 0 ||
        bytes % pattern_bytes != 0)
      reject(CL_INVALID_VALUE,
             "a pattern of {} bytes must be a power of two up to 128 that divides the offset and the size",
             pattern_bytes);
    const std::byte* const first = &out(static_cast<const std::byte*>(pattern));
    device.enqueue(*queue->stream,
                   {sim::Fill{{at(buffer, offset, bytes)}, {size(bytes)}, {first, first + pattern_bytes}}});
  });
}

cl_int clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint /*buffer_count*/, const cl_mem* /*buffers*/,
                                  cl_mem_migration_flags /*flags*/, cl_uint count, const cl_event* after,
                                  cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, count, after, event}, [](sim::Device&) {});
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset,
                         size_t bytes, cl_uint count, const cl_event* after, cl_event* event, cl_int* status) {
  void* mapped = nullptr;
  const cl_int code =
      enqueue({__func__, queue, CL_COMMAND_MAP_BUFFER, count, after, event, blocks != 0}, [&](sim::Device& device) {
        if (bytes == 0) reject(CL_INVALID_VALUE, "it maps no bytes");
        const _cl_mem::Mapping mapping{offset, bytes, flags != CL_MAP_READ};
        exchange(device, queue, &live(buffer), mapping, false);
        const sim::Allocation& whole = *device.holder_of(buffer->address);
        mapped = (buffer->host != nullptr ? buffer->host : whole.data + (buffer->address - whole.address)) + offset;
        buffer->mappings.emplace(mapped, mapping);
      });
  if (status != nullptr) *status = code;
  return mapped;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void* mapped, cl_uint count,
                               const cl_event* after, cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_UNMAP_MEM_OBJECT, count, after, event}, [&](sim::Device& device) {
    const auto mapping = live(buffer).mappings.extract(mapped);
    if (!mapping) reject(CL_INVALID_VALUE, "the pointer is not one that mapping this buffer returned");
    if (mapping.mapped().writes) exchange(device, queue, buffer, mapping.mapped(), true);
  });
}
