#include "gridstride/index.hpp"

#include "backends/plans/index.hpp"
#include "core/fail.hpp"
#include "reference/index.hpp"

namespace gridstride {

std::optional<std::int64_t> IndexTable::element(const ThreadIndex& thread) const {
  if (!has_rows()) return !size || thread.global < size->x ? std::optional(thread.global) : std::nullopt;
  const auto [col, row, layer] = thread.position;
  if (col >= size->x || row >= size->y || layer >= size->z) return std::nullopt;
  return (layer * size->y + row) * size->x + col;
}

IndexTable index(const Dim3& grid, const Dim3& block, const IndexOptions& options) {
  const LaunchLimits& limits = options.device.info().limits;
  check_launch(grid, block, limits);
  if (options.size && element_count({options.size->x, options.size->y, options.size->z}) == 0) {
    fail(ErrorKind::argument, "index: a size of {} has no elements", to_string(*options.size));
  }
  const std::int64_t count = grid.count() * block.count();
  if (count > max_index_threads) {
    fail(ErrorKind::argument, "index: the table would have {} rows, and the limit is {}; try a smaller grid or size",
         count, max_index_threads);
  }

  const Queue queue{options.device, options.stream};
  const Shape shape{count, sizeof(ThreadIndex) / sizeof(std::int32_t)};
  const IndexPlan plan{grid, block, queue.zeros(shape, DType::i32)};
  dispatch(plan, queue);
  IndexTable table{grid, block, options.size, limits.warp_size, std::vector<ThreadIndex>(count)};
  copy(plan.records, Array::wrap(table.threads.data(), shape, DType::i32), queue.stream);
  return table;
}

Verdict verify_index(const IndexTable& table) { return reference::check_index(table); }

}  // namespace gridstride
