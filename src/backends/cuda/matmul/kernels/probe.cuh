// Predicts whether the guard will doubt much of a large product, from a sample of its outputs. If so the product of the
// halves is abandoned before it starts, and matmul_repair computes every tile.

#include "backends/cuda/matmul/kernels/guard.cuh"

constexpr int probe_warps = 8;

// The samples depend only on the shape, so that the same call always takes the same path.
__device__ inline u32 scattered_below(u32 number, i64 limit) {
  number = (number + 1) * 0x9e3779b9;
  return __umulhi((number ^ number >> 15) * 0x85ebca6b, limit);
}

// A block sums the `hi` halves of 16 rows by 8 columns, each warp over some of the panels. Lane 4g + t has rows g and
// g + 8, and loads column g.
extern "C" __global__ void __launch_bounds__(probe_warps* warp_size)
    matmul_probe(const __grid_constant__ TensorJob job) {
  __shared__ f32 of_warp[probe_warps][4][warp_size];
  const int warp = threadIdx.x / warp_size, lane = threadIdx.x % warp_size;
  const u32 seed = blockIdx.x * 32, batch = scattered_below(seed + 24, job.g.batches);
  const auto row_at = [&](int i) { return scattered_below(seed + i, job.g.m); };
  const auto column_at = [&](int i) { return scattered_below(seed + 16 + i, job.g.n); };
  launch_dependents();
  grid_dependency_wait();

  // Each thread of the first four warps judges one sum.
  const i64 row = job.a_halves.first_line(batch, 0) + row_at(lane / 4 + warp / 2 % 2 * 8);
  const i64 column = job.b_halves.first_line(batch, 0) + column_at(lane % 4 * 2 + warp % 2);
  const Row of_row(job, job.a_halves.stats[row]);
  const LineStats of_column = job.b_halves.stats[column];
  const bool is_at_risk = !of_row.is_large(0, of_column.faint, of_column.squared_norm) &&
                          !job.a_halves.spans[row].misses(job.b_halves.spans[column], job.g.k);
  if (__syncthreads_count(is_at_risk) < blockDim.x / 4) return;

  const auto load = [&](const Halves& halves, u32 line, u32 k_panel, int half) {
    return *reinterpret_cast<const Quad<u32>*>(
        job.panel(halves, batch, line / panel_lines, k_panel) +
        swizzled_offset(position_of_line(line % panel_lines), 4 * half + lane % 4));
  };
  f32 sums[4] = {};
#pragma unroll 4
  for (u32 half = warp; half < 2 * job.k_panels; half += probe_warps) {
    const Quad<u32> upper = load(job.a_halves, row_at(lane / 4), half / 2, half % 2);
    const Quad<u32> lower = load(job.a_halves, row_at(lane / 4 + 8), half / 2, half % 2);
    const Quad<u32> b = load(job.b_halves, column_at(lane / 4), half / 2, half % 2);
    for (int i = 0; i < 4; i += 2) mma(sums, {upper.at[i], lower.at[i], upper.at[i + 1], lower.at[i + 1]}, b.at + i);
  }
  for (int i = 0; i < 4; ++i) of_warp[warp][i][lane] = sums[i];
  __syncthreads();
  f32 sum = 0;
  for (int other = 0; other < probe_warps; ++other) sum += of_warp[other][warp % 4][lane];
  const bool is_finite = isfinite(of_row.squared_norm + of_column.squared_norm);
  const bool is_doubted = is_at_risk && is_finite && !of_row.is_large(sum, of_column.faint, of_column.squared_norm);
  if (__syncthreads_or(is_doubted) && threadIdx.x == 0) atomicAdd(&job.doubts->samples, 1);
}
