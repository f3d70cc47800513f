// Each element of a small tile has a vector of sums, which runs along K and is added up at the end. So no lane is idle
// however few the rows and columns are, and operands that lie along K need no packing.

#include <algorithm>

#include "backends/cpu/matmul/microkernels.hpp"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/matmul/dots.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#define UNROLLED _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace gridstride::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// The tile's columns are `spacing` apart.
template <class T, int Rows, int Columns>
HWY_INLINE void dot_tile(const Block<T>& block, std::int64_t top, std::int64_t left, std::int64_t spacing) {
  const hn::ScalableTag<T> d;
  constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(d));
  constexpr int size = Rows * Columns;
  // A small tile takes vectors in turn into several sets of sums, so that no multiply-add waits for the one before it.
  constexpr int sets = size > 4 ? 1 : size > 1 ? 2 : 4;
  const T* const a = block.a.first + top * block.a.line;
  const T* const b = block.b.first + left * block.b.line;
  const std::int64_t b_line = spacing * block.b.line;
  hn::Vec<decltype(d)> sums[sets][size];
  UNROLLED for (int at = 0; at < sets * size; ++at) sums[at % sets][at / sets] = hn::Zero(d);

  const auto add_products = [&](int set, std::int64_t step, const auto& load) HWY_ATTR {
    hn::Vec<decltype(d)> rows[Rows];
    UNROLLED for (int i = 0; i < Rows; ++i) rows[i] = load(a + i * block.a.line + step);
    UNROLLED for (int j = 0; j < Columns; ++j) {
      const auto column = load(b + j * b_line + step);
      UNROLLED for (int i = 0; i < Rows; ++i) {
        sums[set][i * Columns + j] = hn::MulAdd(rows[i], column, sums[set][i * Columns + j]);
      }
    }
  };
  const auto whole = [d](const T* from) HWY_ATTR { return hn::LoadU(d, from); };
  std::int64_t step = 0;
  if constexpr (size == 1) {
    // Two halves at once make four streams, which draw more from memory than two do.
    const std::int64_t half = block.steps / (sets * lanes) * 2 * lanes;
    for (; step < half; step += 2 * lanes) {
      UNROLLED for (int set = 0; set < sets; ++set) add_products(set, step + set % 2 * lanes + set / 2 * half, whole);
    }
    step += half;
  }
  for (; step + sets * lanes <= block.steps; step += sets * lanes) {
    UNROLLED for (int set = 0; set < sets; ++set) add_products(set, step + set * lanes, whole);
  }
  for (; sets > 1 && step + lanes <= block.steps; step += lanes) add_products(0, step, whole);
  if (step < block.steps && step > 0) {
    // The last vector overlaps the one before it, whose values become zeros in both operands.
    const auto repeated = hn::FirstN(d, step + lanes - block.steps);
    add_products(0, block.steps - lanes,
                 [d, repeated](const T* from) HWY_ATTR { return hn::IfThenZeroElse(repeated, hn::LoadU(d, from)); });
    step = block.steps;
  }

  T totals[size];
  UNROLLED for (int at = 0; at < size; ++at) {
    UNROLLED for (int set = 1; set < sets; ++set) sums[0][at] = hn::Add(sums[0][at], sums[set][at]);
    totals[at] = hn::GetLane(hn::SumOfLanes(d, sums[0][at]));
  }
  for (; step < block.steps; ++step) {
    UNROLLED for (int at = 0; at < size; ++at) {
      totals[at] += a[at / Columns * block.a.line + step] * b[at % Columns * b_line + step];
    }
  }
  UNROLLED for (int at = 0; at < size; ++at) {
    T& element = block.c[(top + at / Columns) * block.c_row + left + at % Columns * spacing];
    element = block.beta == 0 ? block.alpha * totals[at] : block.alpha * totals[at] + block.beta * element;
  }
}

/// Columns `left` to `end`, `Columns` at a time. Each group stays in the cache while all the rows pass it.
template <class T, int Columns>
HWY_NOINLINE void dot_columns(const Block<T>& given, std::int64_t left, std::int64_t end) {
  const Block<T> block = given;  // A store to c could alias the caller's, which would be read again.
  // Short columns are taken far apart, so that each is a stream that runs on into the next group. But a triangle needs
  // neighbours, to leave tiles out.
  const bool takes_neighbours = block.steps * sizeof(T) > 8192 || block.first_diagonal > 1 - block.rows;
  const std::int64_t groups = (end - left) / Columns;
  const std::int64_t spacing = takes_neighbours ? 1 : groups;
  for (std::int64_t group = 0; group < groups; ++group) {
    const std::int64_t j = left + group * (takes_neighbours ? Columns : 1);
    const std::int64_t rows = std::min(block.rows, j + Columns - block.first_diagonal);
    std::int64_t i = 0;
    // Four rows go as two pairs, since one row alone has too few products for each load.
    for (; i + 3 <= rows && i + 4 != rows; i += 3) dot_tile<T, 3, Columns>(block, i, j, spacing);
    for (; i + 2 <= rows; i += 2) dot_tile<T, 2, Columns>(block, i, j, spacing);
    if (i < rows) dot_tile<T, 1, Columns>(block, i, j, spacing);
  }
}

/// One row by columns too short for a vector, as in projecting points onto a direction.
template <class T, int Steps>
void short_dots(const Block<T>& given) {
  const Block<T> block = given;
  T row[Steps];
  std::copy_n(block.a.first, Steps, row);
#pragma GCC unroll 4
  for (std::int64_t j = 0; j < block.columns; ++j) {
    const T* const column = block.b.first + j * block.b.line;
    T sum = row[0] * column[0];
    UNROLLED for (int step = 1; step < Steps; ++step) sum += row[step] * column[step];
    block.c[j] = block.alpha * sum;
  }
}

template <class T>
void dot_block(const Block<T>& block) {
  constexpr void (*by_steps[most_short_steps])(const Block<T>&) = {short_dots<T, 1>, short_dots<T, 2>, short_dots<T, 3>,
                                                                   short_dots<T, 4>, short_dots<T, 5>};
  if (block.rows == 1 && block.beta == 0 && block.steps <= most_short_steps) return by_steps[block.steps - 1](block);
  const std::int64_t in_fours = block.columns / 4 * 4;
  const std::int64_t in_pairs = block.columns / 2 * 2;
  dot_columns<T, 4>(block, 0, in_fours);
  dot_columns<T, 2>(block, in_fours, in_pairs);
  dot_columns<T, 1>(block, in_pairs, block.columns);
}

[[maybe_unused]] void f32_dots(const Block<float>& block) { dot_block(block); }
[[maybe_unused]] void f64_dots(const Block<double>& block) { dot_block(block); }

}  // namespace
}  // namespace gridstride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridstride::cpu {

HWY_EXPORT(f32_dots);
HWY_EXPORT(f64_dots);

void multiply_by_dots(const Block<float>& block) { HWY_DYNAMIC_DISPATCH(f32_dots)(block); }
void multiply_by_dots(const Block<double>& block) { HWY_DYNAMIC_DISPATCH(f64_dots)(block); }

}  // namespace gridstride::cpu
#endif
