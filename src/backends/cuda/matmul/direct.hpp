#pragma once

#include <string>

#include "backends/cuda/matmul/one_pass.hpp"
#include "backends/cuda/matmul/route.hpp"

// The routes whose kernel reads the inputs as they are. `remark` follows the name of the path.
namespace gridstride::cuda {

std::unique_ptr<Route> fma_route(const FmaChoice& choice, const std::string& remark);
std::unique_ptr<Route> one_pass_route(const OnePassChoice& choice, const Properties& gpu, const std::string& remark);

/// kernels/plain.cu.
Program plain_program(DType dtype);

}  // namespace gridstride::cuda
