#pragma once

#include <memory>

#include "backends/cuda/runtime/launch.hpp"
#include "sim/textures/texture.hpp"

namespace gridstride::workbench {

/// A texture or surface object over a copy of a contiguous array on the GPU. The GPU's context must be current.
class CudaTexture {
 public:
  CudaTexture(const sim::Texture& texture, const Array& texels, const Queue& queue);
  ~CudaTexture();
  CudaTexture(const CudaTexture&) = delete;
  CudaTexture& operator=(const CudaTexture&) = delete;

  unsigned long long handle() const { return handle_; }

  /// Queues a copy of a surface's texels back to its array. Does nothing for a texture.
  void deliver(const Stream& stream) const;

 private:
  bool is_surface_;
  std::shared_ptr<cuda::DriverArray> array_;  ///< null for linear memory, which is read in place
  cuda::CUDA_MEMCPY3D filling_{};
  unsigned long long handle_ = 0;
};

}  // namespace gridstride::workbench
