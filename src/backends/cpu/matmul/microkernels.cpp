#include "backends/cpu/matmul/microkernels.hpp"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/matmul/microkernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridstride::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Two vectors a row, in as many rows as leave a few of the 16 or 32 registers for the operands.
constexpr int tile_rows = HWY_TARGET <= HWY_AVX3 ? 12 : 6;

template <class T>
void microkernel(std::int64_t steps, const T* HWY_RESTRICT a, const T* HWY_RESTRICT b, T alpha, T beta, T* c,
                 std::int64_t row_stride) {
  const hn::ScalableTag<T> d;
  const std::int64_t lanes = hn::Lanes(d);
  hn::Vec<decltype(d)> left[tile_rows];
  hn::Vec<decltype(d)> right[tile_rows];
#pragma GCC unroll 16
  for (int row = 0; row < tile_rows; ++row) {
    left[row] = right[row] = hn::Zero(d);
    __builtin_prefetch(c + row * row_stride, 1, 2);
    __builtin_prefetch(c + row * row_stride + lanes, 1, 2);
    __builtin_prefetch(c + row * row_stride + 2 * lanes - 1, 1, 2);
  }
#pragma GCC unroll 2
  for (std::int64_t step = 0; step < steps; ++step, a += tile_rows, b += 2 * lanes) {
    // B streams from L2, and the hardware prefetcher alone fetches it too late.
    __builtin_prefetch(b + 16 * lanes);
    if (lanes * sizeof(T) == 64) __builtin_prefetch(b + 17 * lanes);
    const auto b_left = hn::Load(d, b);
    const auto b_right = hn::Load(d, b + lanes);
#pragma GCC unroll 16
    for (int row = 0; row < tile_rows; ++row) {
      const auto weight = hn::Set(d, a[row]);
      left[row] = hn::MulAdd(weight, b_left, left[row]);
      right[row] = hn::MulAdd(weight, b_right, right[row]);
    }
  }
#pragma GCC unroll 16
  for (int row = 0; row < tile_rows; ++row) {
    T* into = c + row * row_stride;
    const auto old_left = beta == 0 ? hn::Zero(d) : hn::Mul(hn::Set(d, beta), hn::LoadU(d, into));
    const auto old_right = beta == 0 ? hn::Zero(d) : hn::Mul(hn::Set(d, beta), hn::LoadU(d, into + lanes));
    hn::StoreU(hn::MulAdd(hn::Set(d, alpha), left[row], old_left), d, into);
    hn::StoreU(hn::MulAdd(hn::Set(d, alpha), right[row], old_right), d, into + lanes);
  }
}

template <class T>
T dot(std::int64_t count, const T* x, const T* y) {
  const hn::ScalableTag<T> d;
  const std::int64_t lanes = hn::Lanes(d);
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  std::int64_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    even = hn::MulAdd(hn::LoadU(d, x + i), hn::LoadU(d, y + i), even);
    odd = hn::MulAdd(hn::LoadU(d, x + i + lanes), hn::LoadU(d, y + i + lanes), odd);
  }
  T sum = hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd)));
  for (; i < count; ++i) sum += x[i] * y[i];
  return sum;
}

template <class T, int Rows>
void add_few_rows(std::int64_t count, const T* weights, const T* matrix, std::int64_t row_stride,
                  T* HWY_RESTRICT sums) {
  const hn::ScalableTag<T> d;
  const std::int64_t lanes = hn::Lanes(d);
  std::int64_t j = 0;
  for (; j + lanes <= count; j += lanes) {
    auto sum = hn::LoadU(d, sums + j);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i)
      sum = hn::MulAdd(hn::Set(d, weights[i]), hn::LoadU(d, matrix + i * row_stride + j), sum);
    hn::StoreU(sum, d, sums + j);
  }
  for (; j < count; ++j) {
    for (int i = 0; i < Rows; ++i) sums[j] += weights[i] * matrix[i * row_stride + j];
  }
}

template <class T>
void add_rows(std::int64_t steps, std::int64_t count, const T* weights, const T* matrix, std::int64_t row_stride,
              T* sums) {
  constexpr int together = 8;  // More streams at once draw more of the memory's bandwidth.
  std::int64_t i = 0;
  for (; i + together <= steps; i += together)
    add_few_rows<T, together>(count, weights + i, matrix + i * row_stride, row_stride, sums);
  for (; i < steps; ++i) add_few_rows<T, 1>(count, weights + i, matrix + i * row_stride, row_stride, sums);
}

template <class T>
MatmulKernels<T> kernels() {
  return {tile_rows, 2 * static_cast<int>(hn::Lanes(hn::ScalableTag<T>())), microkernel<T>, dot<T>, add_rows<T>};
}

[[maybe_unused]] MatmulKernels<float> f32_kernels() { return kernels<float>(); }
[[maybe_unused]] MatmulKernels<double> f64_kernels() { return kernels<double>(); }

}  // namespace
}  // namespace gridstride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridstride::cpu {

HWY_EXPORT(f32_kernels);
HWY_EXPORT(f64_kernels);

template <>
MatmulKernels<float> matmul_kernels() {
  return HWY_DYNAMIC_DISPATCH(f32_kernels)();
}

template <>
MatmulKernels<double> matmul_kernels() {
  return HWY_DYNAMIC_DISPATCH(f64_kernels)();
}

}  // namespace gridstride::cpu
#endif
