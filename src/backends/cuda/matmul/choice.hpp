#pragma once

#include <string>
#include <variant>

#include "backends/cuda/runtime/launch.hpp"
#include "backends/gpu/matmul/tiles.hpp"

namespace gridstride::cuda {

/// The panels of kernels/halves.cuh.
inline constexpr std::int64_t panel_lines = 128;
inline constexpr std::int64_t panel_steps = 64;
inline constexpr std::int64_t panel_bytes = panel_lines * panel_steps * 4;

/// Below this K, the rounding of the halves is too large a part of the promised bound.
inline constexpr std::int64_t least_tensor_k = 256;

/// How kernels/split.cu shares out the operands.
struct SplitChoice {
  std::int64_t lines = 8;  ///< a block
  std::int64_t threads = 256;
  std::int64_t resident = 3;
  std::int64_t slabs = 1;  ///< of K. With one, a single kernel both scales and splits.

  std::int64_t round_steps() const { return threads * 32 / lines; }
};

/// How to run a product on the tensor cores.
struct TensorChoice {
  bool wgmma = true;             ///< or else its mma.sync twin
  std::int64_t bands = 1;        ///< of 128 rows, in a block's tile
  std::int64_t columns = 128;    ///< of a block's tile; or 64, to make more tiles
  std::int64_t cluster = 1;      ///< blocks side by side that share their rows of A
  std::int64_t whole_tiles = 0;  ///< a cluster's tiles count as one
  std::int64_t cut_tiles = 0;    ///< the rest, too few for a wave
  std::int64_t splits = 1;       ///< parts of K in each of those
  SplitChoice halving;

  std::int64_t cut_outputs() const { return cut_tiles * cluster * bands * panel_lines * columns; }
};

/// An estimate, for an H100.
double microseconds_of(const FmaChoice& choice);

/// A choice, or why the product is left to the rival path. The setting "matmul_path" (wgmma, mma) overrides the
/// choice by speed, but never one that the promise depends on.
std::variant<TensorChoice, const char*> choose_tensor(const MatmulPlan& plan, const Properties& gpu,
                                                      double rival_microseconds);

}  // namespace gridstride::cuda
