#include "shims/session/textures.hpp"

#include "shims/cudart/runtime.hpp"

// CUDA arrays, their copies, and texture and surface objects.
namespace gridstride::shims {

struct cudaChannelFormatDesc {
  int x, y, z, w, kind;
};

struct cudaTextureDesc {
  std::array<int, 3> addressMode;
  int filterMode, readMode, sRGB;
  std::array<float, 4> borderColor;
  int normalizedCoords, maxAnisotropy, mipmapFilterMode;
  float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
  int disableTrilinearOptimization, seamlessCubemap;
};

using cudaResourceDesc = ResourceDescription<cudaChannelFormatDesc>;

namespace {

using Kind = sim::TexelFormat::Kind;
using Use = sim::Texture::Use;

/// What each object was created from, for a program that asks.
std::map<Address, std::pair<cudaResourceDesc, cudaTextureDesc>>& descriptions() {
  static auto* const all = new std::map<Address, std::pair<cudaResourceDesc, cudaTextureDesc>>;
  return *all;
}

const auto& description_of(const sim::Device& device, Address handle, Use use) {
  const auto found = descriptions().find(device.texture_object(handle, use).address);
  if (found == descriptions().end()) reject(Status::invalid_value, "the object is the driver's: ask that");
  return found->second;
}

sim::TexelFormat format_of(const cudaChannelFormatDesc& given) {
  constexpr int none = 3;
  if (given.kind > none)
    throw sim::NotSimulated(
        "of a texture's formats, only integers and floats are simulated; run this program on a GPU");
  const auto [x, y, z, w, kind] = given;
  const bool is_known = kind >= 0 && kind < none && (x == 16 || x == 32 || (x == 8 && kind != int(Kind::real)));
  if (!is_known || (y != 0 && y != x) || z != w || (z != 0 && z != y)) {
    reject(Status::invalid_channels,
           "a texel has 1, 2 or 4 equal channels, of 8-bit integers or of 16 or 32 bits, not ({}, {}, {}, {})", x, y, z,
           w);
  }
  return {static_cast<Kind>(kind), x / 8, z != 0 ? 4 : y != 0 ? 2 : 1};
}

cudaChannelFormatDesc description_of(const sim::TexelFormat& format) {
  const auto bits = [&](int channel) { return channel < format.channels ? 8 * format.channel_bytes : 0; };
  return {bits(0), bits(1), bits(2), bits(3), static_cast<int>(format.kind)};
}

void* allocate(sim::Device& device, const cudaChannelFormatDesc* format, Triple extent, unsigned flags, int levels) {
  return &device.allocate_array(format_of(out(format)), {size(extent.x), size(extent.y), size(extent.z)}, flags,
                                levels);
}

Address create_texture(sim::Device& device, const cudaResourceDesc& resource, const cudaTextureDesc& how,
                       const void* view) {
  sim::Texture texture = texture_over(device, resource, format_of);
  sim::TexelFormat& format = texture.image.format;
  if (how.readMode != 0 && (format.kind == Kind::real || format.channel_bytes == 4))
    reject(Status::invalid_normalization, "only 8- and 16-bit integers can be read as normalized floats");
  format.is_normalized = how.readMode != 0;
  sim::Sampler& sampler = texture.sampler = sampler_of(how.addressMode, how.filterMode, how.mipmapFilterMode, view);
  sampler.is_normalized = how.normalizedCoords != 0;
  sampler.is_srgb = how.sRGB != 0;
  sampler.is_seamless = how.seamlessCubemap != 0;
  sampler.level_bias = how.mipmapLevelBias;
  sampler.least_level = how.minMipmapLevelClamp;
  sampler.most_level = how.maxMipmapLevelClamp;
  sampler.border = how.borderColor;
  const Address handle = device.create_texture(texture).address;
  descriptions()[handle] = {resource, how};
  return handle;
}

void destroy(sim::Device& device, Address handle, Use use) {
  device.destroy_texture(handle, use);
  descriptions().erase(handle);
}

/// One side of a copy of rows: an array and a corner in it, or else memory and its pitch.
struct Side {
  const void* array;
  std::size_t x, y;
  const void* memory = nullptr;
  std::size_t pitch = 0;

  static Side in(const void* array, std::size_t x, std::size_t y) {
    if (array == nullptr) reject(Status::invalid_handle, "the array is null");
    return {array, x, y};
  }
  static Side at(const void* memory, std::size_t pitch = 0) { return {nullptr, 0, 0, memory, pitch}; }

  sim::Pitched rows(const sim::Device& device, const sim::Extent& extent) const {
    return array != nullptr ? device.arrays[array].rows({size(x), size(y), 0}, extent)
                            : sim::Pitched{address_of(memory), size(pitch)};
  }
  Address run(const sim::Device& device, std::size_t bytes) const {
    return array != nullptr ? device.arrays[array].run(size(x), size(y), size(bytes)) : address_of(memory);
  }
};

void copy_rows(sim::Device& device, const Side& to, const Side& from, std::size_t width, std::size_t height, int kind,
               std::optional<void*> stream = {}) {
  const sim::Extent extent{size(width), size(height)};
  device.copy(stream_of(device, stream.value_or(nullptr)),
              {to.rows(device, extent), from.rows(device, extent), extent, direction_of(kind)}, stream.has_value());
}

void copy_run(sim::Device& device, const Side& to, const Side& from, std::size_t bytes, int kind,
              std::optional<void*> stream = {}) {
  device.copy(stream_of(device, stream.value_or(nullptr)),
              plain_copy(to.run(device, bytes), from.run(device, bytes), bytes, direction_of(kind)),
              stream.has_value());
}

}  // namespace

extern "C" {

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, int kind) { return {x, y, z, w, kind}; }

int cudaMallocArray(void** array, const cudaChannelFormatDesc* format, std::size_t width, std::size_t height,
                    unsigned flags) {
  GRIDSTRIDE_RUNTIME(out(array) = allocate(d, format, {width, height, 0}, flags, 0));
}
int cudaMalloc3DArray(void** array, const cudaChannelFormatDesc* format, Triple extent, unsigned flags) {
  GRIDSTRIDE_RUNTIME(out(array) = allocate(d, format, extent, flags, 0));
}
int cudaMallocMipmappedArray(void** array, const cudaChannelFormatDesc* format, Triple extent, unsigned levels,
                             unsigned flags) {
  GRIDSTRIDE_RUNTIME(out(array) = allocate(d, format, extent, flags, level_count(levels)));
}
int cudaGetMipmappedArrayLevel(void** level, const void* array, unsigned number) {
  GRIDSTRIDE_RUNTIME(out(level) = level_of(d.arrays[array], number));
}
int cudaFreeArray(void* array) { GRIDSTRIDE_RUNTIME(if (array != nullptr) d.free_array(d.arrays[array])); }
int cudaFreeMipmappedArray(void* array) { GRIDSTRIDE_RUNTIME(if (array != nullptr) d.free_array(d.arrays[array])); }
int cudaGetChannelDesc(cudaChannelFormatDesc* format, const void* array) {
  GRIDSTRIDE_RUNTIME(out(format) = description_of(d.arrays[array].image.format));
}

int cudaArrayGetInfo(cudaChannelFormatDesc* format, sim::TexelIndex* extent, unsigned* flags, const void* handle) {
  return runtime_call(__func__, [&](sim::Device& device) {
    const sim::TexelArray& array = device.arrays[handle];
    if (format != nullptr) *format = description_of(array.image.format);
    if (extent != nullptr) *extent = array.extent();
    if (flags != nullptr) *flags = array.flags;
  });
}

int cudaCreateTextureObject(Address* handle, const cudaResourceDesc* resource, const cudaTextureDesc* how,
                            const void* view) {
  GRIDSTRIDE_RUNTIME(out(handle) = create_texture(d, out(resource), out(how), view));
}
int cudaCreateSurfaceObject(Address* handle, const cudaResourceDesc* resource) {
  GRIDSTRIDE_RUNTIME(out(handle) = create_surface(d, out(resource).type, out(resource).memory),
                     descriptions()[*handle].first = *resource);
}
int cudaDestroyTextureObject(Address handle) { GRIDSTRIDE_RUNTIME(destroy(d, handle, Use::texture)); }
int cudaDestroySurfaceObject(Address handle) { GRIDSTRIDE_RUNTIME(destroy(d, handle, Use::surface)); }
int cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource, Address handle) {
  GRIDSTRIDE_RUNTIME(out(resource) = description_of(d, handle, Use::texture).first);
}
int cudaGetTextureObjectTextureDesc(cudaTextureDesc* how, Address handle) {
  GRIDSTRIDE_RUNTIME(out(how) = description_of(d, handle, Use::texture).second);
}
int cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource, Address handle) {
  GRIDSTRIDE_RUNTIME(out(resource) = description_of(d, handle, Use::surface).first);
}

int cudaMemcpy2DToArray(void* to, std::size_t x, std::size_t y, const void* from, std::size_t pitch, std::size_t width,
                        std::size_t height, int kind) {
  GRIDSTRIDE_RUNTIME(copy_rows(d, Side::in(to, x, y), Side::at(from, pitch), width, height, kind));
}
int cudaMemcpy2DToArrayAsync(void* to, std::size_t x, std::size_t y, const void* from, std::size_t pitch,
                             std::size_t width, std::size_t height, int kind, void* stream) {
  GRIDSTRIDE_RUNTIME(copy_rows(d, Side::in(to, x, y), Side::at(from, pitch), width, height, kind, stream));
}
int cudaMemcpy2DFromArray(void* to, std::size_t pitch, const void* from, std::size_t x, std::size_t y,
                          std::size_t width, std::size_t height, int kind) {
  GRIDSTRIDE_RUNTIME(copy_rows(d, Side::at(to, pitch), Side::in(from, x, y), width, height, kind));
}
int cudaMemcpy2DFromArrayAsync(void* to, std::size_t pitch, const void* from, std::size_t x, std::size_t y,
                               std::size_t width, std::size_t height, int kind, void* stream) {
  GRIDSTRIDE_RUNTIME(copy_rows(d, Side::at(to, pitch), Side::in(from, x, y), width, height, kind, stream));
}
int cudaMemcpy2DArrayToArray(void* to, std::size_t to_x, std::size_t to_y, const void* from, std::size_t x,
                             std::size_t y, std::size_t width, std::size_t height, int kind) {
  GRIDSTRIDE_RUNTIME(copy_rows(d, Side::in(to, to_x, to_y), Side::in(from, x, y), width, height, kind));
}
int cudaMemcpyToArray(void* to, std::size_t x, std::size_t y, const void* from, std::size_t bytes, int kind) {
  GRIDSTRIDE_RUNTIME(copy_run(d, Side::in(to, x, y), Side::at(from), bytes, kind));
}
int cudaMemcpyToArrayAsync(void* to, std::size_t x, std::size_t y, const void* from, std::size_t bytes, int kind,
                           void* stream) {
  GRIDSTRIDE_RUNTIME(copy_run(d, Side::in(to, x, y), Side::at(from), bytes, kind, stream));
}
int cudaMemcpyFromArray(void* to, const void* from, std::size_t x, std::size_t y, std::size_t bytes, int kind) {
  GRIDSTRIDE_RUNTIME(copy_run(d, Side::at(to), Side::in(from, x, y), bytes, kind));
}
int cudaMemcpyFromArrayAsync(void* to, const void* from, std::size_t x, std::size_t y, std::size_t bytes, int kind,
                             void* stream) {
  GRIDSTRIDE_RUNTIME(copy_run(d, Side::at(to), Side::in(from, x, y), bytes, kind, stream));
}
int cudaMemcpyArrayToArray(void* to, std::size_t to_x, std::size_t to_y, const void* from, std::size_t x, std::size_t y,
                           std::size_t bytes, int kind) {
  GRIDSTRIDE_RUNTIME(copy_run(d, Side::in(to, to_x, to_y), Side::in(from, x, y), bytes, kind));
}

GRIDSTRIDE_PER_THREAD(cudaMemcpy2DToArray, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpy2DFromArray, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpy2DArrayToArray, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpyToArray, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpyFromArray, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpyArrayToArray, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpy2DToArrayAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemcpy2DFromArrayAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemcpyToArrayAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemcpyFromArrayAsync, _ptsz)

}  // extern "C"

}  // namespace gridstride::shims
