// An element-wise expression over any views. The kernels are shared with OpenCL; this is how CUDA spells them.

#include "backends/cuda/runtime/kernels/prelude.cuh"

#define KERNEL extern "C" __global__ __launch_bounds__(THREADS)
#define GLOBAL
#define SHARED __shared__
#define BARRIER __syncthreads
#define BLOCK_NUMBER blockIdx.x
#define THREAD_NUMBER threadIdx.x
#define ARRAY_PARAMETER(T, name) T* name
#define ELEMENTS(T, name) name
#define multiply_high __umulhi

#include "backends/gpu/map/kernels/paths.h"
