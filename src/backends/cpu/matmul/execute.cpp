// BLIS's method, with the roles of A and B exchanged. Blocks of A (MC x KC) and B (KC x NC) are packed into the order
// in which the microkernel reads them. A micro-panel of A then stays in the L1 cache while a block of B streams past it
// from L2. A product with few rows reads B once, in place, since packing would cost more than multiplying.

#include "backends/plans/matmul.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/matmul/microkernels.hpp"
#include "core/interrupt.hpp"
#include "core/numbers.hpp"
#include "core/parallel.hpp"
#include "core/trace.hpp"

namespace gridstride::cpu {
namespace {

constexpr std::int64_t block_depth_bytes = 1536;     // KC. Twelve rows of A fill half of a 32 KiB cache.
constexpr std::int64_t block_columns = 256;          // NC. A block of B is then 384 KiB.
constexpr std::int64_t block_rows = 6144;            // MC. Bounds the packed copy of A at 9 MiB.
constexpr std::int64_t least_shared_work = 1 << 20;  // Multiply-adds that repay waking a thread.
constexpr std::int64_t thin_rows = 4;
constexpr std::int64_t thin_columns = 2048;
constexpr int most_tile_elements = 12 * 32;

/// Copies `lines` x `steps` into micro-panels of `width` lines, one step after another. Missing lines become zeros.
template <class T>
void pack(const T* from, OperandStrides strides, std::int64_t lines, std::int64_t steps, std::int64_t width, T* into) {
  const std::int64_t whole = lines / width * width;
  if (whole < lines) std::fill_n(into + whole * steps, width * steps, T{0});
  if (strides.line == 1) {
    for (std::int64_t step = 0; step < steps; ++step) {
      for (std::int64_t first = 0; first < lines; first += width) {
        std::memcpy(into + first * steps + step * width, from + step * strides.k + first,
                    std::min(width, lines - first) * sizeof(T));
      }
    }
    return;
  }
  // Two lines at a time: the reads stay in few streams, and the writes in a panel that fits the cache.
  for (std::int64_t line = 0; line < lines; line += 2) {
    const T* first = from + line * strides.line;
    const T* second = line + 1 < lines ? first + strides.line : first;
    T* target = into + line / width * width * steps + line % width;
#pragma GCC unroll 4
    for (std::int64_t step = 0; step < steps; ++step) {
      target[step * width] = first[step * strides.k];
      target[step * width + 1] = second[step * strides.k];
    }
  }
}

/// One matrix of a plan's batch.
template <class T>
class Product {
 public:
  Product(const MatmulPlan& plan, std::int64_t batch, int threads)
      : g_(plan.geometry),
        a_(g_.k == 0 ? nullptr : plan.a.data<T>() + batch * g_.a.batch),
        b_(g_.k == 0 ? nullptr : plan.b.data<T>() + batch * g_.b.batch),
        c_(plan.c.data<T>() + batch * g_.c.batch),
        alpha_(static_cast<T>(plan.alpha)),
        beta_(static_cast<T>(plan.beta)),
        threads_(threads) {}

  void scale_only() const {
    for (std::int64_t i = 0; i < g_.m; ++i) {
      for (std::int64_t j = 0; j < g_.n; ++j) update(i, j, 0, beta_);
    }
  }

  void thin() const {
    std::vector<T> rows(g_.m * g_.k);
    for (std::int64_t i = 0; i < g_.m; ++i) {
      for (std::int64_t step = 0; step < g_.k; ++step) rows[i * g_.k + step] = a_[i * g_.a.line + step * g_.a.k];
    }
    const std::int64_t columns = std::min(thin_columns, round_up(ceil_div(g_.n, threads_), 16));
    each(ceil_div(g_.n, columns), [&](std::int64_t task, int) {
      const std::int64_t first = task * columns;
      const std::int64_t count = std::min(columns, g_.n - first);
      g_.b.k == 1 ? by_dots(rows.data(), first, count) : by_rows(rows.data(), first, count);
    });
  }

  void packed() const {
    const std::int64_t depth = ceil_div(g_.k, ceil_div(g_.k, block_depth_bytes / std::int64_t{sizeof(T)}));
    const std::int64_t columns = std::min(block_columns, round_up(g_.n, kernels_.columns));
    const std::int64_t column_blocks = ceil_div(g_.n, columns);
    const Array a_block = Array::empty({round_up(std::min(g_.m, block_rows), kernels_.rows), depth}, dtype_of<T>());
    const Array b_blocks = Array::empty({threads_, columns * depth}, dtype_of<T>());

    for (std::int64_t top = 0; top < g_.m; top += block_rows) {
      const std::int64_t rows = std::min(block_rows, g_.m - top);
      // Rows are shared out too when there are too few blocks of columns to keep every thread busy.
      const std::int64_t parts = threads_ == 1 ? 1 : ceil_div(4 * threads_, column_blocks);
      const std::int64_t share = round_up(std::max<std::int64_t>(ceil_div(rows, parts), 96), kernels_.rows);
      for (std::int64_t start = 0; start < g_.k; start += depth) {
        const std::int64_t steps = std::min(depth, g_.k - start);
        const std::int64_t band = 8 * kernels_.rows;
        each(ceil_div(rows, band), [&](std::int64_t task, int) {
          pack(a_ + (top + task * band) * g_.a.line + start * g_.a.k, g_.a, std::min(band, rows - task * band), steps,
               kernels_.rows, a_block.data<T>() + task * band * steps);
        });
        each(ceil_div(rows, share) * column_blocks, [&](std::int64_t task, int worker) {
          const std::int64_t row = task / column_blocks * share;
          const std::int64_t left = task % column_blocks * columns;
          const Block block{top + row, std::min(share, rows - row), left, std::min(columns, g_.n - left),
                            steps,     start == 0 ? beta_ : 1};
          T* b_block = b_blocks.data<T>() + worker * columns * depth;
          pack(b_ + left * g_.b.line + start * g_.b.k, g_.b, block.columns, steps, kernels_.columns, b_block);
          multiply_block(block, a_block.data<T>() + row * steps, b_block);
        });
      }
    }
  }

 private:
  struct Block {
    std::int64_t top, rows, left, columns, steps;
    T beta;
  };

  void each(std::int64_t tasks, const std::function<void(std::int64_t, int)>& body) const {
    if (threads_ > 1) return parallel_for(tasks, body);
    for (std::int64_t task = 0; task < tasks; ++task) {
      if (task > 0) check_interrupt();
      body(task, 0);
    }
  }

  void update(std::int64_t i, std::int64_t j, T sum, T beta) const {
    T& element = c_[i * g_.c.row + j * g_.c.column];
    element = beta == 0 ? alpha_ * sum : alpha_ * sum + beta * element;
  }

  void by_dots(const T* rows, std::int64_t first, std::int64_t count) const {
    for (std::int64_t j = first; j < first + count; ++j) {
      for (std::int64_t i = 0; i < g_.m; ++i)
        update(i, j, kernels_.dot(g_.k, rows + i * g_.k, b_ + j * g_.b.line), beta_);
    }
  }

  void by_rows(const T* rows, std::int64_t first, std::int64_t count) const {
    constexpr std::int64_t depth = 32;  // Rows of B that stay in cache for the next row of A.
    std::vector<T> sums(g_.m * count);
    for (std::int64_t start = 0; start < g_.k; start += depth) {
      for (std::int64_t i = 0; i < g_.m; ++i) {
        kernels_.add_rows(std::min(depth, g_.k - start), count, rows + i * g_.k + start, b_ + start * g_.b.k + first,
                          g_.b.k, &sums[i * count]);
      }
    }
    for (std::int64_t i = 0; i < g_.m; ++i) {
      for (std::int64_t j = 0; j < count; ++j) update(i, first + j, sums[i * count + j], beta_);
    }
  }

  void multiply_block(const Block& block, const T* a_block, const T* b_block) const {
    for (std::int64_t i = 0; i < block.rows; i += kernels_.rows) {
      for (std::int64_t j = 0; j < block.columns; j += kernels_.columns) {
        const T* a_panel = a_block + i * block.steps;
        const T* b_panel = b_block + j * block.steps;
        const Block tile{block.top + i,  std::min<std::int64_t>(kernels_.rows, block.rows - i),
                         block.left + j, std::min<std::int64_t>(kernels_.columns, block.columns - j),
                         block.steps,    block.beta};
        if (tile.rows == kernels_.rows && tile.columns == kernels_.columns && g_.c.column == 1) {
          kernels_.microkernel(tile.steps, a_panel, b_panel, alpha_, tile.beta, c_ + tile.top * g_.c.row + tile.left,
                               g_.c.row);
        } else {
          multiply_edge(tile, a_panel, b_panel);
        }
      }
    }
  }

  void multiply_edge(const Block& tile, const T* a_panel, const T* b_panel) const {
    std::array<T, most_tile_elements> sums;
    kernels_.microkernel(tile.steps, a_panel, b_panel, 1, 0, sums.data(), kernels_.columns);
    for (std::int64_t i = 0; i < tile.rows; ++i) {
      for (std::int64_t j = 0; j < tile.columns; ++j)
        update(tile.top + i, tile.left + j, sums[i * kernels_.columns + j], tile.beta);
    }
  }

  const MatmulKernels<T> kernels_ = matmul_kernels<T>();
  const MatmulGeometry& g_;
  const T* a_;
  const T* b_;
  T* c_;
  T alpha_;
  T beta_;
  int threads_;
};

bool is_thin(const MatmulGeometry& g) { return g.m <= thin_rows && (g.b.k == 1 || g.b.line == 1); }

template <class T>
void multiply(const MatmulPlan& plan) {
  const MatmulGeometry& g = plan.geometry;
  const double work = static_cast<double>(g.m * g.n) * static_cast<double>(std::max<std::int64_t>(g.k, 1));
  const bool shares_each = work >= least_shared_work && g.batches < 4 * std::int64_t{thread_count()};
  const int threads = shares_each ? thread_count() : 1;
  const auto grain = shares_each ? g.batches : static_cast<std::int64_t>(least_shared_work / (work + 256)) + 1;
  parallel_ranges(g.batches, grain, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t batch = begin; batch < end; ++batch) {
      const Product<T> product(plan, batch, threads);
      if (g.k == 0) {
        product.scale_only();
      } else {
        is_thin(g) ? product.thin() : product.packed();
      }
    }
  });
  TraceWriter::path(is_thin(g) ? "thin, SIMD" : "packed, SIMD");
}

}  // namespace

void execute(const MatmulPlan& plan, const Queue& queue) {
  if (plan.geometry.n < plan.geometry.m && plan.geometry.n <= thin_rows) return execute(plan.transposed(), queue);
  plan.c.dtype() == DType::f32 ? multiply<float>(plan) : multiply<double>(plan);
}

}  // namespace gridstride::cpu
