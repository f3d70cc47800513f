#pragma once

#include <cstdint>

#include "backends/cpu/matmul/product.hpp"

namespace gridstride::cpu {

/// How the skinny path cuts a product up. It depends on the shape and the layout, and not on the number of threads, so
/// neither do the result's bits.
struct SkinnyTasks {
  // The extents of one task.
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t steps = 1;

  std::int64_t depth = 1;  ///< the steps that a task takes at a time
  /// A block's steps lie evenly over the task's range of K, and the next block takes the step after each. Each is then
  /// a stream that runs on from row to row of B, which draws more from memory than neighbouring rows do.
  bool interleaves = false;
  bool packs_b = false;
  bool prefetches_a = false;
  bool prefetches_b = false;
  std::int64_t grain = 1;  ///< tasks that together repay waking a thread
};

struct TileShape {
  std::int64_t rows;
  std::int64_t columns;
};

/// `element` is in bytes, and `tile` is the microkernel's.
SkinnyTasks skinny_tasks(const MatmulGeometry& g, std::int64_t element, Vectors vectors, TileShape tile);

}  // namespace gridstride::cpu
