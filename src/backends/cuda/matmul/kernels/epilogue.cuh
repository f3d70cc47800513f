// The epilogue of wgmma.cu and mma.cu: guard, scale and store the sums, or keep them for the split-K reduction.

#include "backends/cuda/matmul/kernels/guard_fast_path.cuh"
#include "backends/cuda/matmul/kernels/tasks.cuh"

__device__ inline void prefetch_line(const void* address) { asm volatile("prefetch.global.L1 [%0];" ::"l"(address)); }

// Brings a strip's line statistics, and its part of the addend, into the L1 cache. Fetched on demand, they would cost
// several trips to L2 in a row.
__device__ inline void prefetch_stats(const TensorJob& job, const Strip& strip) {
  const int lane = threadIdx.x % warp_size;
  prefetch_line(strip.row_stats(job) + lane / 2);
  prefetch_line(strip.column_stats(job) + lane * 2);
  if (addend == Addend::none) return;
  const i64 row = min(strip.top() + lane / 2, job.g.m - 1), column = min(strip.left() + lane % 2 * 32, job.g.n - 1);
  prefetch_line(job.c.from(strip.tile.batch, row, column).addend);
}

// Guards and stores a lane's sums of `strips` strips side by side, over all of K.
template <int strips>
__device__ void store_strips(const TensorJob& job, Strip strip, const f32* sums) {
  if (try_fast_path<strips>(job, strip, sums)) return;
#pragma unroll
  for (int i = 0; i < strips; ++i, strip.column += strip_columns) {
    Vector<f32, strip_sums> own;
#pragma unroll
    for (int j = 0; j < strip_sums; ++j) own.at[j] = sums[i * strip_sums + j];
    judge_and_store(job, strip, own);
  }
}

// Handles `strips` of a task's strips, from number `first`. Split-K tasks leave their partial sums in the workspace.
template <int strips>
__device__ void epilogue(const TensorJob& job, const Task& task, u32 first, const f32* sums) {
  if (!task.is_split_k) return store_strips<strips>(job, task.strip(first), sums);
  Quad<f32>* partial = task.sums_of(job, first);
#pragma unroll
  for (int q = 0; q < strips * strip_sums / 4; ++q)
    partial[q * warp_size] = {sums[4 * q], sums[4 * q + 1], sums[4 * q + 2], sums[4 * q + 3]};
}

// One warp for each strip. It adds the partial sums in a fixed order, so that the same call always gives the same bits.
extern "C" __global__ void matmul_reduce_strips(const __grid_constant__ TensorJob job) {
  const u32 warp = (blockIdx.x * blockDim.x + threadIdx.x) / warp_size;
  const u32 tile = warp / strips_in_task, number = warp % strips_in_task;
  const Task task(job, job.whole_tiles + tile / CLUSTER * job.k_splits, tile % CLUSTER);
  const Strip strip = task.strip(number);
  grid_dependency_wait();
  launch_dependents();
  if (job.is_abandoned() || !task.has_outputs(job) || strip.tile.row >= job.a_halves.bands) return;
  prefetch_stats(job, strip);
  f32 sums[strip_sums] = {};
#pragma unroll 4
  for (u32 split = 0; split < job.k_splits; ++split) {
    const Quad<f32>* partial = task.sums_of(job, number, split);
#pragma unroll
    for (int q = 0; q < strip_sums / 4; ++q) {
      const Quad<f32> four = partial[q * warp_size];
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[4 * q + j] += four.at[j];
    }
  }
  store_strips<1>(job, strip, sums);
}
