#pragma once

#include <cstdint>

#include "backends/cpu/matmul/microkernels.hpp"
#include "backends/plans/matmul.hpp"

namespace gridstride::cpu {

/// A plan, with its arrays as pointers.
template <class T>
struct Product {
  const T* a;
  const T* b;
  T* c;
  MatmulGeometry g;
  T alpha;
  T beta;
  bool upper_only;  ///< what lies below the diagonal need not be computed

  Product transposed() const {
    return {b, a, c, {g.batches, g.n, g.m, g.k, g.b, g.a, g.c.transposed()}, alpha, beta, upper_only};
  }

  const T* a_at(std::int64_t batch, std::int64_t row, std::int64_t step) const {
    return a + batch * g.a.batch + row * g.a.line + step * g.a.k;
  }
  const T* b_at(std::int64_t batch, std::int64_t column, std::int64_t step) const {
    return b + batch * g.b.batch + column * g.b.line + step * g.b.k;
  }
  T* c_at(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return c + batch * g.c.batch + row * g.c.row + column * g.c.column;
  }

  /// Block::first_diagonal, for the block with this corner.
  std::int64_t first_diagonal(std::int64_t top, std::int64_t left) const { return upper_only ? top - left : -g.m; }
};

/// Multiply-adds that repay waking a thread.
inline constexpr double least_shared_work = 1 << 21;

/// Packs both operands. For products that are large in M and in N, and whose result has adjacent columns.
template <class T>
void multiply_packed(const Product<T>& product);

/// What a vector of the skinny path holds.
enum class Vectors : std::uint8_t { along_n, along_k };

/// Reads A in place, and B too where its layout allows. It splits K where the result is too small to share out.
template <class T>
void multiply_skinny(const Product<T>& product, Vectors vectors);

/// Copies `lines` x `steps` into micro-panels of `width` lines, one step after another. Missing lines become zeros.
template <class T>
Panels<T> pack(const T* from, OperandStrides strides, std::int64_t lines, std::int64_t steps, std::int64_t width,
               T* into);

/// The lines with their values adjacent: where they lie, or else copied.
template <class T>
Panels<T> along_k(const T* from, OperandStrides strides, std::int64_t lines, std::int64_t steps, T* into);

/// Copies each square result's upper triangle over its lower one.
template <class T>
void mirror(const Product<T>& product);

}  // namespace gridstride::cpu
