#pragma once

#include <map>
#include <string>

#include "backends/cuda/runtime/launch.hpp"

namespace gridstride::cuda {

/// The programs that products of this type may need, by their keys.
std::map<std::string, Program> matmul_programs(DType dtype, const Properties& gpu);

}  // namespace gridstride::cuda
