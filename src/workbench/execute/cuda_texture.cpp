#include "workbench/execute/cuda_texture.hpp"

#include <utility>

namespace gridstride::workbench {
namespace {

using cuda::driver;

// These are macros in the toolkit.
constexpr unsigned surface_load_store = 2;
constexpr unsigned read_as_integer = 1;
constexpr unsigned normalized_coordinates = 2;

int code_of(const sim::TexelFormat& format) {
  using enum sim::TexelFormat::Kind;
  if (format.kind == real) return format.channel_bytes == 2 ? cuda::CU_AD_FORMAT_HALF : cuda::CU_AD_FORMAT_FLOAT;
  return (format.kind == signed_integer ? cuda::CU_AD_FORMAT_SIGNED_INT8 : cuda::CU_AD_FORMAT_UNSIGNED_INT8) +
         format.channel_bytes / 2;
}

}  // namespace

CudaTexture::CudaTexture(const sim::Texture& texture, const Array& texels, const Queue& queue)
    : is_surface_(texture.use == sim::Texture::Use::surface) {
  const sim::Image& image = texture.image;
  const cuda::CUdeviceptr address = cuda::address(queue, texels);
  const auto channels = static_cast<unsigned>(image.format.channels);
  cuda::CUDA_RESOURCE_DESC resource{cuda::CU_RESOURCE_TYPE_LINEAR, reinterpret_cast<void*>(address),
                                    code_of(image.format), channels, static_cast<std::size_t>(texels.bytes())};
  if (!image.is_buffer) {
    const auto side = [&](int axis) { return static_cast<std::size_t>(image.size[axis]); };
    const cuda::CUDA_ARRAY3D_DESCRIPTOR shape{
        side(0),  image.dimensions > 1 ? side(1) : 0,  image.dimensions > 2 ? side(2) : 0, resource.format,
        channels, is_surface_ ? surface_load_store : 0};
    cuda::CUarray array = nullptr;
    driver().cuArray3DCreate_v2(&array, &shape);
    array_.reset(array, driver().cuArrayDestroy.unchecked);
    resource = {cuda::CU_RESOURCE_TYPE_ARRAY, array};
    const std::size_t row = side(0) * image.format.bytes();
    filling_ = {{.MemoryType = cuda::CU_MEMORYTYPE_DEVICE, .Device = address, .Pitch = row, .Height = side(1)},
                {.MemoryType = cuda::CU_MEMORYTYPE_ARRAY, .Array = array},
                row,
                side(1),
                side(2)};
    driver().cuMemcpy3DAsync_v2(&filling_, queue.stream.native());
  }
  const sim::Sampler& sampler = texture.sampler;
  const auto mode = static_cast<int>(sampler.address[0]);
  const cuda::CUDA_TEXTURE_DESC how{
      {mode, mode, mode},
      sampler.is_linear ? 1 : 0,
      (image.format.gives_floats() ? 0 : read_as_integer) | (sampler.is_normalized ? normalized_coordinates : 0)};
  is_surface_ ? driver().cuSurfObjectCreate(&handle_, &resource)
              : driver().cuTexObjectCreate(&handle_, &resource, &how, nullptr);
}

CudaTexture::~CudaTexture() {
  is_surface_ ? driver().cuSurfObjectDestroy.unchecked(handle_) : driver().cuTexObjectDestroy.unchecked(handle_);
}

void CudaTexture::deliver(const Stream& stream) const {
  if (!is_surface_) return;
  cuda::CUDA_MEMCPY3D back = filling_;
  std::swap(back.src, back.dst);
  driver().cuMemcpy3DAsync_v2(&back, stream.native());
}

}  // namespace gridstride::workbench
