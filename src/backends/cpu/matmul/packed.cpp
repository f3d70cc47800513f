// BLIS's method, with the roles of A and B exchanged. Blocks of A (MC x KC) and B (KC x NC) are packed into the order
// in which the microkernel reads them. A micro-panel of A then stays in the L1 cache while a block of B streams past it
// from L2.

#include <algorithm>

#include "backends/cpu/matmul/product.hpp"
#include "core/interrupt.hpp"
#include "core/numbers.hpp"
#include "core/parallel.hpp"

namespace gridstride::cpu {
namespace {

constexpr std::int64_t block_depth_bytes = 1536;  // KC. Twelve rows of A fill half of a 32 KiB cache.
constexpr std::int64_t block_columns = 256;       // NC. A block of B is then 384 KiB.
constexpr std::int64_t block_rows = 6144;         // MC. Bounds the packed copy of A at 9 MiB.

template <class T>
void multiply_matrix(const Product<T>& p, std::int64_t batch, int threads) {
  const MatmulKernels<T> kernels = matmul_kernels<T>();
  const MatmulGeometry& g = p.g;
  const std::int64_t depth = ceil_div(g.k, ceil_div(g.k, block_depth_bytes / std::int64_t{sizeof(T)}));
  const std::int64_t columns = round_up(ceil_div(g.n, ceil_div(g.n, block_columns)), kernels.columns);
  const std::int64_t column_blocks = ceil_div(g.n, columns);
  const Array a_block = Array::empty({round_up(std::min(g.m, block_rows), kernels.rows), depth}, dtype_of<T>());
  const Array b_blocks = Array::empty({threads, columns * depth}, dtype_of<T>());
  const auto each = [&](std::int64_t tasks, const std::function<void(std::int64_t, int)>& body) {
    if (threads > 1) return parallel_for(tasks, body);
    for (std::int64_t task = 0; task < tasks; ++task) {
      if (task > 0) check_interrupt();
      body(task, 0);
    }
  };

  for (std::int64_t top = 0; top < g.m; top += block_rows) {
    const std::int64_t rows = std::min(block_rows, g.m - top);
    // Rows are shared out too when there are too few blocks of columns to keep every thread busy.
    const std::int64_t parts = threads == 1 ? 1 : ceil_div(4 * threads, column_blocks);
    const std::int64_t share = round_up(std::max<std::int64_t>(ceil_div(rows, parts), 96), kernels.rows);
    for (std::int64_t start = 0; start < g.k; start += depth) {
      const std::int64_t steps = std::min(depth, g.k - start);
      const std::int64_t band = 16 * kernels.rows;
      each(ceil_div(rows, band), [&](std::int64_t task, int) {
        pack(p.a_at(batch, top + task * band, start), g.a, std::min(band, rows - task * band), steps, kernels.rows,
             a_block.data<T>() + task * band * steps);
      });
      each(ceil_div(rows, share) * column_blocks, [&](std::int64_t task, int worker) {
        const std::int64_t row = task / column_blocks * share;
        // From the right, where a triangle's longest tasks are.
        const std::int64_t left = (column_blocks - 1 - task % column_blocks) * columns;
        const std::int64_t width = std::min(columns, g.n - left);
        const std::int64_t first_diagonal = p.first_diagonal(top + row, left);
        if (first_diagonal >= width) return;
        kernels.packed({.a = {a_block.data<T>() + row * steps, 1, kernels.rows, kernels.rows * steps},
                        .b = pack(p.b_at(batch, left, start), g.b, width, steps, kernels.columns,
                                  b_blocks.data<T>() + worker * columns * depth),
                        .c = p.c_at(batch, top + row, left),
                        .c_row = g.c.row,
                        .rows = std::min(share, rows - row),
                        .columns = width,
                        .steps = steps,
                        .alpha = p.alpha,
                        .beta = start == 0 ? p.beta : 1,
                        .first_diagonal = first_diagonal});
      });
    }
  }
}

}  // namespace

template <class T>
void multiply_packed(const Product<T>& product) {
  const MatmulGeometry& g = product.g;
  const double work = static_cast<double>(g.m * g.n) * static_cast<double>(g.k);
  const bool shares_each = work >= least_shared_work && g.batches < 4 * std::int64_t{thread_count()};
  const int threads = shares_each ? thread_count() : 1;
  const auto grain = shares_each ? g.batches : static_cast<std::int64_t>(least_shared_work / work) + 1;
  parallel_ranges(g.batches, grain, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t batch = begin; batch < end; ++batch) multiply_matrix(product, batch, threads);
  });
}

template void multiply_packed(const Product<float>&);
template void multiply_packed(const Product<double>&);

}  // namespace gridstride::cpu
