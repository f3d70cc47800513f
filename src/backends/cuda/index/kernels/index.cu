// Each thread writes down who it is. The lane is read from the hardware, not worked out.

#include "backends/cuda/runtime/kernels/prelude.cuh"

struct ThreadIndex {
  u32 global;
  uint3 block, thread, position;
  u32 warp, lane;
};

__device__ inline u32 lane_number() {
  u32 lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

extern "C" __global__ __launch_bounds__(1024) void record_indices(ThreadIndex* records) {
  const u32 block_number = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const u32 thread_number = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const u32 global = block_number * (blockDim.x * blockDim.y * blockDim.z) + thread_number;
  const uint3 position{blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
                       blockIdx.z * blockDim.z + threadIdx.z};
  records[global] = {global, blockIdx, threadIdx, position, thread_number / warpSize, lane_number()};
}
