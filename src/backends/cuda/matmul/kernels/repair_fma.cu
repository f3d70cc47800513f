// The repair in plain fused multiply-adds.

#include "backends/cuda/matmul/kernels/repair.cuh"
#include "backends/cuda/matmul/kernels/tile.cuh"

extern "C" __global__ void __launch_bounds__(tile_threads, RESIDENT)
    matmul_repair(const __grid_constant__ TensorJob job) {
  for (u64 todo = repair_elements(job); todo != 0; todo &= todo - 1) {
    const TilePosition at = own_tile(job, __ffsll(todo) - 1);
    Tile tile(job.g, at);
    __syncthreads();
    tile.multiply(job.a, job.b, 0, job.g.k);
    tile.store(job.c, WholeStrips(job, at));
  }
}
