#pragma once

#include "core/runtime.hpp"

namespace gridstride {

/// What the choice of a kernel or a device needs to know of one generation of GPUs.
/// The rates are multiply-adds in one clock of one multiprocessor.
struct Architecture {
  int arch;  ///< NVIDIA's compute capability times ten, or 0
  double f32;
  double f64;
  double f64_tensor;
  double f16_tensor;      ///< with sums in f32
  float truncation_bias;  ///< the average relative loss of a positive sum over 32 steps on the tensor cores
  int shared_kib = 0;     ///< of a multiprocessor

  bool has_fast_f64() const { return f64 >= f32 / 4; }
  bool has_fast_f64_tensor() const { return f64_tensor >= f32 / 2; }
  /// Whether three products of FP16 halves can beat one product by fused multiply-adds, with a margin for the split.
  bool gains_from_halves() const { return arch >= 80 && f16_tensor / 3 > 1.5 * f32; }

  /// Fills in what follows from the rates.
  Capabilities rated(Capabilities capabilities, int multiprocessors) const;
};

/// A GPU that is newer than the table counts as the latest one before it.
const Architecture& nvidia_architecture(int arch);

/// For another vendor's GPU, by the name that its OpenCL driver gives it.
const Architecture& other_architecture(std::string_view name);

}  // namespace gridstride
