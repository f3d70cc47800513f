// The passes that only move values: packing before a product, and mirroring after a symmetric one.

#include <algorithm>
#include <cstring>

#include "backends/cpu/matmul/product.hpp"
#include "core/numbers.hpp"
#include "core/parallel.hpp"

namespace gridstride::cpu {
namespace {

/// The side of the square that 16-byte vectors, which every processor has, can transpose.
template <class T>
constexpr std::int64_t side = 16 / sizeof(T);

/// Writes only the first `kept` rows of the result.
template <class T>
[[gnu::always_inline]] inline void transpose_square(const T* from, std::int64_t read_step, T* into,
                                                    std::int64_t write_step, std::int64_t kept = side<T>) {
  using Vector [[gnu::vector_size(16)]] = T;
  const auto load = [&](int line) {
    Vector values;
    std::memcpy(&values, from + line * read_step, 16);
    return values;
  };
  const auto store = [&](int line, Vector values) {
    if (line < kept) std::memcpy(into + line * write_step, &values, 16);
  };
  const Vector first = load(0);
  const Vector second = load(1);
  if constexpr (side<T> == 2) {
    store(0, __builtin_shufflevector(first, second, 0, 2));
    store(1, __builtin_shufflevector(first, second, 1, 3));
  } else {
    const Vector third = load(2);
    const Vector fourth = load(3);
    const Vector low[] = {__builtin_shufflevector(first, second, 0, 4, 1, 5),
                          __builtin_shufflevector(third, fourth, 0, 4, 1, 5)};
    const Vector high[] = {__builtin_shufflevector(first, second, 2, 6, 3, 7),
                           __builtin_shufflevector(third, fourth, 2, 6, 3, 7)};
    store(0, __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5));
    store(1, __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7));
    store(2, __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5));
    store(3, __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7));
  }
}

/// into[j * pitch + i] = from[i * line_step + j * step], for `lines` values of i and `length` of j.
template <class T>
void transpose(const T* from, std::int64_t line_step, std::int64_t step, std::int64_t lines, std::int64_t length,
               T* into, std::int64_t pitch) {
  const std::int64_t in_squares = step == 1 && length >= side<T> ? lines / side<T> * side<T> : 0;
  for (std::int64_t j = 0; j < length; j += side<T>) {
    const std::int64_t start = std::min(j, length - side<T>);  // The last square overlaps the one before it.
    for (std::int64_t i = 0; i < in_squares; i += side<T>)
      transpose_square(from + i * line_step + start, line_step, into + start * pitch + i, pitch);
  }
  for (std::int64_t i = in_squares; i < lines; ++i) {
#pragma GCC unroll 4
    for (std::int64_t j = 0; j < length; ++j) into[j * pitch + i] = from[i * line_step + j * step];
  }
}

/// Whole panels from lines no longer than a vector. Each load may run on into the three lines that follow.
template <class T>
void transpose_short_lines(const T* from, std::int64_t line_step, std::int64_t lines, std::int64_t steps,
                           std::int64_t width, T* into) {
  for (std::int64_t first = 0; first < lines; first += width) {
    for (std::int64_t i = 0; i < width; i += side<T>)
      transpose_square(from + (first + i) * line_step, line_step, into + first * steps + i, width, steps);
  }
}

/// Whole panels from adjacent lines, in the order of memory. A known width makes each copy a few instructions.
template <class T, std::int64_t Width>
void copy_panels(const T* from, std::int64_t k_stride, std::int64_t lines, std::int64_t steps, T* into) {
  constexpr std::int64_t steps_ahead = 4;  // The hardware prefetcher cannot follow short runs far apart.
  for (std::int64_t step = 0; step < steps; ++step) {
    const T* const ahead = from + std::min(step + steps_ahead, steps - 1) * k_stride;
    for (std::int64_t first = 0; first < lines; first += Width) {
      __builtin_prefetch(ahead + first);
      std::memcpy(into + first * steps + step * Width, from + step * k_stride + first, Width * sizeof(T));
    }
  }
}

template <class T, std::int64_t... Widths>
bool copy_panels_of(std::int64_t width, const T* from, std::int64_t k_stride, std::int64_t lines, std::int64_t steps,
                    T* into) {
  return ((width == Widths && (copy_panels<T, Widths>(from, k_stride, lines, steps, into), true)) || ...);
}

}  // namespace

template <class T>
Panels<T> pack(const T* from, OperandStrides strides, std::int64_t lines, std::int64_t steps, std::int64_t width,
               T* into) {
  const std::int64_t whole = lines / width * width;
  if (whole < lines) std::fill_n(into + whole * steps, width * steps, T{0});
  std::int64_t done = 0;
  if (strides.line == 1) {
    if (whole > 0 && copy_panels_of<T, 4, 6, 8, 12, 16, 32>(width, from, strides.k, whole, steps, into)) done = whole;
  } else if (strides.k == 1 && steps <= side<T> && strides.line > 0 && width % side<T> == 0) {
    done = std::max<std::int64_t>(lines - 3, 0) / width * width;
    transpose_short_lines(from, strides.line, done, steps, width, into);
  }
  for (std::int64_t first = done; first < lines; first += width) {
    transpose(from + first * strides.line, strides.line, strides.k, std::min(width, lines - first), steps,
              into + first * steps, width);
  }
  return {into, 1, width, width * steps};
}

template <class T>
Panels<T> along_k(const T* from, OperandStrides strides, std::int64_t lines, std::int64_t steps, T* into) {
  if (strides.k == 1) return {from, strides.line, 1, 0};
  if (strides.line == 1 && lines >= side<T>) {
    for (std::int64_t step = 0; step < steps; step += 16) {
      transpose(from + step * strides.k, strides.k, 1, std::min<std::int64_t>(16, steps - step), lines, into + step,
                steps);
    }
  } else {
    for (std::int64_t line = 0; line < lines; ++line)
      transpose(from + line * strides.line, 0, strides.k, 1, steps, into + line * steps, 1);
  }
  return {into, steps, 1, 0};
}

template <class T>
void mirror(const Product<T>& product) {
  constexpr std::int64_t band = 16;  // Rows that are written together, so that whole cache lines are read.
  const MatmulGeometry& g = product.g;
  const std::int64_t bands = ceil_div(g.m, band);
  parallel_ranges(g.batches * bands, ceil_div(1 << 17, band * g.m), [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t batch = task / bands;
      const std::int64_t top = task % bands * band;
      const std::int64_t bottom = std::min(top + band, g.m);
      const std::int64_t in_blocks = g.c.column == 1 ? top : 0;
      for (std::int64_t left = 0; left < in_blocks; left += band) {
        transpose(product.c_at(batch, left, top), g.c.row, 1, band, bottom - top, product.c_at(batch, top, left),
                  g.c.row);
      }
      for (std::int64_t i = top; i < bottom; ++i) {
        for (std::int64_t j = in_blocks; j < i; ++j) *product.c_at(batch, i, j) = *product.c_at(batch, j, i);
      }
    }
  });
}

template Panels<float> pack(const float*, OperandStrides, std::int64_t, std::int64_t, std::int64_t, float*);
template Panels<double> pack(const double*, OperandStrides, std::int64_t, std::int64_t, std::int64_t, double*);
template Panels<float> along_k(const float*, OperandStrides, std::int64_t, std::int64_t, float*);
template Panels<double> along_k(const double*, OperandStrides, std::int64_t, std::int64_t, double*);
template void mirror(const Product<float>&);
template void mirror(const Product<double>&);

}  // namespace gridstride::cpu
