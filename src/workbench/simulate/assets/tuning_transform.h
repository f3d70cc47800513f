/* On Hopper, thrust::transform would use bulk copies, which are not simulated. CUB 3.0 has a version without them, for
   a compiler that lacks them, and this selects it. */
#pragma once
#pragma GCC system_header
#include <cub/version.cuh>

#if CUB_VERSION < 300100
#include <thrust/type_traits/is_contiguous_iterator.h>
#include <thrust/type_traits/is_trivially_relocatable.h>

#include <cub/util_device.cuh>
#include <cuda/std/bit>
#include <cub/detail/detect_cuda_runtime.cuh>
#pragma push_macro("_CCCL_CUDA_COMPILER")
#undef _CCCL_CUDA_COMPILER
#define _CCCL_CUDA_COMPILER(name) 1
#include_next <cub/device/dispatch/tuning/tuning_transform.cuh>
#pragma pop_macro("_CCCL_CUDA_COMPILER")
#else
#include_next <cub/device/dispatch/tuning/tuning_transform.cuh>
#endif
