#pragma once

#include <cstdint>

namespace gridstride::workbench {

/// The opaque types that a kernel can be given. CUDA has the first two, and OpenCL the rest.
enum class Handle : std::uint8_t { none, texture, surface, image_1d, image_2d, image_3d, sampler };

}  // namespace gridstride::workbench
