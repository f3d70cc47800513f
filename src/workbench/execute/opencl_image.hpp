#pragma once

#include "backends/opencl/runtime/runtime.hpp"
#include "sim/textures/texture.hpp"

namespace gridstride::workbench {

/// An OpenCL image that holds a copy of a contiguous array on its device.
class OpenclImage {
 public:
  OpenclImage(const sim::Image& description, Array texels, const Stream& stream);

  const cl::Memory& handle() const { return image_; }

  /// Queues a copy of the texels back to the array.
  void deliver(const Stream& stream) const;

 private:
  Array texels_;
  std::array<std::size_t, 3> region_;
  cl::Memory image_;
};

cl::Sampler opencl_sampler(const sim::Sampler& sampler, const cl::Context& context);

}  // namespace gridstride::workbench
