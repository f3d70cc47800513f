#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "core/numbers.hpp"
#include "core/visit.hpp"

#include "ops/histogram/edges.hpp"

namespace gridstride {
namespace {

std::optional<BinRule> shift_rule(const Edges::Spacing& spacing, DType type) {
  const auto [low, high] = spacing.range;
  int exponent = 0;
  const bool width_is_power_of_two = std::frexp(spacing.step, &exponent) == 0.5 && exponent >= 1;
  const bool edges_are_exact = spacing.type == DType::f64 && std::max(-low, high) <= 0x1p52;
  if (is_float(type) || !width_is_power_of_two || !edges_are_exact) return std::nullopt;
  if (low != std::floor(low) || high != std::floor(high) || std::fmod(high - low, spacing.step) != 0)
    return std::nullopt;

  const auto least_and_greatest = [](DType integer) {
    const double values = integer == DType::boolean ? 2 : std::ldexp(1, 8 * static_cast<int>(size_of(integer)));
    return is_signed_integer(integer) ? Range{-values / 2, values / 2 - 1} : Range{0, values - 1};
  };
  BinRule rule{.kind = BinRule::Kind::shift, .key = size_of(type) < 4 ? DType::i32 : type};
  const Range keys = least_and_greatest(rule.key);
  if (low < keys.low || low > keys.high || exponent > 8 * size_of(rule.key)) return std::nullopt;

  rule.covers_type = low <= least_and_greatest(type).low && high > least_and_greatest(type).high;
  const auto as_key = [&](double value) {
    const auto whole = static_cast<std::int64_t>(value);
    return size_of(rule.key) == 4 ? Number(static_cast<std::uint32_t>(whole)) : Number(whole);
  };
  rule.constants = {
      .low = as_key(low), .high = as_key(std::min(high, keys.high)), .shift = static_cast<std::uint32_t>(exponent - 1)};
  return rule;
}

/// The nearest Key at or above `edge`, or at or below it. Keys then compare with it as they would with the edge.
template <class Key, class Edge>
Key key_beside(Edge edge, bool above) {
  const auto key = static_cast<Key>(edge);
  if constexpr (std::is_same_v<Key, float>) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    if (above ? key < edge : key > edge) return std::nextafter(key, above ? infinity : -infinity);
  }
  return key;
}

/// How far an edge before the last can lie from `k * step + low`. In f16 there are few edges, and the bound for any
/// would rule out most ranges, so they are measured.
double edge_error(Edges& edges, const Edges::Spacing& spacing) {
  if (spacing.type != DType::f16) return spacing.error();
  const std::span<const Half> values = edges.values().values<Half>();
  double error = 0;
  for (std::int64_t k = 0; k < edges.bins(); ++k) {
    error = std::max(error, std::abs(widen(values[k]) - (static_cast<double>(k) * spacing.step + spacing.range.low)));
  }
  return error;
}

template <class Key>
std::optional<BinRule> even_rule(Edges& edges, const Edges::Spacing& spacing) {
  constexpr DType key = dtype_of<Key>();
  const auto [low, high] = spacing.range;
  // Scaling must land within half a bin of the truth, so that the edge it names is one of the value's own two.
  const double scaling_error =
      unit_roundoff(key) * (std::abs(low) / spacing.step + 3 * static_cast<double>(edges.bins()));
  const double limit = key == DType::f32 || spacing.worked_in == DType::f32 ? 0x1p100 : 0x1p900;
  const bool in_reach = spacing.step > 1 / limit && std::max(-low, high) < limit;
  if (!in_reach || scaling_error + edge_error(edges, spacing) / spacing.step > 0.49) return std::nullopt;
  return BinRule{.kind = BinRule::Kind::even,
                 .key = key,
                 .worked_in = spacing.worked_in,
                 .rounded_to = spacing.type,
                 .constants = {.low = Number(key_beside<Key>(round_to(spacing.type, low), true)),
                               .high = Number(key_beside<Key>(round_to(spacing.type, high), false)),
                               .origin = Number::real(low, key),
                               .scale = Number::real(1 / spacing.step, key),
                               .start = Number::real(low, spacing.worked_in),
                               .step = Number::real(spacing.step, spacing.worked_in)}};
}

/// Spreads the cells over the finite thresholds, and returns each threshold's.
template <class Key>
std::vector<std::uint32_t> spread_cells(BinRule& rule, std::span<const Key> thresholds) {
  using Real = RealFor<Key>;
  const bool logarithmic = rule.logarithmic;
  const auto is_usable = [&](Key key) { return std::isfinite(key) && (!logarithmic || static_cast<float>(key) > 0); };
  const auto first = std::find_if(thresholds.begin(), thresholds.end(), is_usable);
  const auto last = std::find_if(thresholds.rbegin(), thresholds.rend(), is_usable);
  const bool any = first != thresholds.end();
  const Real origin = any ? guide_position(*first, logarithmic) : 0;
  const Real scale = any ? 1 / (guide_position(*last, logarithmic) - origin) : 0;
  rule.constants.origin = Number(origin);
  rule.constants.scale = Number(std::isnormal(scale) ? scale : Real{0});

  std::vector<std::uint32_t> cells(thresholds.size());
  std::ranges::transform(thresholds, cells.begin(), GuideCells<Key>(rule));
  return cells;
}

/// How many thresholds share a cell with the one before.
std::int64_t crowding(const std::vector<std::uint32_t>& cells) {
  std::int64_t crowded = 0;
  for (std::size_t k = 1; k < cells.size(); ++k) crowded += cells[k] == cells[k - 1] ? 1 : 0;
  return crowded;
}

/// `guide` starts as zeros.
void write_guide(const std::vector<std::uint32_t>& cells, std::span<std::uint32_t> guide) {
  for (const std::uint32_t cell : cells) ++guide[cell];
  std::uint32_t earlier = 0;
  for (std::uint32_t& entry : guide) {
    const std::uint32_t within = entry;
    entry = earlier * 4 + std::min(within, 2U);
    earlier += within;
  }
}

template <class Key, class Edge>
BinRule search_rule(const Array& edge_array, bool guided) {
  const Array converted = edge_array.astype(dtype_of<Edge>());
  const std::span<const Edge> edges = converted.values<Edge>();
  const std::int64_t inner = std::ssize(edges) - 2;
  // Many cells an edge while the table still fits in one kernel's arguments, then two. An f32 can number 2^22 of them.
  const std::int64_t cells = std::clamp<std::int64_t>(std::max(std::min(16 * inner, 7 * kib), 2 * inner), 64, 4 * mib);
  const std::int64_t guide_at = round_up(inner * std::int64_t{sizeof(Key)}, 16);

  BinRule rule{.kind = BinRule::Kind::search,
               .key = dtype_of<Key>(),
               .constants = {.low = Number(key_beside<Key>(edges.front(), true)),
                             .high = Number(key_beside<Key>(edges.back(), false)),
                             .cells = cells,
                             .guide_at = guide_at},
               .table = Array::zeros({round_up(guide_at + 4 * (cells + 1), 16)}, DType::u8)};
  const std::span thresholds(static_cast<Key*>(rule.table.data()), inner);
  for (std::int64_t k = 0; k < inner; ++k) thresholds[k] = key_beside<Key>(edges[k + 1], true);
  if (!guided) return rule;

  std::vector<std::uint32_t> cell_of = spread_cells<Key>(rule, thresholds);
  if (crowding(cell_of) > inner / 4) {
    BinRule by_ratio = rule;
    by_ratio.logarithmic = true;
    std::vector<std::uint32_t> by_ratio_cell_of = spread_cells<Key>(by_ratio, thresholds);
    if (crowding(by_ratio_cell_of) < crowding(cell_of)) {
      rule = by_ratio;
      cell_of = std::move(by_ratio_cell_of);
    }
  }
  write_guide(cell_of, rule.table.view(DType::u32).values<std::uint32_t>().subspan(guide_at / 4, cells + 1));
  return rule;
}

BinRule cheapest_rule(Edges& edges, DType type, bool avoid_f64, bool guided) {
  // Given edges can be narrower than the values, which the rules for even ones do not allow for.
  if (const auto& spacing = edges.spacing(); spacing && (spacing->type == DType::f64 || fits_f32(type))) {
    if (auto rule = shift_rule(*spacing, type)) return *rule;
    if (fits_f32(type) && (!avoid_f64 || spacing->worked_in != DType::f64)) {
      if (auto rule = even_rule<float>(edges, *spacing)) return *rule;
    }
    if (spacing->type != DType::f16 && (!fits_f32(type) || !avoid_f64)) {
      if (auto rule = even_rule<double>(edges, *spacing)) return *rule;
    }
  }
  if (fits_f32(type)) return search_rule<float, double>(edges.values(), guided);
  // NumPy compares in the promoted type, which is f64 or as good unless both sides are integers.
  switch (promote(type, edges.values().dtype())) {
    case DType::i64: return search_rule<std::int64_t, std::int64_t>(edges.values(), guided);
    case DType::u64: return search_rule<std::uint64_t, std::uint64_t>(edges.values(), guided);
    default: return search_rule<double, double>(edges.values(), guided);
  }
}

}  // namespace

BinRule make_rule(Edges& edges, DType type, bool avoid_f64, bool for_cpu) {
  BinRule rule = cheapest_rule(edges, type, avoid_f64, !for_cpu || edges.bins() > BinRule::few_bins);
  rule.constants.bins = static_cast<std::uint32_t>(edges.bins());
  return rule;
}

}  // namespace gridstride
