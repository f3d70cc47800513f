// A product in plain fused multiply-adds: one tile for each block. blockIdx.y is the split-K index.

#include "backends/cuda/matmul/kernels/tile.cuh"

extern "C" __global__ void __launch_bounds__(tile_threads, RESIDENT)
    matmul_tiled(const Real* __restrict__ a, const Real* __restrict__ b, Real* c, const __grid_constant__ Geometry g,
                 i64 k_per_split, Real alpha, Real beta, const Real* addend, OutputStrides addend_strides) {
  launch_dependents();
  const i64 k_begin = blockIdx.y * k_per_split;
  Tile tile(g, tile_position(blockIdx.x, ceil_div(g.m, TILE_M), ceil_div(g.n, TILE_N), 16));
  tile.multiply(a, b, k_begin, min(g.k, k_begin + k_per_split));
  const Output<Real> out{c, g.c, alpha, beta, addend, addend_strides};
  tile.store(out.from(blockIdx.y * g.batches, 0, 0), [](int, int) { return true; });
}
