// A product that is short along some axis uses each value too few times to repay packing it. So this path reads its
// operands where they lie, in tasks that share nothing: each is a block of the result and a range of K.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "backends/cpu/matmul/tasks.hpp"
#include "core/interrupt.hpp"
#include "core/numbers.hpp"
#include "core/parallel.hpp"

namespace gridstride::cpu {
namespace {

/// In groups of a known size, which the compiler turns into SIMD.
template <class T>
void add_to(T* __restrict total, const T* __restrict part, std::int64_t count) {
  constexpr std::int64_t group = 16;
  std::int64_t done = 0;
  for (; done + group <= count; done += group) {
    for (std::int64_t j = 0; j < group; ++j) total[done + j] += part[done + j];
  }
  for (; done < count; ++done) total[done] += part[done];
}

template <class T>
class Skinny {
 public:
  Skinny(const Product<T>& product, Vectors vectors)
      : p_(product),
        g_(p_.g),
        by_dots_(vectors == Vectors::along_k),
        task_(skinny_tasks(g_, sizeof(T), vectors, {kernels_.rows, kernels_.columns})) {}

  void run() {
    const std::int64_t tasks = g_.batches * splits_ * row_blocks_ * column_blocks_;
    if (splits_ > 1) partial_sums_ = Array::empty({g_.batches, splits_, g_.m, g_.n}, dtype_of<T>());
    std::vector<std::optional<Array>> scratch(tasks <= task_.grain ? 1 : thread_count());
    parallel_ranges(tasks, task_.grain, [&](std::int64_t begin, std::int64_t end, int worker) {
      if (!scratch[worker]) scratch[worker] = Array::empty({a_room_ + b_room_ + c_room_}, dtype_of<T>());
      T* const room = scratch[worker]->template data<T>();
      for (std::int64_t task = begin; task < end; ++task) run_task(task, room);
    });
    if (splits_ > 1) add_partial_sums();
  }

 private:
  /// Where a block starts, and which steps of K it takes.
  struct Place {
    const T* a;
    const T* b;
    std::int64_t start;
    std::int64_t spacing;
    std::int64_t next_steps;  ///< in the task's next block
  };

  Panels<T> b_in_vectors(const Block<T>& block, const Place& place, T* room) const {
    const std::int64_t lanes = kernels_.columns / 2;
    // A last vector that runs past a row's end reads on into later rows, if there are any. Its excess is not stored.
    const std::int64_t excess = -block.columns & (lanes - 1);
    const std::int64_t later_rows = g_.k - 1 - place.start - (block.steps - 1) * place.spacing;
    const OperandStrides strides{0, g_.b.line, g_.b.k * place.spacing};
    if (!task_.packs_b && (excess == 0 || later_rows * g_.b.k >= excess))
      return {place.b, 1, strides.k, kernels_.columns};
    return pack(place.b, strides, block.columns, block.steps, block.columns <= lanes ? lanes : kernels_.columns, room);
  }

  /// The memory of the block after the one that starts at `first`, for an operand whose lines are adjacent.
  Runs runs_of(const T* first, OperandStrides strides, std::int64_t lines, std::int64_t steps) const {
    if (steps == 0) return {};
    constexpr std::int64_t size = sizeof(T);
    const T* const next = first + task_.depth * strides.k;
    return strides.k == lines ? Runs{next, 1, steps * lines * size} : Runs{next, steps, lines * size, strides.k * size};
  }

  void multiply_block(Block<T>& block, const Place& place, T* room) const {
    if (by_dots_) {
      block.a = along_k(place.a, g_.a, block.rows, block.steps, room);
      block.b = along_k(place.b, g_.b, block.columns, block.steps, room + a_room_);
      return multiply_by_dots(block);
    }
    block.a = {place.a, g_.a.line, g_.a.k * place.spacing, 0};
    block.b = b_in_vectors(block, place, room);
    if (task_.prefetches_a) block.a.upcoming = runs_of(place.a, g_.a, block.rows, place.next_steps);
    if (task_.prefetches_b) block.b.upcoming = runs_of(place.b, g_.b, block.columns, place.next_steps);
    kernels_.strided(block);
  }

  void run_task(std::int64_t task, T* room) const {
    const auto take = [&task](std::int64_t count) {
      return count == 1 ? 0 : std::exchange(task, task / count) % count;
    };
    const std::int64_t left = take(column_blocks_) * task_.columns;
    const std::int64_t top = take(row_blocks_) * task_.rows;
    const std::int64_t split = take(splits_);
    const std::int64_t batch = task;
    Block<T> block{.c = p_.c_at(batch, top, left),
                   .c_row = g_.c.row,
                   .rows = std::min(task_.rows, g_.m - top),
                   .columns = std::min(task_.columns, g_.n - left),
                   .alpha = p_.alpha,
                   .beta = p_.beta,
                   .first_diagonal = p_.first_diagonal(top, left)};
    if (block.first_diagonal >= block.columns) return;
    if (splits_ > 1 || c_room_ > 0) {
      block.c = splits_ > 1 ? partial_sums(batch, split, top) + left : room + a_room_ + b_room_;
      block.c_row = splits_ > 1 ? g_.n : block.columns;
      block.alpha = 1;
      block.beta = 0;
    }

    const std::int64_t end = std::min(g_.k, (split + 1) * task_.steps);
    std::int64_t blocks = 0;
    const auto take_steps = [&](std::int64_t start, std::int64_t steps, std::int64_t spacing) {
      if (++blocks % 64 == 0) check_interrupt();
      const std::int64_t next_steps = std::min(task_.depth, end - start - steps);
      block.steps = steps;
      multiply_block(block, {p_.a_at(batch, top, start), p_.b_at(batch, left, start), start, spacing, next_steps},
                     room);
      block.beta = 1;
    };
    const std::int64_t begin = split * task_.steps;
    const std::int64_t spacing = task_.interleaves ? (end - begin) / task_.depth : 0;
    for (std::int64_t start = begin; start < begin + spacing; ++start) take_steps(start, task_.depth, spacing);
    for (std::int64_t start = begin + spacing * task_.depth; start < end; start += task_.depth) {
      take_steps(start, std::min(task_.depth, end - start), 1);
    }
    for (std::int64_t i = 0; c_room_ > 0 && i < block.rows; ++i) {
      store_row(block.c + i * block.c_row, batch, top + i, left, block.columns);
    }
  }

  T* partial_sums(std::int64_t batch, std::int64_t split, std::int64_t row) const {
    return partial_sums_->template data<T>() + ((batch * splits_ + split) * g_.m + row) * g_.n;
  }

  void store_row(const T* sums, std::int64_t batch, std::int64_t row, std::int64_t left, std::int64_t columns) const {
    const Product<T> p = p_;  // A store to c could alias the member, which would be read again.
    T* const into = p.c_at(batch, row, left);
    for (std::int64_t j = std::max<std::int64_t>(p.first_diagonal(row, left), 0); j < columns; ++j) {
      T& element = into[j * p.g.c.column];
      element = p.beta == 0 ? p.alpha * sums[j] : p.alpha * sums[j] + p.beta * element;
    }
  }

  /// In a fixed order, so that the same call always gives the same bits.
  void add_partial_sums() const {
    const std::int64_t grain = ceil_div(1 << 18, splits_ * g_.n);
    parallel_ranges(g_.batches * g_.m, grain, [&](std::int64_t begin, std::int64_t end, int) {
      for (std::int64_t line = begin; line < end; ++line) {
        const std::int64_t batch = line / g_.m;
        const std::int64_t row = line % g_.m;
        T* const total = partial_sums(batch, 0, row);
        const std::int64_t first = p_.upper_only ? row : 0;
        for (std::int64_t split = 1; split < splits_; ++split) {
          add_to(total + first, partial_sums(batch, split, row) + first, g_.n - first);
        }
        store_row(total, batch, row, 0, g_.n);
      }
    });
  }

  const MatmulKernels<T> kernels_ = matmul_kernels<T>();
  const Product<T>& p_;
  const MatmulGeometry& g_;
  bool by_dots_;
  const SkinnyTasks task_;
  const std::int64_t row_blocks_ = ceil_div(g_.m, task_.rows);
  const std::int64_t column_blocks_ = ceil_div(g_.n, task_.columns);
  const std::int64_t splits_ = ceil_div(g_.k, task_.steps);
  // A thread's scratch memory, in elements.
  const std::int64_t a_room_ = by_dots_ && g_.a.k != 1 ? round_up(task_.rows * task_.depth, 16) : 0;
  const std::int64_t b_room_ =
      by_dots_ && !task_.packs_b ? 0 : round_up(task_.columns, by_dots_ ? 1 : kernels_.columns) * task_.depth;
  const std::int64_t c_room_ = splits_ == 1 && g_.c.column != 1 ? task_.rows * task_.columns : 0;
  std::optional<Array> partial_sums_;
};

}  // namespace

template <class T>
void multiply_skinny(const Product<T>& product, Vectors vectors) {
  Skinny<T>(product, vectors).run();
}

template void multiply_skinny(const Product<float>&, Vectors);
template void multiply_skinny(const Product<double>&, Vectors);

}  // namespace gridstride::cpu
