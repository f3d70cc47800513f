#pragma once

#include <map>
#include <string>

#include "backends/cuda/runtime/launch.hpp"

namespace gridstride::cuda {

/// The programs that products of this type may need, by their keys.
std::map<std::string, Program> matmul_programs(DType dtype, const Properties& gpu);

/// No route takes this one: `accelerate` finishes some products with it.
inline Program matrix_add_program() { return {.file = "backends/cuda/matmul/kernels/matrix_add.cu"}; }

}  // namespace gridstride::cuda
