#pragma once

#include <cstdint>
#include <string>

#include "backends/plans/folded_rows.hpp"

// How a histogram is spread over a GPU, for CUDA and OpenCL alike. The kernels are in gpu/histogram/kernels.
namespace gridstride {

/// What the tiling depends on. The defaults are an H100's.
struct GpuLimits {
  std::int64_t multiprocessors = 132;
  std::int64_t threads = 1024;  ///< in one block
  std::int64_t shared_bytes = 232448;
  std::int64_t loads_in_flight = 8;      ///< the most that is of use to a thread
  std::int64_t resident_threads = 2048;  ///< the most on a multiprocessor
};

/// A source as the kernels walk it.
struct Reading : FoldedRows {
  std::int64_t vector = 1;        ///< samples in one load
  std::int64_t unroll = 4;        ///< loads in flight
  std::int64_t misalignment = 0;  ///< how many elements past a load's alignment the first array starts

  explicit Reading(const SampleSource& source, std::int64_t most_channels = 1);
};

/// The words are those of kernels/tasks.h and shared.h.
struct Tiling {
  Reading reading;
  bool in_shared = true;  ///< otherwise the counters are the result's own, behind a cache
  bool by_value = false;
  bool packed = false;
  bool across = false;
  bool tables_are_shared = false;
  std::int64_t group = 1;
  std::int64_t team = 1;
  std::int64_t resident_threads = 1024;  ///< on a multiprocessor
  std::int64_t copies = 1;
  std::int64_t slices = 1;
  std::int64_t width = 0;
  std::int64_t whole = 0;
  std::int64_t parts = 1;
  std::int64_t tasks = 1;
  std::int64_t blocks = 1;
  std::int64_t shared_bytes = 0;
  bool overwrites = false;  ///< so the result needs no clearing

  static constexpr std::int64_t cache_lines = 512;

  std::int64_t threads() const { return group * team; }
  std::string path() const;
};

/// The slots that `words` of shared memory hold when packed, with a fifth of the words left whole.
constexpr std::int64_t most_packed_slots(std::int64_t words) { return words * 9 / 5; }

/// `path` is empty for the fastest, or else "bytes", "shared", "packed", "sliced" or "global".
Tiling choose_tiling(const HistogramPlan& plan, const GpuLimits& limits, const std::string& path);

/// One row, with no counters.
Tiling range_tiling(const SampleSource& source, const GpuLimits& limits);

}  // namespace gridstride
