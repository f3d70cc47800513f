// Computes, in plain fused multiply-adds and from the original values, the outputs that the guard did not trust.
// For ordinary data there are none, and this kernel ends at once.

#include "backends/cuda/matmul/kernels/guard.cuh"
#include "backends/cuda/matmul/kernels/tile.cuh"

static_assert(TILE_M == panel_lines && TILE_N == panel_lines);

__device__ void repair_element(const TensorJob& job, const Strip& strip, int place) {
  const Geometry& g = job.g;
  const i64 batch = strip.tile.batch;
  const i64 row = i64{strip.tile.row} * panel_lines + strip.row + place / strip_columns;
  const i64 column = i64{strip.tile.column} * panel_lines + strip.column + place % strip_columns;
  const f32 sum =
      block_sum(partial_dot(job.a + batch * g.a.batch + row * g.a.line, job.b + batch * g.b.batch + column * g.b.line,
                            g, threadIdx.x, g.k, tile_threads));
  if (threadIdx.x == 0) job.c.from(batch, row, column).store(sum);
}

extern "C" __global__ void __launch_bounds__(tile_threads, RESIDENT)
    matmul_repair(const __grid_constant__ TensorJob job) {
  __shared__ u64 verdicts[strips_in_tile];
  grid_dependency_wait();
  if (job.doubts->elements == 0 && job.doubts->strips == 0) return;

  const i64 tiles = job.g.batches * job.a_halves.bands * job.b_halves.bands;
  for (i64 number = blockIdx.x; number < tiles; number += gridDim.x) {
    const i64 first_strip = number * strips_in_tile;
    const u64 own = threadIdx.x < strips_in_tile ? job.verdicts[first_strip + threadIdx.x] : 0;
    if (!__syncthreads_or(own != 0)) continue;
    if (threadIdx.x < strips_in_tile) verdicts[threadIdx.x] = own;

    if (__syncthreads_or(own == whole_strip)) {
      Tile tile(job.g, Strip::numbered(job, first_strip).tile);
      tile.multiply(job.a, job.b, 0, job.g.k);
      tile.store(job.c, [&](int row, int column) { return verdicts[Strip::in_tile(row, column)] == whole_strip; });
    }
    for (int strip = 0; strip < strips_in_tile; ++strip) {
      for (u64 places = verdicts[strip]; places != 0 && places != whole_strip; places >>= 16) {
        repair_element(job, Strip::numbered(job, first_strip + strip), (places & 0xffff) - 1);
      }
    }
  }
}
