#include "backends/gpu/matmul/tiles.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <tuple>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "gridstride/settings.hpp"

namespace gridstride {
namespace {

struct RatedTile {
  FmaTile tile;
  double rate;  ///< multiply-adds a clock on one full multiprocessor, from timings on an H100
};

constexpr std::array<RatedTile, 7> f32_tiles{{
    {{256, 128, 8, 16, 8, 1}, 95},
    {{128, 128, 16, 8, 8, 2}, 94},
    {{64, 128, 16, 8, 8, 3}, 91},
    {{128, 64, 16, 8, 8, 3}, 90},
    {{64, 64, 16, 4, 4, 4}, 60},
    {{32, 32, 32, 4, 4, 6}, 55},
    {{16, 128, 32, 4, 4, 4}, 45},
}};

constexpr std::array<RatedTile, 3> f64_tiles{{
    {{64, 128, 8, 8, 4, 2}, 45},
    {{32, 32, 16, 4, 4, 8}, 30},
    {{16, 128, 16, 4, 4, 4}, 30},
}};

std::span<const RatedTile> rated_tiles(DType dtype) {
  return dtype == DType::f32 ? std::span<const RatedTile>(f32_tiles) : f64_tiles;
}

// For an OpenCL device that is a CPU, or has little local memory.
constexpr FmaTile modest_tile{32, 32, 8, 4, 4, 1};

// In clocks.
constexpr double load_latency = 900;
constexpr double second_kernel = 4000;

constexpr std::int64_t thin_rows = 32;
constexpr std::int64_t most_k_splits = 1024;

bool is_tiny(const MatmulGeometry& g) { return g.m * g.n <= 32; }

/// With one row, no value of B is used twice, so there is nothing for shared memory to save.
bool is_one_line(const MatmulGeometry& g) { return std::min(g.m, g.n) == 1 && g.k >= 512; }

/// The clocks that the busiest multiprocessor needs: for its arithmetic, or for waiting on one load after another.
double cost_of(const MatmulGeometry& g, const RatedTile& rated, std::int64_t k_splits, std::int64_t multiprocessors) {
  const FmaTile& tile = rated.tile;
  const std::int64_t blocks =
      ceil_div(g.batches * ceil_div(g.m, tile.m) * ceil_div(g.n, tile.n) * k_splits, multiprocessors);
  const auto rounds = static_cast<double>(ceil_div(ceil_div(g.k, k_splits), tile.k));
  const double arithmetic = static_cast<double>(tile.m * tile.n * tile.k) / rated.rate;
  const auto wave = [&](std::int64_t together) {
    if (together == 0) return 0.0;
    const double filled = 0.78 + 0.22 * static_cast<double>(together) / static_cast<double>(tile.resident);
    return (rounds + 1) * std::max(static_cast<double>(together) * arithmetic / filled, load_latency + arithmetic / 2);
  };
  const std::int64_t full_waves = blocks / tile.resident;
  const double summing =
      k_splits == 1 ? 0 : second_kernel + static_cast<double>(k_splits * g.batches * g.m * g.n) / 200;
  return static_cast<double>(full_waves) * wave(tile.resident) + wave(blocks % tile.resident) + summing;
}

FmaChoice forced_tile(const MatmulPlan& plan, const std::string& text, const DeviceInfo& device) {
  const Shape v = parse_shape(text);
  const bool well_formed = v.size() == 7 && element_count(v) > 0 && v[3] % 4 == 0 && v[4] % 4 == 0 && v[2] % 8 == 0 &&
                           v[0] % v[3] == 0 && v[1] % v[4] == 0;
  if (!well_formed) {
    fail(ErrorKind::argument,
         "GRIDSTRIDE_MATMUL_TILE is '{}'; it must be m,n,k,thread_m,thread_n,resident,splits, as in 128,128,16,8,8,2,1",
         text);
  }
  const FmaTile tile{v[0], v[1], v[2], v[3], v[4], v[5]};
  check_launch({}, {tile.threads()}, device.limits);
  return with_split_k(plan, FmaChoice::Kernel::tiled, tile, v[6]);
}

FmaChoice best_tile(const MatmulPlan& plan, const DeviceInfo& device) {
  const MatmulGeometry& g = plan.geometry;
  FmaTile best = modest_tile;
  std::int64_t best_k_splits = 1;
  double least = 1e300;
  for (const RatedTile& rated : rated_tiles(plan.c.dtype())) {
    const FmaTile& tile = rated.tile;
    if (!device.is_gpu || tile.threads() > device.limits.threads_per_block ||
        tile.shared_elements() * size_of(plan.c.dtype()) > device.limits.shared_bytes) {
      continue;
    }
    const std::int64_t tiles = g.batches * ceil_div(g.m, tile.m) * ceil_div(g.n, tile.n);
    for (std::int64_t together = 0; together <= tile.resident; ++together) {
      const std::int64_t k_splits = std::clamp<std::int64_t>(together * device.compute_units / tiles, 1,
                                                             std::min(most_k_splits, ceil_div(g.k + 1, 2 * tile.k)));
      const double cost = cost_of(g, rated, k_splits, device.compute_units);
      if (cost <= least && may_split_k(g, k_splits))
        std::tie(least, best, best_k_splits) = std::tuple(cost, tile, k_splits);
    }
  }
  FmaChoice choice = with_split_k(plan, FmaChoice::Kernel::tiled, best, best_k_splits);
  choice.clocks = least;
  return choice;
}

Define real_type(const MatmulPlan& plan) { return {"REAL", plan.c.dtype() == DType::f32 ? "float" : "double"}; }

/// With more outputs than a GPU has threads, each thread of the split-K reduction needs several loads in flight.
std::int64_t sums_per_thread(const MatmulPlan& plan) { return plan.geometry.m * plan.geometry.n > (1 << 19) ? 4 : 1; }

/// Appends the epilogue's arguments.
Arguments with_epilogue(Arguments arguments, const MatmulPlan& plan) {
  for (const double scalar : {plan.alpha, plan.beta}) {
    plan.c.dtype() == DType::f32 ? arguments.add(static_cast<float>(scalar)) : arguments.add(scalar);
  }
  if (plan.c.device().backend() == Backend::cuda) {
    arguments.add(plan.addend);
    arguments.add(plan.addend_strides);
  }
  return arguments;
}

}  // namespace

std::vector<FmaTile> fma_tiles(DType dtype) {
  std::vector<FmaTile> tiles(rated_tiles(dtype).size());
  std::ranges::transform(rated_tiles(dtype), tiles.begin(), &RatedTile::tile);
  return tiles;
}

std::int64_t FmaChoice::blocks() const {
  const MatmulGeometry& g = plan.geometry;
  if (kernel == Kernel::tiled) return g.batches * ceil_div(g.m, tile.m) * ceil_div(g.n, tile.n);
  return ceil_div(g.batches * g.m * g.n, kernel == Kernel::dot ? 1 : matmul_plain_threads);
}

std::int64_t FmaChoice::threads() const { return kernel == Kernel::tiled ? tile.threads() : matmul_plain_threads; }

std::string FmaChoice::description() const {
  const std::string name = kernel == Kernel::tiled ? fmt::format("tiled {}x{}", tile.m, tile.n)
                           : kernel == Kernel::dot ? "dot"
                                                   : "direct";
  return k_splits > 1 ? fmt::format("fma, {}, K in {} parts", name, k_splits) : "fma, " + name;
}

MatmulPlan FmaChoice::partial_sums(const Queue& queue) const {
  if (k_splits == 1) return plan;
  MatmulGeometry g = plan.geometry;
  g.c = {g.m * g.n, g.n, 1};
  const Array partials = queue.empty({k_splits * g.batches * g.m * g.n}, plan.c.dtype());
  return {plan.a, plan.b, partials, g, 1, 0, plan.precision, partials, g.c};
}

Arguments FmaChoice::multiply_arguments(const MatmulPlan& sums) const {
  Arguments arguments;
  arguments.reserve(10);
  for (const Array* array : {&sums.a, &sums.b, &sums.c}) arguments.add(*array);
  arguments.add(sums.geometry);
  arguments.add(k_per_split);
  return with_epilogue(std::move(arguments), sums);
}

Arguments FmaChoice::reduction_arguments(const MatmulPlan& sums) const {
  return with_epilogue(Arguments::of(sums.c, plan.c, plan.geometry, k_splits), plan);
}

std::int64_t FmaChoice::reduction_blocks() const {
  return ceil_div(plan.geometry.batches * plan.geometry.m * plan.geometry.n,
                  matmul_plain_threads * sums_per_thread(plan));
}

std::vector<Define> FmaChoice::plain_defines() const {
  return {real_type(plan), {"THREADS", matmul_plain_threads}, {"SUMS_PER_THREAD", sums_per_thread(plan)}};
}

bool may_split_k(const MatmulGeometry& g, std::int64_t k_splits) {
  return k_splits == 1 || k_splits * g.m * g.n <= std::max((g.m + g.n) * g.k, mib / g.batches);
}

FmaChoice with_split_k(const MatmulPlan& plan, FmaChoice::Kernel kernel, const FmaTile& tile, std::int64_t k_splits) {
  const std::int64_t k = std::max<std::int64_t>(plan.geometry.k, 1);
  const std::int64_t k_per_split = round_up(ceil_div(k, k_splits), tile.k);
  return {plan, kernel, tile, k_per_split, ceil_div(k, k_per_split)};
}

bool suits_tiles(const MatmulGeometry& g) { return !is_tiny(g) && !is_one_line(g) && g.k > 2; }

FmaChoice choose_fma(const MatmulPlan& plan, const DeviceInfo& device) {
  const MatmulGeometry& g = plan.geometry;
  // The narrow tiles are narrow in their rows.
  if (g.n < g.m && g.n <= thin_rows) return choose_fma(plan.transposed(), device);
  if (const std::string tile = setting("matmul_tile"); !tile.empty()) return forced_tile(plan, tile, device);

  const std::string forced = setting("matmul_path");
  const bool is_free = forced != "tiled" && forced != "direct" && forced != "dot";
  const std::int64_t outputs = g.batches * g.m * g.n;
  // The split-K factor that fills the device with threads, while each still has some steps to do.
  const auto filling_splits = [&](std::int64_t threads_per_output) {
    const std::int64_t wanted = 1536 * std::int64_t{device.compute_units} / (outputs * threads_per_output);
    return std::clamp<std::int64_t>(std::min(wanted, g.k / (32 * threads_per_output)), 1, most_k_splits);
  };
  if (forced == "dot" || (is_free && ((is_tiny(g) && g.k >= 128) || (is_one_line(g) && g.b.k == 1)))) {
    return with_split_k(plan, FmaChoice::Kernel::dot, modest_tile, filling_splits(matmul_plain_threads));
  }
  if (forced == "direct" || (is_free && !suits_tiles(g))) {
    return with_split_k(plan, FmaChoice::Kernel::direct, modest_tile, filling_splits(1));
  }
  return best_tile(plan, device);
}

bool has_aligned_vectors(const Array& first, std::int64_t unit_stride, std::int64_t other_stride,
                         std::int64_t batch_stride) {
  const std::int64_t element = size_of(first.dtype());
  return unit_stride == 1 && (start_address(first) | other_stride * element | batch_stride * element) % 16 == 0;
}

bool runs_along_k(const OperandStrides& s) { return s.k == 1 || (s.line != 1 && std::abs(s.k) < std::abs(s.line)); }

std::vector<Define> fma_defines(const MatmulPlan& plan, const FmaTile& tile, bool whole_vectors) {
  const auto aligned = [&](const Array& first, const OperandStrides& s, std::int64_t lines) {
    if (runs_along_k(s)) return has_aligned_vectors(first, s.k, s.line, s.batch);
    return has_aligned_vectors(first, s.line, s.k, s.batch) &&
           (!whole_vectors || lines * size_of(first.dtype()) % 16 == 0);
  };
  const MatmulGeometry& g = plan.geometry;
  return {real_type(plan),
          {"TILE_M", tile.m},
          {"TILE_N", tile.n},
          {"TILE_K", tile.k},
          {"THREAD_M", tile.thread_m},
          {"THREAD_N", tile.thread_n},
          {"RESIDENT", tile.resident},
          {"A_ALONG_K", runs_along_k(g.a)},
          {"B_ALONG_K", runs_along_k(g.b)},
          {"A_ALIGNED", aligned(plan.a, g.a, g.m)},
          {"B_ALIGNED", aligned(plan.b, g.b, g.n)}};
}

}  // namespace gridstride
