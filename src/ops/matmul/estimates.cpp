#include "ops/matmul/estimates.hpp"

#include <algorithm>

#include "core/architectures.hpp"

namespace gridstride {

Work matmul_work(const Array& a, const Array& b) {
  const auto outputs = static_cast<double>(element_count(matmul_shape(a.shape(), b.shape())));
  const DType type = matmul_dtype(a.dtype(), b.dtype());
  const auto element = static_cast<double>(size_of(type));
  // The inputs may first be widened, to f32 or to the product's type.
  const double most_values = std::max({static_cast<double>(a.size()), static_cast<double>(b.size()), outputs});
  return {.bytes = static_cast<double>(a.bytes() + b.bytes()) + outputs * element,
          .operations = (is_complex(type) ? 8 : 2) * outputs * static_cast<double>(a.shape(-1)),
          .needs_f64 = type == DType::f64 || type == DType::c128,
          .largest_array_bytes = most_values * std::max(element, 4.0)};
}

// docs/pytorch.md has the measurements behind these limits.
bool is_faster_than_vendor(const MatmulSize& size, const GpuArchitecture& gpu) {
  const auto m = static_cast<double>(size.m);
  const auto n = static_cast<double>(size.n);
  const auto k = static_cast<double>(size.k);
  if (gpu.vendor != GpuArchitecture::Vendor::nvidia) return false;
  if (static_cast<double>(size.batches) * m * n * k < least_multiply_adds_to_beat_vendor) return false;

  const int arch = 10 * gpu.major + gpu.minor;
  if (arch == 90) {
    const bool is_deep = k >= 128 && std::min(m, n) >= 4 && m * n >= 512;
    return is_deep || (k >= 64 && size.k % 4 == 0 && std::min(m, n) >= 64);
  }
  // Elsewhere only three FP16 products can beat one in FP32.
  return k >= 256 && m * n >= 96 * (m + n) && nvidia_architecture(arch).gains_from_halves();
}

// At an H100's rates, and for a product that is only twice as fast.
double seconds_saved_over_vendor(const MatmulSize& size, const GpuArchitecture& gpu, double extra_bytes) {
  if (!is_faster_than_vendor(size, gpu)) return 0;
  const double vendor_seconds = static_cast<double>(size.batches) * static_cast<double>(size.m) *
                                static_cast<double>(size.n) * static_cast<double>(size.k) / 26e12;
  return vendor_seconds / 2 - extra_bytes / 3e12;
}

}  // namespace gridstride
