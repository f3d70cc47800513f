#pragma once

#include <cstdint>

namespace gridstride::cpu {

/// The rows of a wide B that a block reads at once. The hardware prefetcher follows this many streams.
inline constexpr int interleaved_steps = 8;

/// A row this short has a loop of its own in `multiply_by_dots`.
inline constexpr int most_short_steps = 5;

/// Evenly spaced runs of memory, in bytes.
struct Runs {
  const void* first = nullptr;
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::int64_t stride = 0;
};

/// An operand's lines within a block, where they lie or as packed.
template <class T>
struct Panels {
  const T* first;
  std::int64_t line;
  std::int64_t k;
  std::int64_t panel;  ///< from the first line of one whole tile to that of the next
  Runs upcoming{};     ///< the next block's memory, to be prefetched a little with each tile
};

/// c = alpha * a @ b + beta * c, for as much as one thread keeps in its caches. With beta at zero, c is not read.
template <class T>
struct Block {
  Panels<T> a;
  Panels<T> b;
  T* c;  ///< the elements of each row are adjacent
  std::int64_t c_row;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t steps;
  T alpha;
  T beta;
  /// Element (i, j) is only wanted if j - i is at least this. Tiles with none that is wanted are left as they are.
  std::int64_t first_diagonal;
};

/// The inner loops of a product, for the widest SIMD that this processor has.
template <class T>
struct MatmulKernels {
  int rows;     ///< MR, of the tile that the microkernel keeps in registers
  int columns;  ///< NR, which is two vectors

  /// Both operands are packed, into whole tiles. Every element is summed in the same order.
  void (*packed)(const Block<T>& block);
  /// A may have any strides. B's lines are adjacent, and are read up to the end of a vector.
  void (*strided)(const Block<T>& block);
};

template <class T>
MatmulKernels<T> matmul_kernels();

template <>
MatmulKernels<float> matmul_kernels();
template <>
MatmulKernels<double> matmul_kernels();

/// Computes a block with vectors that run along K, where both operands' values must be adjacent.
void multiply_by_dots(const Block<float>& block);
void multiply_by_dots(const Block<double>& block);

}  // namespace gridstride::cpu
