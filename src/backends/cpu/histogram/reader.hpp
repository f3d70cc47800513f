#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/map/evaluator.hpp"
#include "backends/cpu/map/patch.hpp"
#include "backends/plans/histogram.hpp"

namespace gridstride::cpu {

/// Samples are read, placed and counted this many at a time, so that each step finds its input in the L1 cache.
inline constexpr std::int64_t histogram_block = 512;

/// Hands out one value of each sample, a block at a time. Samples are numbered row by row. Make one for each thread.
class ValueReader {
 public:
  ValueReader(const SampleSource& source, const SampleValue& value, DType wanted);

  /// Valid until the next call, and readable to the end of a whole `loop_group`.
  const void* read(std::int64_t begin, std::int64_t count);

 private:
  const std::byte* read_stored(std::int64_t begin, std::int64_t count);

  std::int64_t element_size_;
  const std::byte* elements_ = nullptr;
  std::optional<Walk> walk_;
  std::optional<Evaluator> evaluator_;
  std::vector<Loop> casts_;
  std::vector<std::byte> buffers_;  ///< one for gathering, then one for each cast
};

}  // namespace gridstride::cpu
