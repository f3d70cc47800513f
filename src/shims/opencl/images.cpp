#include <algorithm>
#include "shims/opencl/objects.hpp"
#include "sim/textures/texels.hpp"

// Images and samplers. An image is a buffer that has a texture over it.
namespace gridstride::shims {
namespace {

sim::Image image_of(const cl_image_format* format, const cl_image_desc* given) {
  if (given == nullptr) reject(CL_INVALID_IMAGE_DESCRIPTOR, "the image's description is null");
  if (format == nullptr) reject(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the image's format is null");
  const auto texel = sim::TexelFormat::from_opencl(format->image_channel_order, format->image_channel_data_type);
  if (!texel) {
    reject(CL_IMAGE_FORMAT_NOT_SUPPORTED, "channel order {:#x} with type {:#x} is not among the supported formats",
           format->image_channel_order, format->image_channel_data_type);
  }
  const cl_mem_object_type type = given->image_type;
  if (type < CL_MEM_OBJECT_IMAGE2D || type > CL_MEM_OBJECT_IMAGE1D_BUFFER)
    reject(CL_INVALID_IMAGE_DESCRIPTOR, "{:#x} is not a type of image", type);
  sim::Image image{.format = *texel,
                   .dimensions = type == CL_MEM_OBJECT_IMAGE3D   ? 3
                                 : type >= CL_MEM_OBJECT_IMAGE1D ? 1
                                                                 : 2,
                   .is_layered = type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY,
                   .is_buffer = type == CL_MEM_OBJECT_IMAGE1D_BUFFER};
  const std::size_t depth = image.is_layered ? given->image_array_size : image.dimensions == 3 ? given->image_depth : 1;
  image.size = {size(given->image_width), image.dimensions > 1 ? size(given->image_height) : 1, size(depth)};
  const auto [least, most] = std::ranges::minmax(image.size);
  if (least < 1 || most > (image.is_buffer ? most_image_texels : most_image_extent) || depth > most_image_layers)
    reject(CL_INVALID_IMAGE_SIZE, "an image cannot be {} x {} x {}", image.size[0], image.size[1], image.size[2]);
  return image;
}

/// The pitches are the host's, so that one copy fills the image and a mapping can be the host's own memory.
void take_pitches(sim::Image& image, const cl_image_desc& given, const void* host) {
  const sim::Level dense = image.level(0);
  if (given.image_row_pitch != 0 && size(given.image_row_pitch) != dense.pitch[1])
    image.row_pitch = size(given.image_row_pitch);
  if (image.size[2] > 1) image.slice_pitch = size(given.image_slice_pitch);
  const auto [texel, row, slice] = image.level(0).pitch;
  if ((host == nullptr && given.image_row_pitch != 0) || row < dense.pitch[1] || row % texel != 0 || row > gib ||
      slice < row * image.size[1] || slice % texel != 0 || slice > 64 * gib) {
    reject(CL_INVALID_IMAGE_DESCRIPTOR, "the pitches must be 0, or else hold the rows and slices at a host pointer");
  }
}

cl_mem new_image(sim::Device& device, cl_context context, cl_mem_flags flags, const cl_image_format* format,
                 const cl_image_desc* given, void* host) {
  sim::Image image = image_of(format, given);
  check_host_pointer(flags, host);
  take_pitches(image, *given, host);
  _cl_mem made{{}, &live(context), flags, 0, static_cast<std::size_t>(image.bytes())};
  if (image.is_buffer) {
    made.parent = &live(given->buffer);
    if (made.bytes > made.parent->bytes)
      reject(CL_INVALID_IMAGE_SIZE, "the image has {} bytes, and its buffer {}", made.bytes, made.parent->bytes);
    ++made.parent->references;
    made.address = made.parent->address;
  } else {
    made.address = device.allocate_image(image).address;
  }
  const sim::Level level = image.level(0);
  if (host != nullptr) {
    device.copy(device.default_stream,
                {{made.address, level.pitch[1], level.pitch[2]},
                 {address_of(host), level.pitch[1], level.pitch[2]},
                 {level.size[0] * level.pitch[0], level.size[1], level.size[2]}},
                false);
  }
  if ((flags & CL_MEM_USE_HOST_PTR) != 0) made.host = static_cast<std::byte*>(host);
  sim::Allocation& object = device.create_texture({sim::Texture::Use::image, image, {}, made.address});
  object.is_variable = true;  // The texels' leak stands for both.
  made.type = given->image_type;
  made.image = image;
  made.handle = object.address;
  return new _cl_mem(std::move(made));
}

/// The texels that a command names.
struct Box {
  sim::Pitched rows;
  sim::Extent extent;
  bool has_rows;  ///< the layers of a line count as slices

  Box(cl_mem memory, const std::size_t* origin, const std::size_t* region) {
    if (live(memory).handle == 0) reject(CL_INVALID_MEM_OBJECT, "it takes an image, and was given a buffer");
    has_rows = memory->type != CL_MEM_OBJECT_IMAGE1D_ARRAY;
    const sim::Level level = memory->image.level(0);
    const sim::TexelIndex first{size(out(origin)), size(origin[has_rows ? 1 : 2]), size(origin[has_rows ? 2 : 1])};
    const sim::TexelIndex count{size(out(region)), size(region[has_rows ? 1 : 2]), size(region[has_rows ? 2 : 1])};
    for (std::size_t axis = 0; axis < first.size(); ++axis) {
      if (first[axis] >= 0 && count[axis] > 0 && count[axis] <= level.size[axis] - first[axis]) continue;
      sim::CallFailed failure(Status::invalid_value,
                              fmt::format("{} texels from texel {} leave an image that has {} along {}", count[axis],
                                          first[axis], level.size[axis], "xyz"[axis]),
                              FindingKind::out_of_bounds);
      failure.advice = "a region counts texels, and is 1 along an axis that the image lacks";
      throw failure;
    }
    rows = {memory->address + level.offset_of(first), level.pitch[1], level.pitch[2]};
    extent = {count[0] * level.pitch[0], count[1], count[2]};
  }

  /// The other side of a copy, in plain memory.
  sim::Pitched beside(Address address, std::size_t row_pitch = 0, std::size_t slice_pitch = 0) const {
    const std::int64_t row = row_pitch != 0 ? size(row_pitch) : extent.width;
    return {address, row, slice_pitch != 0 ? size(slice_pitch) : row * extent.height};
  }
};

std::vector<std::byte> pattern_of(const sim::TexelFormat& format, const void* colour) {
  sim::Texel texel;
  std::memcpy(texel.data(), &out(static_cast<const std::byte*>(colour)), sizeof texel);
  texel = sim::stored(format, texel);
  std::vector<std::byte> pattern(format.bytes());
  for (int channel = 0; channel < format.channels; ++channel)
    std::memcpy(&pattern[channel * std::int64_t{format.channel_bytes}], &texel[channel], format.channel_bytes);
  return pattern;
}

cl_sampler new_sampler(cl_context context, cl_bool is_normalized, cl_addressing_mode addressing,
                       cl_filter_mode filter) {
  if (addressing < CL_ADDRESS_NONE || addressing > CL_ADDRESS_MIRRORED_REPEAT ||
      (filter != CL_FILTER_NEAREST && filter != CL_FILTER_LINEAR))
    reject(CL_INVALID_VALUE, "{:#x} and {:#x} are not modes of addressing and filtering", addressing, filter);
  if (addressing >= CL_ADDRESS_REPEAT && is_normalized == 0)
    reject(CL_INVALID_VALUE, "a sampler that repeats needs normalized coordinates");
  return new _cl_sampler{{}, &live(context), is_normalized != 0 ? 1U : 0U, addressing, filter};
}

}  // namespace

}  // namespace gridstride::shims

using namespace gridstride;
using namespace gridstride::shims;

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format* format, const cl_image_desc* given,
                     void* host, cl_int* status) {
  return create(__func__, status,
                [&](sim::Device& device) { return new_image(device, context, flags, format, given, host); });
}

cl_mem clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format* format, size_t width,
                       size_t height, size_t row_pitch, void* host, cl_int* status) {
  const cl_image_desc given{CL_MEM_OBJECT_IMAGE2D, width, height, 0, 0, row_pitch};
  return clCreateImage(context, flags, format, &given, host, status);
}

cl_mem clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format* format, size_t width,
                       size_t height, size_t depth, size_t row_pitch, size_t slice_pitch, void* host, cl_int* status) {
  const cl_image_desc given{CL_MEM_OBJECT_IMAGE3D, width, height, depth, 0, row_pitch, slice_pitch};
  return clCreateImage(context, flags, format, &given, host, status);
}

cl_int clGetSupportedImageFormats(cl_context /*context*/, cl_mem_flags /*flags*/, cl_mem_object_type /*type*/,
                                  cl_uint room, cl_image_format* formats, cl_uint* count) {
  cl_uint found = 0;
  for (cl_channel_order order = CL_R; order <= CL_LUMINANCE; ++order) {
    for (cl_channel_type type = CL_SNORM_INT8; type <= CL_FLOAT; ++type) {
      if (!sim::TexelFormat::from_opencl(order, type)) continue;
      if (formats != nullptr && found < room) formats[found] = {order, type};
      ++found;
    }
  }
  if (count != nullptr) *count = found;
  return CL_SUCCESS;
}

cl_int clGetImageInfo(cl_mem memory, cl_image_info what, size_t room, void* value, size_t* size) {
  if (memory->handle == 0) return CL_INVALID_MEM_OBJECT;
  const Answer answer{room, value, size};
  const sim::Image& image = memory->image;
  const sim::Level level = image.level(0);
  switch (what) {
    case CL_IMAGE_FORMAT: return answer.of<cl_image_format>({image.format.opencl_order, image.format.opencl_type});
    case CL_IMAGE_ELEMENT_SIZE: return answer.of<size_t>(level.pitch[0]);
    case CL_IMAGE_ROW_PITCH: return answer.of<size_t>(level.pitch[1]);
    case CL_IMAGE_SLICE_PITCH: return answer.of<size_t>(image.dimensions == 3 || image.is_layered ? level.pitch[2] : 0);
    case CL_IMAGE_WIDTH: return answer.of<size_t>(level.size[0]);
    case CL_IMAGE_HEIGHT: return answer.of<size_t>(image.dimensions > 1 ? level.size[1] : 0);
    case CL_IMAGE_DEPTH: return answer.of<size_t>(image.dimensions == 3 ? level.size[2] : 0);
    case CL_IMAGE_ARRAY_SIZE: return answer.of<size_t>(image.is_layered ? level.size[2] : 0);
    case CL_IMAGE_BUFFER: return answer.of<cl_mem>(memory->parent);
    case CL_IMAGE_NUM_MIP_LEVELS:
    case CL_IMAGE_NUM_SAMPLES: return answer.of<cl_uint>(0);
    default: return CL_INVALID_VALUE;
  }
}

cl_int clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocks, const size_t* origin,
                          const size_t* region, size_t row, size_t slice, void* host, cl_uint count,
                          const cl_event* after, cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_READ_IMAGE, count, after, event, blocks != 0}, [&](sim::Device& device) {
    const Box box(image, origin, region);
    device.enqueue(*queue->stream, {sim::Copy{box.beside(address_of(host), row, slice), box.rows, box.extent}});
  });
}

cl_int clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocks, const size_t* origin,
                           const size_t* region, size_t row, size_t slice, const void* host, cl_uint count,
                           const cl_event* after, cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_WRITE_IMAGE, count, after, event, blocks != 0}, [&](sim::Device& device) {
    const Box box(image, origin, region);
    device.enqueue(*queue->stream, {sim::Copy{box.rows, box.beside(address_of(host), row, slice), box.extent}});
  });
}

cl_int clEnqueueCopyImage(cl_command_queue queue, cl_mem from, cl_mem to, const size_t* from_origin,
                          const size_t* to_origin, const size_t* region, cl_uint count, const cl_event* after,
                          cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_COPY_IMAGE, count, after, event}, [&](sim::Device& device) {
    const Box source(from, from_origin, region);
    const Box destination(to, to_origin, region);
    const auto format = [](cl_mem of) {
      return std::pair(of->image.format.opencl_order, of->image.format.opencl_type);
    };
    if (format(from) != format(to)) reject(CL_IMAGE_FORMAT_MISMATCH, "the two images have different formats");
    device.enqueue(*queue->stream, {sim::Copy{destination.rows, source.rows, source.extent}});
  });
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer, const size_t* origin,
                                  const size_t* region, size_t offset, cl_uint count, const cl_event* after,
                                  cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, count, after, event}, [&](sim::Device& device) {
    const Box box(image, origin, region);
    device.enqueue(*queue->stream, {sim::Copy{box.beside(live(buffer).address + offset), box.rows, box.extent}});
  });
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t offset,
                                  const size_t* origin, const size_t* region, cl_uint count, const cl_event* after,
                                  cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, count, after, event}, [&](sim::Device& device) {
    const Box box(image, origin, region);
    device.enqueue(*queue->stream, {sim::Copy{box.rows, box.beside(live(buffer).address + offset), box.extent}});
  });
}

cl_int clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void* colour, const size_t* origin,
                          const size_t* region, cl_uint count, const cl_event* after, cl_event* event) {
  return enqueue({__func__, queue, CL_COMMAND_FILL_IMAGE, count, after, event}, [&](sim::Device& device) {
    const Box box(image, origin, region);
    device.enqueue(*queue->stream, {sim::Fill{box.rows, box.extent, pattern_of(image->image.format, colour)}});
  });
}

void* clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocks, cl_map_flags flags, const size_t* origin,
                        const size_t* region, size_t* row, size_t* slice, cl_uint count, const cl_event* after,
                        cl_event* event, cl_int* status) {
  size_t offset = 0;
  const size_t bytes = create(__func__, status, [&](sim::Device&) -> size_t {
    const Box box(image, origin, region);
    out(row) = box.rows.pitch;
    if (slice != nullptr) *slice = image->image.dimensions == 3 || image->image.is_layered ? box.rows.layer_pitch : 0;
    offset = box.rows.address - image->address;
    return (box.extent.depth - 1) * box.rows.layer_pitch + (box.extent.height - 1) * box.rows.pitch + box.extent.width;
  });
  return bytes == 0 ? nullptr
                    : clEnqueueMapBuffer(queue, image, blocks, flags, offset, bytes, count, after, event, status);
}

cl_sampler clCreateSampler(cl_context context, cl_bool is_normalized, cl_addressing_mode addressing,
                           cl_filter_mode filter, cl_int* status) {
  return create(__func__, status,
                [&](sim::Device&) { return new_sampler(context, is_normalized, addressing, filter); });
}

cl_sampler clCreateSamplerWithProperties(cl_context context, const cl_sampler_properties* properties, cl_int* status) {
  std::map<cl_sampler_properties, cl_uint> chosen{{CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE},
                                                  {CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP},
                                                  {CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST}};
  for (; properties != nullptr && *properties != 0; properties += 2) chosen[properties[0]] = properties[1];
  return clCreateSampler(context, chosen[CL_SAMPLER_NORMALIZED_COORDS], chosen[CL_SAMPLER_ADDRESSING_MODE],
                         chosen[CL_SAMPLER_FILTER_MODE], status);
}

cl_int clRetainSampler(cl_sampler sampler) {
  return opencl_call(__func__, [&](sim::Device&) { ++live(sampler).references; });
}
cl_int clReleaseSampler(cl_sampler sampler) {
  return opencl_call(__func__, [&](sim::Device&) { --live(sampler).references; });
}

cl_int clGetSamplerInfo(cl_sampler sampler, cl_sampler_info what, size_t room, void* value, size_t* size) {
  const Answer answer{room, value, size};
  switch (what) {
    case CL_SAMPLER_REFERENCE_COUNT: return answer.of<cl_uint>(sampler->references);
    case CL_SAMPLER_CONTEXT: return answer.of<cl_context>(sampler->context);
    case CL_SAMPLER_NORMALIZED_COORDS: return answer.of<cl_bool>(sampler->is_normalized);
    case CL_SAMPLER_ADDRESSING_MODE: return answer.of<cl_addressing_mode>(sampler->addressing);
    case CL_SAMPLER_FILTER_MODE: return answer.of<cl_filter_mode>(sampler->filter);
    default: return CL_INVALID_VALUE;
  }
}
