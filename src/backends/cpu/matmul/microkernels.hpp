#pragma once

#include <cstdint>

namespace gridstride::cpu {

/// The inner loops of a product, for the widest SIMD that this processor has.
template <class T>
struct MatmulKernels {
  int rows;     ///< MR, of the tile that the microkernel keeps in registers
  int columns;  ///< NR

  /// c = alpha * a @ b + beta * c for one whole tile. `a` and `b` are packed: `rows` or `columns` values a step.
  void (*microkernel)(std::int64_t steps, const T* a, const T* b, T alpha, T beta, T* c, std::int64_t row_stride);

  T (*dot)(std::int64_t count, const T* x, const T* y);

  /// sums[j] += weights[i] * matrix[i][j], over `steps` rows of `count` adjacent values.
  void (*add_rows)(std::int64_t steps, std::int64_t count, const T* weights, const T* matrix, std::int64_t row_stride,
                   T* sums);
};

template <class T>
MatmulKernels<T> matmul_kernels();

template <>
MatmulKernels<float> matmul_kernels();
template <>
MatmulKernels<double> matmul_kernels();

}  // namespace gridstride::cpu
