// A tile of sums stays in registers. Each step broadcasts one value from each of its rows of A, and multiplies it by a
// vector or two from a row of B.

#include "backends/cpu/matmul/microkernels.hpp"

#include <algorithm>
#include <cstring>

// Highway compiles this file once for each instruction set.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/matmul/microkernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#define UNROLLED _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace gridstride::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Two vectors a row, in as many rows as leave a few of the 16 or 32 registers for the operands.
constexpr int tile_rows = HWY_TARGET <= HWY_AVX3 ? 12 : 6;

template <class T>
constexpr std::int64_t lanes = hn::MaxLanes(hn::ScalableTag<T>());

template <class T>
HWY_INLINE void store_sums(hn::Vec<hn::ScalableTag<T>> sums, T beta, T* into) {
  const hn::ScalableTag<T> d;
  hn::StoreU(beta == 0 ? sums : hn::Add(sums, hn::Mul(hn::Set(d, beta), hn::LoadU(d, into))), d, into);
}

/// Writes the part of a tile that lies within c, in runs of a power of two. Masked stores are slow on AMD's processors.
template <class T, int Run>
HWY_INLINE void store_edge(const T* HWY_RESTRICT sums, std::int64_t rows, std::int64_t columns, T beta, T* c,
                           std::int64_t c_row) {
  if ((columns & Run) != 0) {
    for (std::int64_t i = 0; i < rows; ++i) {
      const T* const from = sums + i * 2 * lanes<T>;
      T* const into = c + i * c_row;
      if (beta == 0) {
        std::memcpy(into, from, Run * sizeof(T));
      } else {
        for (int j = 0; j < Run; ++j) into[j] = from[j] + beta * into[j];
      }
    }
  }
  [[maybe_unused]] const std::int64_t done = columns & Run;
  if constexpr (Run > 1) store_edge<T, Run / 2>(sums + done, rows, columns, beta, c + done, c_row);
}

template <class T, int Rows, int Vectors, bool Packed>
HWY_INLINE void multiply_tile(const Block<T>& block, const T* a, const T* b, T* c, std::int64_t rows,
                              std::int64_t columns) {
  const hn::ScalableTag<T> d;
  // A small tile takes steps in turn into several sets of sums, so that no multiply-add waits for the one before it.
  constexpr int sets = Packed || Rows * Vectors > 4 ? 1 : Rows * Vectors > 1 ? 2 : 4;
  const std::int64_t a_line = Packed ? 1 : block.a.line;
  const std::int64_t a_k = Packed ? Rows : block.a.k;
  const std::int64_t b_k = Packed ? 2 * lanes<T> : block.b.k;
  hn::Vec<decltype(d)> sums[sets][Rows * Vectors];
  UNROLLED for (int at = 0; at < sets * Rows * Vectors; ++at) sums[at % sets][at / sets] = hn::Zero(d);
  if constexpr (Packed) {
    UNROLLED for (int i = 0; i < Rows; ++i) {
      __builtin_prefetch(c + i * block.c_row, 1, 2);
      __builtin_prefetch(c + i * block.c_row + lanes<T>, 1, 2);
      __builtin_prefetch(c + i * block.c_row + 2 * lanes<T> - 1, 1, 2);
    }
  }

  const auto add_step = [&](int set, std::int64_t step) HWY_ATTR {
    const T* const from_b = b + step * b_k;
    if constexpr (Packed) {
      // B streams from L2, and the hardware prefetcher alone fetches it too late.
      __builtin_prefetch(from_b + 16 * lanes<T>);
      if (lanes<T> * sizeof(T) == 64) __builtin_prefetch(from_b + 17 * lanes<T>);
    }
    hn::Vec<decltype(d)> row[Vectors];
    UNROLLED for (int v = 0; v < Vectors; ++v) row[v] = hn::LoadU(d, from_b + v * lanes<T>);
    UNROLLED for (int i = 0; i < Rows; ++i) {
      const auto weight = hn::Set(d, a[step * a_k + i * a_line]);
      UNROLLED for (int v = 0; v < Vectors; ++v) {
        sums[set][i * Vectors + v] = hn::MulAdd(weight, row[v], sums[set][i * Vectors + v]);
      }
    }
  };
  const std::int64_t steps = block.steps;
  std::int64_t step = 0;
  if constexpr (sets > 1) {
    for (; step + sets <= steps; step += sets) {
      UNROLLED for (int set = 0; set < sets; ++set) add_step(set, step + set);
    }
  }
#pragma GCC unroll 2
  for (; step < steps; ++step) add_step(0, step);

  UNROLLED for (int at = 0; at < Rows * Vectors; ++at) {
    UNROLLED for (int set = 1; set < sets; ++set) sums[0][at] = hn::Add(sums[0][at], sums[set][at]);
    sums[0][at] = hn::Mul(hn::Set(d, block.alpha), sums[0][at]);
  }
  const T beta = block.beta;
  const std::int64_t c_row = block.c_row;
  // Only the narrower tiles go to the edges.
  if constexpr (Vectors <= 2) {
    if (rows < Rows || columns < Vectors * lanes<T>) {
      HWY_ALIGN T edge[Rows][2 * lanes<T>];
      UNROLLED for (int at = 0; at < Rows * Vectors; ++at) {
        hn::Store(sums[0][at], d, &edge[at / Vectors][at % Vectors * lanes<T>]);
      }
      store_edge<T, Vectors * lanes<T>>(edge[0], Packed ? rows : Rows, columns, beta, c, c_row);
      return;
    }
  }
  UNROLLED for (int at = 0; at < Rows * Vectors; ++at) {
    store_sums(sums[0][at], beta, c + at / Vectors * c_row + at % Vectors * lanes<T>);
  }
}

/// Asks for a block's memory in equal shares, so that it arrives while the tiles before it are computed.
class Prefetcher {
 public:
  Prefetcher(const Runs& runs, std::int64_t shares)
      : runs_(runs), lines_(runs.count == 0 ? 0 : runs.count * (runs.bytes / cache_line + 1) / shares + 1) {}

  HWY_INLINE void fetch_share() {
    for (std::int64_t line = 0; line < lines_ && run_ < runs_.count; ++line) {
      __builtin_prefetch(static_cast<const char*>(runs_.first) + run_ * runs_.stride + std::min(done_, runs_.bytes - 1),
                         0, 2);
      if (done_ < runs_.bytes) {
        done_ += cache_line;
      } else {
        done_ = 0;
        ++run_;
      }
    }
  }

 private:
  static constexpr std::int64_t cache_line = 64;

  Runs runs_;
  std::int64_t lines_;
  std::int64_t run_ = 0;
  std::int64_t done_ = 0;
};

/// One row of A times `interleaved_steps` rows of B, for the first `columns`, which fill whole vectors. Each row of B
/// has its own load instruction, whose even stride the hardware prefetcher learns.
template <class T>
HWY_NOINLINE void sweep_row(const Block<T>& given, std::int64_t columns) {
  const Block<T> block = given;  // A store to c could alias the caller's, which would be read again.
  const hn::ScalableTag<T> d;
  hn::Vec<decltype(d)> weights[interleaved_steps];
  UNROLLED for (int step = 0; step < interleaved_steps; ++step) {
    weights[step] = hn::Set(d, block.a.first[step * block.a.k]);
  }
  for (std::int64_t j = 0; j < columns; j += lanes<T>) {
    auto sum = hn::Zero(d);
    UNROLLED for (int step = 0; step < interleaved_steps; ++step) {
      sum = hn::MulAdd(weights[step], hn::LoadU(d, block.b.first + step * block.b.k + j), sum);
    }
    store_sums(hn::Mul(hn::Set(d, block.alpha), sum), block.beta, block.c + j);
  }
}

/// Rows `top` to `end` of a block, `Rows` at a time.
template <class T, int Rows, bool Packed>
HWY_NOINLINE void multiply_rows(const Block<T>& given, std::int64_t top, std::int64_t end) {
  const Block<T> block = given;  // A store to c could alias the caller's, which would be read again.
  constexpr std::int64_t width = 2 * lanes<T>;
  const std::int64_t tiles = (end - top + Rows - 1) / Rows * ((block.columns + width - 1) / width);
  Prefetcher of_a(top == 0 ? block.a.upcoming : Runs{}, tiles);
  Prefetcher of_b(top == 0 ? block.b.upcoming : Runs{}, tiles);
  for (std::int64_t i = top; i < end; i += Rows) {
    const T* const a = block.a.first + (Packed ? i / Rows * block.a.panel : i * block.a.line);
    const std::int64_t rows = Packed ? std::min<std::int64_t>(Rows, end - i) : Rows;
    const std::int64_t first_wanted = std::max<std::int64_t>(i + block.first_diagonal, 0);
    std::int64_t j = first_wanted / width * width;
    // Few rows leave registers for more of B's vectors, if those lie side by side.
    const auto take_wide_tiles = [&]<int Vectors>() HWY_ATTR {
      for (; block.b.panel == width && j + Vectors * lanes<T> <= block.columns; j += Vectors * lanes<T>) {
        multiply_tile<T, Rows, Vectors, false>(block, a, block.b.first + j, block.c + i * block.c_row + j, Rows,
                                               Vectors * lanes<T>);
      }
    };
    if (Rows == 1 && block.rows == 1 && block.steps == interleaved_steps && block.b.panel == width) {
      j = block.columns / width * width;
      sweep_row(block, j);
    }
    if constexpr (Rows == 1) take_wide_tiles.template operator()<8>();
    if constexpr (Rows <= 2) take_wide_tiles.template operator()<4>();
    for (; j < block.columns; j += width) {
      const T* const b = block.b.first + j / width * block.b.panel;
      T* const c = block.c + i * block.c_row + j;
      if constexpr (!Packed) {
        of_a.fetch_share();
        of_b.fetch_share();
      }
      if (block.columns - j > lanes<T>) {
        multiply_tile<T, Rows, 2, Packed>(block, a, b, c, rows, std::min(width, block.columns - j));
      } else {
        multiply_tile<T, Rows, 1, Packed>(block, a, b, c, rows, block.columns - j);
      }
    }
  }
}

template <class T>
void multiply_packed(const Block<T>& block) {
  multiply_rows<T, tile_rows, true>(block, 0, block.rows);
}

template <class T>
void multiply_strided(const Block<T>& block) {
  constexpr void (*by_height[])(const Block<T>&, std::int64_t, std::int64_t) = {
      multiply_rows<T, 1, false>, multiply_rows<T, 2, false>, multiply_rows<T, 3, false>,
      multiply_rows<T, 4, false>, multiply_rows<T, 5, false>, multiply_rows<T, 6, false>};
  std::int64_t done = block.rows / tile_rows * tile_rows;
  if (done > 0) multiply_rows<T, tile_rows, false>(block, 0, done);
  while (done < block.rows) {
    const std::int64_t height = std::min(block.rows - done, std::ssize(by_height));
    by_height[height - 1](block, done, done + height);
    done += height;
  }
}

template <class T>
MatmulKernels<T> kernels() {
  return {tile_rows, 2 * lanes<T>, multiply_packed<T>, multiply_strided<T>};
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
