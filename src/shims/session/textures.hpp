#pragma once

#include "shims/session/cuda.hpp"

// What the runtime's and the driver's calls for textures have in common.
namespace gridstride::shims {

/// cudaResourceType and CUresourcetype.
enum Resource : int { of_array, of_mipmapped_array, of_linear_memory, of_pitched_memory };

/// cudaResourceDesc and CUDA_RESOURCE_DESC, which differ in how they give a format.
template <class Format>
struct ResourceDescription {
  int type;
  void* memory;
  Format format;
  std::size_t width;  ///< in bytes, of linear memory
  std::size_t height;
  std::size_t pitch;
};

/// The texels that a description names. `format_of` is asked only about linear and pitched memory.
template <class Format, class FormatOf>
sim::Texture texture_over(const sim::Device& device, const ResourceDescription<Format>& resource, FormatOf format_of) {
  if (resource.type == of_array || resource.type == of_mipmapped_array) {
    const sim::TexelArray& array = device.arrays[resource.memory];
    return {.image = array.image, .address = array.address};
  }
  sim::Image image{.format = format_of(resource.format)};
  if (resource.type == of_linear_memory) {
    image.is_buffer = true;
    image.size[0] = size(resource.width) / image.format.bytes();
  } else if (resource.type == of_pitched_memory) {
    image.dimensions = 2;
    image.size = {size(resource.width), size(resource.height), 1};
    image.row_pitch = resource.pitch != 0 ? size(resource.pitch) : -1;
  } else {
    reject(Status::invalid_value, "{} is not a type of resource", resource.type);
  }
  return {.image = image, .address = address_of(resource.memory)};
}

inline sim::Sampler sampler_of(const std::array<int, 3>& modes, int filter, int level_filter, const void* view) {
  if (view != nullptr) throw sim::NotSimulated("views of a texture are not simulated; run this program on a GPU");
  sim::Sampler sampler{.is_linear = filter == 1, .blends_levels = level_filter == 1};
  for (std::size_t axis = 0; axis < modes.size(); ++axis)
    sampler.address[axis] = static_cast<sim::Sampler::Address>(modes[axis] & 3);
  return sampler;
}

inline Address create_surface(sim::Device& device, int type, const void* handle) {
  if (type != of_array) reject(Status::invalid_value, "a surface needs a CUDA array");
  const sim::TexelArray& array = device.arrays[handle];
  return device.create_texture({sim::Texture::Use::surface, array.image, {}, array.address}).address;
}

inline sim::TexelArray* level_of(const sim::TexelArray& array, unsigned number) {
  if (number >= array.levels.size())
    reject(Status::invalid_value, "the array has {} levels, counted from 0, and so none numbered {}",
           array.levels.size(), number);
  return array.levels[number];
}

inline int level_count(unsigned asked) { return static_cast<int>(std::clamp(asked, 1U, 32U)); }

}  // namespace gridstride::shims
