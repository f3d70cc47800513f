// c = a b on tensor cores, for square matrices whose side is a multiple of 64. A block is one warp, and it computes
// 16 x 16 elements of c.
#include <cuda_pipeline.h>
#include <mma.h>

#define PAD 8
#define WAIT 1

using namespace nvcuda;
using FragmentA = wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major>;
using FragmentB = wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major>;
using Sums = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;

__global__ void direct(const half* a, const half* b, float* c, int n) {
  const int row = 16 * blockIdx.y, column = 16 * blockIdx.x;
  FragmentA left;
  FragmentB right;
  Sums sums;
  wmma::fill_fragment(sums, 0);
  for (int k = 0; k < n; k += 16) {
    wmma::load_matrix_sync(left, a + row * n + k, n);
    wmma::load_matrix_sync(right, b + k * n + column, n);
    wmma::mma_sync(sums, left, right, sums);
  }
  wmma::store_matrix_sync(c + row * n + column, sums, n, wmma::mem_row_major);
}

// The rows of a come through shared memory, 64 columns at a time, by asynchronous copies of 16 bytes.
__global__ void staged(const half* a, const half* b, float* c, int n) {
  __shared__ __align__(32) half tile[16][64 + PAD];
  const int row = 16 * blockIdx.y, column = 16 * blockIdx.x;
  FragmentA left;
  FragmentB right;
  Sums sums;
  wmma::fill_fragment(sums, 0);
  for (int k = 0; k < n; k += 64) {
    for (int i = threadIdx.x; i < 16 * 8; i += 32)
      __pipeline_memcpy_async(&tile[i / 8][i % 8 * 8], a + (row + i / 8) * n + k + i % 8 * 8, 16);
    __pipeline_commit();
    if (WAIT) __pipeline_wait_prior(0);
    __syncthreads();
    for (int step = 0; step < 64; step += 16) {
      wmma::load_matrix_sync(left, &tile[0][step], 64 + PAD);
      wmma::load_matrix_sync(right, b + (k + step) * n + column, n);
      wmma::mma_sync(sums, left, right, sums);
    }
    __syncthreads();
  }
  wmma::store_matrix_sync(c + row * n + column, sums, n, wmma::mem_row_major);
}
