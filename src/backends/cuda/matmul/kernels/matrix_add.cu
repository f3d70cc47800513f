// A block of 32 x 8 threads takes 256 rows of 8 columns. Each thread reads all its elements before it writes one, since
// the compiler cannot tell that d overlaps nothing but the same element of c.

#include "backends/cuda/matmul/kernels/matrix_add.h"

constexpr int rows_per_thread = 8;

extern "C" __global__ void __launch_bounds__(256) matrix_add(const MatrixAdd add) {
  const Element alpha = value_of(add, add.alpha);
  const Element beta = value_of(add, add.beta);
  const unsigned row_blocks = (add.m + 32 * rows_per_thread - 1) / (32 * rows_per_thread);
  const long long first_row = (blockIdx.x % row_blocks) * (32LL * rows_per_thread) + threadIdx.x;
  const long long column = (blockIdx.x / row_blocks) * 8LL + threadIdx.y;
  for (long long batch = blockIdx.y; batch < add.batches; batch += gridDim.y) {
    Element sums[rows_per_thread];
#pragma unroll
    for (int i = 0; i < rows_per_thread; ++i) {
      const Position at{first_row + 32 * i, column, batch};
      if (is_written(add, at)) sums[i] = sum_at(add, alpha, beta, at);
    }
#pragma unroll
    for (int i = 0; i < rows_per_thread; ++i) {
      const Position at{first_row + 32 * i, column, batch};
      if (is_written(add, at)) store(add, at, sums[i]);
    }
  }
}
