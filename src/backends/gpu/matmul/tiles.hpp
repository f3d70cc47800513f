#pragma once

#include <string>
#include <vector>

#include "backends/plans/matmul.hpp"
#include "core/arguments.hpp"
#include "core/program.hpp"

// The choice among the plain FMA kernels, which CUDA and OpenCL have alike.
namespace gridstride {

/// A block computes m x n outputs, `k` steps at a time, and each of its threads thread_m x thread_n of them.
struct FmaTile {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  std::int64_t thread_m;
  std::int64_t thread_n;
  std::int64_t resident;  ///< blocks that share a multiprocessor

  std::int64_t threads() const { return m / thread_m * (n / thread_n); }
  std::int64_t shared_elements() const { return 2 * k * (m + n + 8); }
};

/// The tiles that a GPU chooses among.
std::vector<FmaTile> fma_tiles(DType dtype);

struct FmaChoice {
  enum class Kernel : std::uint8_t {
    tiled,
    direct,  ///< one thread for each output: tiny matrices, a very short K, or one row by a matrix stored by rows
    dot,     ///< one block for each output: almost no outputs, or one row by a matrix stored by columns
  };

  MatmulPlan plan;  ///< transposed, if that suits the tile
  Kernel kernel;
  FmaTile tile;
  std::int64_t k_per_split;  ///< split-K is used when the outputs alone cannot fill the device
  std::int64_t k_splits;
  double clocks = 0;  ///< an estimate, for the tiled kernel

  std::int64_t blocks() const;
  std::int64_t threads() const;
  std::string description() const;

  /// With split-K, the first kernel writes a whole matrix of partial sums for each split, and a second reduces them.
  MatmulPlan partial_sums(const Queue& queue) const;
  Arguments multiply_arguments(const MatmulPlan& sums) const;
  Arguments reduction_arguments(const MatmulPlan& sums) const;
  std::int64_t reduction_blocks() const;

  /// The constants that specialise every kernel but the tiled one.
  std::vector<Define> plain_defines() const;
};

inline constexpr std::int64_t matmul_plain_threads = 128;

/// Whether the partial sums stay within the memory that the inputs take, or are small anyway.
bool may_split_k(const MatmulGeometry& g, std::int64_t k_splits);

/// With this split-K factor, or the nearest that whole slices allow.
FmaChoice with_split_k(const MatmulPlan& plan, FmaChoice::Kernel kernel, const FmaTile& tile, std::int64_t k_splits);

/// False for what the direct and dot kernels do better.
bool suits_tiles(const MatmulGeometry& g);

/// The settings "matmul_path" (tiled, direct, dot) and "matmul_tile" override the choice.
FmaChoice choose_fma(const MatmulPlan& plan, const DeviceInfo& device);

/// Whether a line's values lie closer together than the lines do.
bool runs_along_k(const OperandStrides& strides);

/// The constants that specialise a tiled kernel: the type, the tile, and how each operand lies in memory.
/// `whole_vectors` is for a kernel that cannot copy part of a vector at an operand's last lines.
std::vector<Define> fma_defines(const MatmulPlan& plan, const FmaTile& tile, bool whole_vectors = false);

/// Whether every vector of four values along the unit stride starts on a 16-byte boundary.
bool has_aligned_vectors(const Array& first, std::int64_t unit_stride, std::int64_t other_stride,
                         std::int64_t batch_stride);

}  // namespace gridstride
