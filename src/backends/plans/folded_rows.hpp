#pragma once

#include <cstdint>

#include "backends/plans/histogram.hpp"

namespace gridstride {

/// A source's rows, with interleaved histograms (such as an image's channels) folded into one dense row.
struct FoldedRows {
  Layout rows;
  Layout along;
  std::int64_t channels = 1;  ///< histograms in each row

  /// Folds up to `most_channels` histograms into a row, if their samples alternate with no gaps.
  FoldedRows(const SampleSource& source, std::int64_t most_channels);

  std::int64_t row_count() const { return element_count(rows.shape); }
  std::int64_t length() const { return element_count(along.shape); }
};

}  // namespace gridstride
