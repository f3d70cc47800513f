#pragma once

#include "accelerate/call.hpp"
#include "core/runtime.hpp"
#include "gridstride/matmul.hpp"

// A gemm, syrk or herk as one `matmul`.
namespace gridstride::accelerate {

/// Whether cuBLAS would accept the sizes, the leading dimensions and the pointers.
bool is_valid(const Call& call);

/// What gridstride would save over cuBLAS, roughly. It is not positive where the call is better left alone.
double seconds_saved(const Call& call, const GpuArchitecture& gpu);

/// Queues the call. Only its last step writes d, and that step has its kernels and its memory before it starts.
void multiply(const Call& call, const Queue& queue);

}  // namespace gridstride::accelerate
