// The sizes here were measured on an AMD Zen 3 core, with 32 KiB of L1 cache and 512 KiB of L2.

#include "backends/cpu/matmul/tasks.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/numbers.hpp"

namespace gridstride::cpu {
namespace {

constexpr std::int64_t l2_bytes = 128 * kib;  // Of the operand that a block reads many times.
constexpr std::int64_t l1_bytes = 8 * kib;    // Of a block that is prefetched while the one before it is used.
constexpr std::int64_t enough_tasks = 64;

/// In multiply-adds, eight of which take as long as a byte from memory. The constant is a task's own cost.
double work_of(std::int64_t rows, std::int64_t columns, std::int64_t steps, std::int64_t element) {
  const auto m = static_cast<double>(rows);
  const auto n = static_cast<double>(columns);
  const auto k = static_cast<double>(steps);
  return m * n * k + 8 * static_cast<double>(element) * ((m + n) * k + m * n) + 1024;
}

/// Cuts an extent into blocks of about one size, which is at most `most` before it is rounded up to `unit`.
std::int64_t even_share(std::int64_t extent, std::int64_t most, std::int64_t unit) {
  return std::min(extent, round_up(ceil_div(extent, ceil_div(extent, most)), unit));
}

SkinnyTasks blocks_for_dots(const MatmulGeometry& g, std::int64_t element) {
  SkinnyTasks tasks{.rows = even_share(g.m, 96, 3), .packs_b = g.b.k != 1};
  tasks.depth = even_share(g.k, l2_bytes / element / std::max<std::int64_t>(tasks.rows, tasks.packs_b ? 16 : 2), 16);
  tasks.columns = even_share(g.n, (tasks.packs_b ? 1 : 16) * l2_bytes / element / tasks.depth, 4);
  if (g.m * g.n == 1 && g.a.k == 1 && g.b.k == 1) tasks.depth = g.k;  // Nothing is read twice.
  return tasks;
}

SkinnyTasks blocks_for_tiles(const MatmulGeometry& g, std::int64_t element, TileShape tile) {
  const std::int64_t row_bytes = std::abs(g.b.k) * element;
  const bool is_narrow = row_bytes <= (g.m > 2 * tile.rows ? 64 : 512) || row_bytes <= l2_bytes / 2 / g.k;
  const bool goes_by_rows = g.b.line == 1 && !is_narrow && (g.m <= tile.rows || g.k <= interleaved_steps);
  SkinnyTasks tasks{.interleaves = goes_by_rows, .packs_b = !goes_by_rows && (g.b.line != 1 || !is_narrow)};
  if (goes_by_rows) {
    tasks.depth = std::min<std::int64_t>(g.k, interleaved_steps);
    tasks.columns = even_share(g.n, 32 * kib / element / std::min<std::int64_t>(g.m, 4), tile.columns);
  } else {
    tasks.columns = even_share(g.n, std::max(l2_bytes / 4 / g.k, kib) / element, tile.columns);
    tasks.depth = even_share(g.k, l2_bytes / element / round_up(tasks.columns, tile.columns), 16);
  }
  tasks.rows = even_share(g.m, std::max<std::int64_t>(384, l2_bytes / element / (tasks.columns + g.k)), tile.rows);

  // Short blocks let the next one arrive during this one. But rows of A that lie apart need longer runs.
  if (goes_by_rows || (g.m + g.n) * element <= l2_bytes / g.k) return tasks;
  tasks.prefetches_a = g.a.line == 1 && g.a.k != 1 && g.m == tasks.rows;
  tasks.prefetches_b = g.b.line == 1 && g.m == tasks.rows;
  if (const std::int64_t lines = (tasks.prefetches_a ? g.m : 0) + (tasks.prefetches_b ? tasks.columns : 0); lines > 0) {
    const std::int64_t least = g.m <= tile.rows ? 32 : tasks.prefetches_a || (g.m <= 24 && tasks.packs_b) ? 48 : 128;
    tasks.depth = even_share(g.k, std::min(tasks.depth, std::max(l1_bytes / element / lines, least)), 16);
  }
  return tasks;
}

}  // namespace

SkinnyTasks skinny_tasks(const MatmulGeometry& g, std::int64_t element, Vectors vectors, TileShape tile) {
  const bool by_dots = vectors == Vectors::along_k;
  SkinnyTasks tasks = by_dots ? blocks_for_dots(g, element) : blocks_for_tiles(g, element, tile);
  tasks.steps = g.k;

  const double work = static_cast<double>(g.batches) * work_of(g.m, g.n, g.k, element);
  const auto wanted = static_cast<std::int64_t>(std::clamp<double>(work / least_shared_work / 4, 1, enough_tasks));
  const auto lacking = [&] {
    return ceil_div(wanted,
                    g.batches * ceil_div(g.m, tasks.rows) * ceil_div(g.n, tasks.columns) * ceil_div(g.k, tasks.steps));
  };
  // Long runs of memory are what make these products fast, so dots are shared out by whole columns before K is split.
  if (by_dots)
    tasks.columns =
        even_share(g.n, std::max(ceil_div(tasks.columns, lacking()), std::min<std::int64_t>(tasks.columns, 16)), 4);
  // A split of K must be long enough to repay adding its partial sums.
  const std::int64_t least_steps = by_dots ? 4096 : std::min<std::int64_t>(128 * std::min(g.m, g.n), 1024);
  tasks.steps = even_share(g.k, ceil_div(g.k, std::clamp<std::int64_t>(g.k / least_steps, 1, lacking())), 16);
  tasks.depth = std::min(tasks.depth, tasks.steps);
  // Where K cannot give enough tasks, the longer side of the result does.
  if (g.m > g.n) {
    tasks.rows = even_share(g.m, std::max<std::int64_t>(ceil_div(tasks.rows, lacking()), 96), tile.rows);
  } else if (!by_dots && !tasks.interleaves) {
    tasks.columns = even_share(
        g.n, std::max(ceil_div(tasks.columns, lacking()), std::min<std::int64_t>(tasks.columns, 128)), tile.columns);
  }
  tasks.grain =
      static_cast<std::int64_t>(least_shared_work / work_of(tasks.rows, tasks.columns, tasks.steps, element)) + 1;
  return tasks;
}

}  // namespace gridstride::cpu
