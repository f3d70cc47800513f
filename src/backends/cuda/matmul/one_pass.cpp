#include "backends/cuda/matmul/one_pass.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

#include "core/architectures.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::cuda {
namespace {

// The times here are fitted to those of each tile on some 70 shapes.
constexpr std::array<TimedTile, 7> dmma_f64_tiles{{
    {{128, 128, 16, 8, 8, 1}, 1.107, 1.107, 4.8},
    {{96, 96, 16, 6, 12, 2}, 0.655, 0.690, 2.0},
    {{128, 64, 16, 8, 8, 2}, 0.563, 0.615, 1.74},
    {{96, 48, 16, 6, 6, 3}, 0.355, 0.490, 0.76},
    {{64, 64, 16, 4, 8, 3}, 0.310, 0.348, 0.61},
    {{64, 32, 16, 4, 4, 3}, 0.220, 0.250, 0.33},
    {{32, 32, 32, 2, 4, 3}, 0.277, 0.300, 0.29},
}};

constexpr std::array<TimedTile, 3> dmma_f32_tiles{{
    {{64, 64, 32, 4, 8, 3}, 0.592, 0.682, 0.52},
    {{64, 32, 32, 4, 4, 3}, 0.335, 0.406, 0.43},
    {{32, 32, 32, 2, 4, 4}, 0.204, 0.284, 0.23},
}};

constexpr std::array<TimedTile, 3> tf32_tiles{{
    {{128, 128, 32, 2, 32, 1}, 1.170, 1.170, 6.0},
    {{128, 96, 32, 2, 24, 1}, 0.947, 0.947, 4.3},
    {{128, 64, 32, 2, 16, 1}, 0.712, 0.712, 3.8},
}};

constexpr double launching = 4.2;
constexpr double second_kernel = 2.7;
constexpr double partial_latency = 0.04;  // the latency of loading one partial sum in the reduction
constexpr double bytes_per_microsecond = 2.6e6;

// At 4096 cubed in f64, the largest tile takes 2281 us with four stages and 2300 with five.
std::int64_t most_stages(const FmaTile& tile) { return tile.m == 128 && tile.n == 128 ? 4 : 6; }

// The tiles are narrow in their columns, so a product with this few rows is transposed.
constexpr std::int64_t thin_rows = 96;

const char* name_of(OnePass kind) { return kind == OnePass::tf32 ? "tf32" : "dmma"; }

/// With the padding of kernels/slices.cuh.
std::int64_t slice_bytes(std::int64_t lines, std::int64_t steps, const OperandStrides& strides, DType dtype) {
  return size_of(dtype) * (runs_along_k(strides) ? lines * (steps + 4) : steps * (lines + 32 / size_of(dtype)));
}

std::int64_t staged_output_bytes(const FmaTile& tile, DType dtype) { return tile.m * (tile.n + 8) * size_of(dtype); }

double microseconds_of(const MatmulPlan& plan, const TimedTile& timed, std::int64_t tiles, std::int64_t k_splits,
                       const Properties& gpu) {
  const MatmulGeometry& g = plan.geometry;
  const std::int64_t blocks = ceil_div(tiles * k_splits, gpu.multiprocessors);
  const auto last_wave = static_cast<double>(blocks % timed.tile.resident);
  const double slice = (static_cast<double>(blocks) - last_wave) * timed.slice +
                       (last_wave == 0 ? 0 : std::max(last_wave * timed.slice, timed.lone_slice));
  const double computing = static_cast<double>(ceil_div(g.k, k_splits * timed.tile.k)) * slice +
                           static_cast<double>(blocks) * timed.overhead;
  const auto moving = [&](std::int64_t values) {
    return static_cast<double>(g.batches * values * size_of(plan.c.dtype())) / bytes_per_microsecond;
  };
  // Computing and memory traffic overlap, though not fully when they take about as long.
  const double memory = moving((g.m + g.n) * g.k + g.m * g.n);
  const double both = std::sqrt(std::hypot(computing * computing, memory * memory));
  if (k_splits == 1) return launching + both;
  return launching + both + second_kernel +
         static_cast<double>(k_splits) * std::max(moving(g.m * g.n), partial_latency);
}

/// With a short K, a tile's prologue and epilogue dominate its time.
bool is_f32_faster_in_fma(const MatmulPlan& plan) {
  const MatmulGeometry& g = plan.geometry;
  const auto [narrow, wide] = std::minmax(g.m, g.n);
  // 16 x 1,000,000 x 64 takes 92 us against 170 on an H200, but 4 x 100,000 x 1024 takes 161 against 136.
  const bool is_thin = (narrow <= 16 && g.k <= 256) || (g.m <= 32 && g.k <= 64);
  if (is_thin && wide >= 1024 && g.batches * wide >= 65536) return true;
  // 4096 x 4096 x 16 takes 35 us against 40, but 74 against 43 with one column less.
  return g.k < 32 && (narrow < 64 || has_aligned_vectors(plan.c, g.c.column, g.c.row, g.c.batch));
}

OnePassChoice forced_tile(OnePass kind, const MatmulPlan& plan, const std::string& text, const Properties& gpu) {
  const Shape v = parse_shape(text);
  std::string known;
  for (const TimedTile& timed : one_pass_tiles(kind, plan.c.dtype(), gpu)) {
    if (v.size() == 3 && v[0] == timed.tile.m && v[1] == timed.tile.n && v[2] > 0)
      return {kind, with_split_k(plan, FmaChoice::Kernel::tiled, timed.tile, v[2]), 0};
    known += fmt::format(" {},{},1", timed.tile.m, timed.tile.n);
  }
  fail(ErrorKind::argument, "GRIDSTRIDE_MATMUL_ONE_PASS_TILE is '{}'; it must be rows,columns,splits, and {} has{}",
       text, name_of(kind), known);
}

OnePassChoice fastest(std::initializer_list<OnePass> kinds, const MatmulPlan& plan, const Properties& gpu) {
  const MatmulGeometry& g = plan.geometry;
  if (g.m < g.n && g.m <= thin_rows) return fastest(kinds, plan.transposed(), gpu);
  if (const std::string text = setting("matmul_one_pass_tile"); !text.empty())
    return forced_tile(*kinds.begin(), plan, text, gpu);

  auto best = std::tuple(HUGE_VAL, OnePass::dmma, FmaTile{}, std::int64_t{1});
  for (const OnePass kind : kinds) {
    for (const TimedTile& timed : one_pass_tiles(kind, plan.c.dtype(), gpu)) {
      const FmaTile& tile = timed.tile;
      const std::int64_t tiles = g.batches * ceil_div(g.m, tile.m) * ceil_div(g.n, tile.n);
      for (std::int64_t together = 0; together <= tile.resident; ++together) {
        const std::int64_t k_splits =
            std::clamp<std::int64_t>(together * gpu.multiprocessors / tiles, 1, ceil_div(g.k, 2 * tile.k));
        if (!may_split_k(g, k_splits)) continue;
        const double time = microseconds_of(plan, timed, tiles, k_splits, gpu);
        if (time < std::get<0>(best)) best = {time, kind, tile, k_splits};
      }
    }
  }
  const auto& [time, kind, tile, k_splits] = best;
  return {kind, with_split_k(plan, FmaChoice::Kernel::tiled, tile, k_splits), time};
}

}  // namespace

std::string OnePassChoice::description() const {
  const std::string name = fmt::format("tensor cores, {} {}x{}", name_of(kind), tiling.tile.m, tiling.tile.n);
  return tiling.k_splits > 1 ? fmt::format("{}, K in {} parts", name, tiling.k_splits) : name;
}

std::span<const TimedTile> one_pass_tiles(OnePass kind, DType dtype, const Properties& gpu) {
  if (kind == OnePass::tf32) return tf32_tiles;
  std::span<const TimedTile> tiles = dtype == DType::f32 ? std::span<const TimedTile>(dmma_f32_tiles) : dmma_f64_tiles;
  while (staged_output_bytes(tiles.front().tile, dtype) > gpu.shared_per_block) tiles = tiles.subspan(1);
  return tiles;
}

std::optional<OnePassChoice> choose_one_pass(const MatmulPlan& plan, const Properties& gpu) {
  const MatmulGeometry& g = plan.geometry;
  if (plan.precision == Precision::fma || g.k == 0 || gpu.arch < 80) return std::nullopt;
  const bool is_f32 = plan.c.dtype() == DType::f32;
  const bool has_tf32 = gpu.arch == 90 && is_f32 && g.k >= least_tf32_k;
  const std::string forced = setting("matmul_path");
  if (forced == "dmma") return fastest({OnePass::dmma}, plan, gpu);
  if (forced == "tf32" && has_tf32) return fastest({OnePass::tf32}, plan, gpu);

  // The other GPUs have few f64 units, and only Hopper has enough of them to beat FMA on f32.
  const bool pays =
      is_f32 ? gpu.arch == 90 && !is_f32_faster_in_fma(plan) : nvidia_architecture(gpu.arch).has_fast_f64_tensor();
  if (!pays || !suits_tiles(g) || !forced.empty() || !setting("matmul_tile").empty()) return std::nullopt;
  return has_tf32 ? fastest({OnePass::tf32, OnePass::dmma}, plan, gpu) : fastest({OnePass::dmma}, plan, gpu);
}

OnePassKernel one_pass_kernel(const OnePassChoice& choice, const Properties& gpu) {
  const MatmulPlan& plan = choice.tiling.plan;
  const FmaTile& tile = choice.tiling.tile;
  const DType dtype = plan.c.dtype();
  const std::int64_t pieces = choice.kind == OnePass::tf32 ? 4 * tile.n * tile.k * 4 : 0;
  const std::int64_t stage =
      slice_bytes(tile.m, tile.k, plan.geometry.a, dtype) + slice_bytes(tile.n, tile.k, plan.geometry.b, dtype);
  const std::int64_t room = gpu.shared_per_multiprocessor / tile.resident - 2 * kib - pieces;
  const std::int64_t stages = std::clamp<std::int64_t>(room / stage, 2, most_stages(tile));
  Program program{fmt::format("backends/cuda/matmul/kernels/{}.cu", name_of(choice.kind)),
                  fma_defines(plan, tile, true)};
  program.defines.emplace_back("STAGES", stages);
  return {std::move(program), std::max(pieces + stages * stage, staged_output_bytes(tile, dtype))};
}

}  // namespace gridstride::cuda
