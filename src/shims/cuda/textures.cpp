#include "shims/session/textures.hpp"
#include <algorithm>

#include "shims/cuda/driver.hpp"

// CUDA arrays, their copies of one row, and texture and surface objects.
namespace gridstride::shims {

struct ArrayFormat {
  int type;
  int channels;
};

struct CUDA_ARRAY_DESCRIPTOR {
  std::int64_t width, height;
  ArrayFormat format;
};

struct CUDA_ARRAY3D_DESCRIPTOR {
  sim::TexelIndex extent;
  ArrayFormat format;
  unsigned flags;
};

struct CUDA_TEXTURE_DESC {
  std::array<int, 3> addressMode;
  int filterMode;
  unsigned flags;
  int maxAnisotropy, mipmapFilterMode;
  float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
  std::array<float, 4> borderColor;
};

using CUDA_RESOURCE_DESC = ResourceDescription<ArrayFormat>;

namespace {

using Kind = sim::TexelFormat::Kind;
using Direction = sim::Copy::Direction;

struct ChannelType {
  int code;
  Kind kind;
  int bytes;
};

constexpr ChannelType channel_types[] = {{1, Kind::unsigned_integer, 1},
                                         {2, Kind::unsigned_integer, 2},
                                         {3, Kind::unsigned_integer, 4},
                                         {8, Kind::signed_integer, 1},
                                         {9, Kind::signed_integer, 2},
                                         {10, Kind::signed_integer, 4},
                                         {16, Kind::real, 2},
                                         {32, Kind::real, 4}};

sim::TexelFormat format_of(const ArrayFormat& given) {
  const auto* const type = std::ranges::find(channel_types, given.type, &ChannelType::code);
  if (given.type > 32)
    throw sim::NotSimulated(
        "of a texture's formats, only integers and floats are simulated; run this program on a GPU");
  if (type == std::end(channel_types)) reject(Status::invalid_value, "{} is not a format", given.type);
  if (given.channels != 1 && given.channels != 2 && given.channels != 4)
    reject(Status::invalid_value, "a texel has 1, 2 or 4 channels, not {}", given.channels);
  return {type->kind, type->bytes, given.channels};
}

CUDA_ARRAY3D_DESCRIPTOR description_of(const sim::TexelArray& array) {
  const sim::TexelFormat& format = array.image.format;
  const auto* const type = std::ranges::find_if(channel_types, [&](const ChannelType& each) {
    return each.kind == format.kind && each.bytes == format.channel_bytes;
  });
  return {array.extent(), {type->code, format.channels}, array.flags};
}

void* allocate(sim::Device& device, const CUDA_ARRAY3D_DESCRIPTOR& wanted, int levels = 0) {
  return &device.allocate_array(format_of(wanted.format), wanted.extent, wanted.flags, levels);
}

Address create_texture(sim::Device& device, const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& how,
                       const void* view) {
  enum : std::uint8_t { as_integer = 1, normalized = 2, srgb = 0x10, seamless = 0x40 };
  sim::Texture texture = texture_over(device, resource, format_of);
  sim::TexelFormat& format = texture.image.format;
  format.is_normalized = (how.flags & as_integer) == 0 && format.kind != Kind::real && format.channel_bytes < 4;
  sim::Sampler& sampler = texture.sampler = sampler_of(how.addressMode, how.filterMode, how.mipmapFilterMode, view);
  sampler.is_normalized = (how.flags & normalized) != 0;
  sampler.is_srgb = (how.flags & srgb) != 0;
  sampler.is_seamless = (how.flags & seamless) != 0;
  sampler.level_bias = how.mipmapLevelBias;
  sampler.least_level = how.minMipmapLevelClamp;
  sampler.most_level = how.maxMipmapLevelClamp;
  sampler.border = how.borderColor;
  return device.create_texture(texture).address;
}

Address in(const sim::Device& device, const void* array, std::size_t offset, std::size_t bytes) {
  return device.arrays[array].run(size(offset), 0, size(bytes));
}

}  // namespace

extern "C" {

int cuArrayCreate_v2(void** array, const CUDA_ARRAY_DESCRIPTOR* wanted) {
  GRIDSTRIDE_DRIVER(out(array) = allocate(d, {{out(wanted).width, wanted->height, 0}, wanted->format, 0}));
}
int cuArray3DCreate_v2(void** array, const CUDA_ARRAY3D_DESCRIPTOR* wanted) {
  GRIDSTRIDE_DRIVER(out(array) = allocate(d, out(wanted)));
}
int cuMipmappedArrayCreate(void** array, const CUDA_ARRAY3D_DESCRIPTOR* wanted, unsigned levels) {
  GRIDSTRIDE_DRIVER(out(array) = allocate(d, out(wanted), level_count(levels)));
}
int cuMipmappedArrayGetLevel(void** level, const void* array, unsigned number) {
  GRIDSTRIDE_DRIVER(out(level) = level_of(d.arrays[array], number));
}
int cuArrayDestroy(void* array) { GRIDSTRIDE_DRIVER(d.free_array(d.arrays[array])); }
int cuMipmappedArrayDestroy(void* array) { GRIDSTRIDE_DRIVER(d.free_array(d.arrays[array])); }
int cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* description, const void* array) {
  GRIDSTRIDE_DRIVER(out(description) = description_of(d.arrays[array]));
}
int cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR* description, const void* array) {
  GRIDSTRIDE_DRIVER(const CUDA_ARRAY3D_DESCRIPTOR all = description_of(d.arrays[array]);
                    out(description) = {all.extent[0], all.extent[1], all.format});
}

int cuTexObjectCreate(Address* handle, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* how,
                      const void* view) {
  GRIDSTRIDE_DRIVER(out(handle) = create_texture(d, out(resource), out(how), view));
}
int cuSurfObjectCreate(Address* handle, const CUDA_RESOURCE_DESC* resource) {
  GRIDSTRIDE_DRIVER(out(handle) = create_surface(d, out(resource).type, out(resource).memory));
}
int cuTexObjectDestroy(Address handle) { GRIDSTRIDE_DRIVER(d.destroy_texture(handle, sim::Texture::Use::texture)); }
int cuSurfObjectDestroy(Address handle) { GRIDSTRIDE_DRIVER(d.destroy_texture(handle, sim::Texture::Use::surface)); }

int cuMemcpyHtoA_v2(void* to, std::size_t offset, Address from, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(
      d.copy(d.default_stream, plain_copy(in(d, to, offset, bytes), from, bytes, Direction::to_device), false));
}
int cuMemcpyHtoAAsync_v2(void* to, std::size_t offset, Address from, std::size_t bytes, void* stream) {
  GRIDSTRIDE_DRIVER(
      d.copy(stream_of(d, stream), plain_copy(in(d, to, offset, bytes), from, bytes, Direction::to_device), true));
}
int cuMemcpyAtoH_v2(Address to, const void* from, std::size_t offset, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(
      d.copy(d.default_stream, plain_copy(to, in(d, from, offset, bytes), bytes, Direction::to_host), false));
}
int cuMemcpyAtoHAsync_v2(Address to, const void* from, std::size_t offset, std::size_t bytes, void* stream) {
  GRIDSTRIDE_DRIVER(
      d.copy(stream_of(d, stream), plain_copy(to, in(d, from, offset, bytes), bytes, Direction::to_host), true));
}
int cuMemcpyDtoA_v2(void* to, std::size_t offset, Address from, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(
      d.copy(d.default_stream, plain_copy(in(d, to, offset, bytes), from, bytes, Direction::on_device), false));
}
int cuMemcpyAtoD_v2(Address to, const void* from, std::size_t offset, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(
      d.copy(d.default_stream, plain_copy(to, in(d, from, offset, bytes), bytes, Direction::on_device), false));
}
int cuMemcpyAtoA_v2(void* to, std::size_t to_offset, const void* from, std::size_t offset, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(
      d.copy(d.default_stream,
             plain_copy(in(d, to, to_offset, bytes), in(d, from, offset, bytes), bytes, Direction::on_device), false));
}

}  // extern "C"

}  // namespace gridstride::shims
