// A block of 32 x 8 threads takes 256 rows of 8 columns.

#include "backends/cuda/matmul/kernels/matrix_add.h"

constexpr int block_rows = 256;

extern "C" __global__ void __launch_bounds__(256, 4) matrix_add(const MatrixAdd add) {
  const unsigned row_blocks = (add.m + block_rows - 1) / block_rows;
  const long long top = (blockIdx.x % row_blocks) * static_cast<long long>(block_rows);
  const long long column = (blockIdx.x / row_blocks) * 8LL + threadIdx.y;
  if (column >= add.n) return;
  for (long long batch = blockIdx.y; batch < add.batches; batch += gridDim.y) {
    const ColumnAdd part = column_of(add, column, batch);
    if (top >= part.end_row || top + block_rows <= part.first_row) return;
    if (add.is_complex) {
      add_rows<true, 4, 32>(part, top + threadIdx.x);
      add_rows<true, 4, 32>(part, top + block_rows / 2 + threadIdx.x);
    } else {
      add_rows<false, 8, 32>(part, top + threadIdx.x);
    }
  }
}
