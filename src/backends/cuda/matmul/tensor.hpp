#pragma once

#include "backends/cuda/matmul/choice.hpp"

namespace gridstride::cuda {

struct TensorPrograms {
  Program split;
  Program multiply;
  Program repair;
};

TensorPrograms tensor_programs(const MatmulPlan& plan, const TensorChoice& choice);

/// A choice, with its kernels loaded. Those that it does not need are null.
struct TensorRoute {
  TensorChoice choice;
  Function find_largest;
  Function split;
  Function multiply;
  Function reduce;
  Function repair;
};

TensorRoute tensor_route(const MatmulPlan& plan, const TensorChoice& choice);

/// Returns false, with nothing queued, if there is no memory for the halves.
bool multiply_on_tensor_cores(const MatmulPlan& plan, const TensorRoute& route, const Queue& queue);

}  // namespace gridstride::cuda
