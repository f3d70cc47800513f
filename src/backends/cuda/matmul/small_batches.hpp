#pragma once

#include "backends/cuda/matmul/route.hpp"

namespace gridstride::cuda {

/// Null unless the plan has many products, with no side over 32. With the setting "matmul_path" at "batches", any
/// number will do.
std::unique_ptr<Route> small_batches_route(const MatmulPlan& plan);

}  // namespace gridstride::cuda
