#pragma once

#include <optional>

#include "backends/cuda/matmul/route.hpp"

namespace gridstride::cuda {

/// How to run kernels/short_k.cu.
struct ShortKChoice {
  std::int64_t rows;    ///< of a block's tile
  double microseconds;  ///< an estimate
};

/// Nothing unless the plan is f32, with a short K and contiguous rows in its output. The setting "matmul_path"
/// (short_k) makes the estimate zero.
std::optional<ShortKChoice> choose_short_k(const MatmulPlan& plan, const Properties& gpu);

std::unique_ptr<Route> short_k_route(const ShortKChoice& choice);

}  // namespace gridstride::cuda
