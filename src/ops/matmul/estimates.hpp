#pragma once

#include "gridstride/matmul.hpp"

namespace gridstride {

/// Roughly what `matmul` saves over the vendor's library, if passes around it move `extra_bytes`. It is not positive
/// where the vendor's is as fast.
double seconds_saved_over_vendor(const MatmulSize& size, const GpuArchitecture& gpu, double extra_bytes);

}  // namespace gridstride
