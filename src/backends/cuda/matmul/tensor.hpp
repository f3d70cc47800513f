#pragma once

#include "backends/cuda/matmul/choice.hpp"
#include "backends/cuda/matmul/route.hpp"

namespace gridstride::cuda {

std::unique_ptr<Route> tensor_route(const MatmulPlan& plan, const TensorChoice& choice, const Properties& gpu);

}  // namespace gridstride::cuda
