#include "workbench/execute/opencl_image.hpp"

#include <algorithm>

namespace gridstride::workbench {
namespace {

constexpr std::array<std::size_t, 3> corner{};

void check(const char* call, cl_int status) {
  if (status != CL_SUCCESS) opencl::report_failure(call, status);
}

}  // namespace

OpenclImage::OpenclImage(const sim::Image& description, Array texels, const Stream& stream)
    : texels_(std::move(texels)) {
  std::ranges::copy(description.size, region_.begin());
  opencl::Accelerator& device = opencl::Accelerator::of(texels_.device());
  constexpr std::array<cl_mem_object_type, 3> types{CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE2D,
                                                    CL_MEM_OBJECT_IMAGE3D};
  const cl_image_format format{description.format.opencl_order, description.format.opencl_type};
  const cl_image_desc shape{types[description.dimensions - 1], region_[0], region_[1], region_[2]};
  cl_int status = CL_SUCCESS;
  image_ = clCreateImage(device.context()(), CL_MEM_READ_WRITE, &format, &shape, nullptr, &status);
  check("clCreateImage", status);
  check("clEnqueueCopyBufferToImage",
        clEnqueueCopyBufferToImage(device.queue(stream)(), opencl::buffer_of(texels_, stream)(), image_(),
                                   texels_.byte_offset(), corner.data(), region_.data(), 0, nullptr, nullptr));
}

void OpenclImage::deliver(const Stream& stream) const {
  check("clEnqueueCopyImageToBuffer",
        clEnqueueCopyImageToBuffer(opencl::Accelerator::of(texels_.device()).queue(stream)(), image_(),
                                   opencl::buffer_of(texels_, stream)(), corner.data(), region_.data(),
                                   texels_.byte_offset(), 0, nullptr, nullptr));
}

cl::Sampler opencl_sampler(const sim::Sampler& sampler, const cl::Context& context) {
  constexpr std::array<cl_addressing_mode, 5> modes{CL_ADDRESS_REPEAT, CL_ADDRESS_CLAMP_TO_EDGE,
                                                    CL_ADDRESS_MIRRORED_REPEAT, CL_ADDRESS_CLAMP, CL_ADDRESS_NONE};
  return {context, sampler.is_normalized ? cl_bool{CL_TRUE} : cl_bool{CL_FALSE},
          modes[static_cast<std::size_t>(sampler.address[0])],
          sampler.is_linear ? cl_filter_mode{CL_FILTER_LINEAR} : cl_filter_mode{CL_FILTER_NEAREST}};
}

}  // namespace gridstride::workbench
