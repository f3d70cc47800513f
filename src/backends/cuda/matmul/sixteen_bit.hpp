#pragma once

#include "backends/cuda/matmul/route.hpp"

namespace gridstride::cuda {

/// For a plan of f16 or bf16, on Hopper. The setting "matmul_16_bit_tile" overrides the choice of tile.
std::unique_ptr<Route> sixteen_bit_route(const MatmulPlan& plan, const Properties& gpu);

}  // namespace gridstride::cuda
