#include "backends/plans/map.hpp"

#include <algorithm>
#include <optional>

#include "backends/cpu/map/evaluator.hpp"
#include "backends/cpu/map/tuning.hpp"
#include "core/numbers.hpp"
#include "core/parallel.hpp"
#include "core/trace.hpp"

namespace gridstride::cpu {
namespace {

/// Cuts `blocks` blocks into tasks, and calls `body(evaluator, first, end)` for each, with its thread's evaluator.
template <class Body>
void for_blocks(const MapPlan& plan, std::int64_t blocks, std::int64_t block_size, const Body& body) {
  const double block_cost = static_cast<double>(block_size) * (plan.binding.expression->cost() + 2);
  const auto grain = static_cast<std::int64_t>(map_tuning.task_cost / block_cost) + 1;
  std::vector<std::optional<Evaluator>> evaluators(blocks <= grain ? 1 : thread_count());
  parallel_ranges(blocks, grain, [&](std::int64_t first, std::int64_t end, int worker) {
    if (!evaluators[worker]) evaluators[worker].emplace(plan.binding, plan.layout, block_size);
    body(*evaluators[worker], first, end);
  });
}

void map_blocks(const MapPlan& plan) {
  const std::int64_t size = plan.out.size();
  const std::int64_t element_size = size_of(plan.out.dtype());
  const Walk walk(plan.layout.shape, plan.layout.strides.back());
  const std::int64_t block_size = Evaluator::best_block_size(plan.binding, walk.is_dense());
  auto* const out = static_cast<std::byte*>(plan.out.data());

  for_blocks(plan, ceil_div(size, block_size), block_size, [&](Evaluator& evaluator, auto first, auto last) {
    const std::int64_t end = std::min(last * block_size, size);
    std::int64_t at = first * block_size;
    if (walk.is_dense()) return evaluator.fill(at, end, out + at * element_size);
    while (at < end) {
      const std::int64_t block_end = std::min(at + block_size, end);
      for (const std::byte* values = evaluator.block(at, block_end - at); at < block_end;) {
        const Patch patch = walk.patch_at(at, block_end - at);
        scatter(values, patch, element_size, out);
        values += patch.size() * element_size;
        at += patch.size();
      }
    }
  });
}

/// A tile uses whole cache lines of a view that runs along the rows, and of one that runs down the columns.
void map_tiles(const MapPlan& plan) {
  const Shape& shape = plan.layout.shape;
  const std::int64_t rows = shape.end()[-2];
  const std::int64_t cols = shape.back();
  const std::int64_t area = map_tuning.tile_side * map_tuning.tile_side;
  const std::int64_t tile_cols = std::min(cols, area / std::min(rows, map_tuning.tile_side));
  const std::int64_t tile_rows = std::min(rows, area / tile_cols);
  const std::int64_t across = ceil_div(cols, tile_cols);
  const std::int64_t down = ceil_div(rows, tile_rows);
  const std::int64_t tiles = plan.out.size() / (rows * cols) * down * across;
  auto* const out = static_cast<std::byte*>(plan.out.data());

  for_blocks(plan, tiles, tile_rows * tile_cols, [&](Evaluator& evaluator, auto first, auto last) {
    std::vector<Patch> patches;
    for (std::int64_t tile = first; tile < last; ++tile) {
      const std::int64_t col = tile % across * tile_cols;
      const std::int64_t row = tile / across % down * tile_rows;
      const std::int64_t corner = (tile / across / down * rows + row) * cols + col;
      patches.clear();
      for (const Strides& strides : plan.layout.strides) {
        patches.push_back({offset_of(corner, shape, strides), std::min(tile_rows, rows - row),
                           std::min(tile_cols, cols - col), strides.end()[-2], strides.back()});
      }
      scatter(evaluator.block(patches), patches.back(), size_of(plan.out.dtype()), out);
    }
  });
}

}  // namespace

void execute(const MapPlan& plan, const Queue& /*queue*/) {
  const bool tiled = plan.path == MapPath::tiled;
  TraceWriter::path(tiled ? "tiled" : "blocks");
  tiled ? map_tiles(plan) : map_blocks(plan);
}

}  // namespace gridstride::cpu
