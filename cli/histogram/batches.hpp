#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "gridstride/io.hpp"

namespace gridstride::cli {

/// One of the arrays that are read side by side.
struct Feed {
  ChunkReader* reader = nullptr;
  Shape columns;  ///< the axis of a table whose every sample is a row
  Array held;     ///< with no reader: a smaller array that broadcasts against the others
};

struct Batch {
  std::vector<Array> elements;  ///< one a feed
  std::int64_t first = 0;       ///< the row-major position of the first sample
  std::int64_t bytes = 0;       ///< that were read
};

/// Cuts arrays of `shape`, or else lists that end when they end, into batches of at most `most` samples.
/// Another thread reads the next batches while `consume` has this one.
void read_in_batches(const std::vector<Feed>& feeds, const std::optional<Shape>& shape, std::int64_t most,
                     const std::function<void(const Batch&)>& consume);

}  // namespace gridstride::cli
