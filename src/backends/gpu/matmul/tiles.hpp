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
    direct,  ///< a thread an output: tiny matrices, a very short K, or one row by a matrix stored by rows
    dot,     ///< a block an output: almost no outputs, or one row by a matrix stored by columns
  };

  MatmulPlan plan;  ///< transposed, if that suits the tile
  Kernel kernel;
  FmaTile tile;
  std::int64_t k_per_split;  ///< K is cut up when the outputs alone cannot fill the device
  std::int64_t splits;
  double clocks = 0;  ///< an estimate, for the tiled kernel

  std::int64_t blocks() const;
  std::int64_t threads() const;
  std::string description() const;

  /// With a split K, the first kernel writes plain sums, one whole result a split, and a second adds them up.
  MatmulPlan partial_sums(const Queue& queue) const;
  Arguments multiply_arguments(const MatmulPlan& sums) const;
  Arguments adding_arguments(const MatmulPlan& sums) const;
  std::int64_t adding_blocks() const;

  /// The constants that specialise every kernel but the tiled one.
  std::vector<Define> plain_defines() const;
};

inline constexpr std::int64_t matmul_plain_threads = 128;

/// Whether the sums of `splits` parts stay within the memory that the inputs take, or are small anyway.
bool may_split(const MatmulGeometry& g, std::int64_t splits);

/// With K in `splits` parts, or as near to that as whole slices allow.
FmaChoice with_splits(const MatmulPlan& plan, FmaChoice::Kernel kernel, const FmaTile& tile, std::int64_t splits);

/// False for what the direct and dot kernels do better.
bool suits_tiles(const MatmulGeometry& g);

/// The settings "matmul_path" (tiled, direct, dot) and "matmul_tile" override the choice.
FmaChoice choose_fma(const MatmulPlan& plan, const DeviceInfo& device);

/// Whether a line's values lie closer together than the lines do.
bool runs_along_k(const OperandStrides& strides);

/// The constants that specialise a tiled kernel: the type, the tile, and how each operand lies in memory.
/// `whole_runs` is for a kernel that cannot copy part of a run at an operand's last lines.
std::vector<Define> fma_defines(const MatmulPlan& plan, const FmaTile& tile, bool whole_runs = false);

/// Whether every run of four values along the unit stride starts on a 16-byte boundary.
bool has_aligned_runs(const Array& first, std::int64_t unit_stride, std::int64_t other_stride,
                      std::int64_t batch_stride);

}  // namespace gridstride
