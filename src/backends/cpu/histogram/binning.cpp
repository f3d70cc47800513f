#include "backends/cpu/histogram/binning.hpp"

#include <algorithm>
#include <limits>

#include "backends/cpu/map/loops.hpp"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/histogram/binning.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// The rules mix 32- and 64-bit lanes, which the compiler pairs up well from plain loops without branches. Highway
// compiles those once for each kind of processor. gpu/histogram/kernels/rule.inc explains the rules.
HWY_BEFORE_NAMESPACE();
namespace gridstride::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// At -O2 a loop is only vectorised if it plainly has no remainder.
HWY_INLINE std::size_t whole_groups(std::int64_t count) {
  return static_cast<std::size_t>(count + loop_group - 1) & ~std::size_t{loop_group - 1};
}

template <class Key, class BinOf>
HWY_INLINE void place_each(const BinRule& rule, const void* untyped, std::int64_t count,
                           std::uint32_t* HWY_RESTRICT slots, BinOf bin_of) {
  const auto* HWY_RESTRICT keys = static_cast<const Key*>(untyped);
  const Key low = rule.constants.low.as<Key>();
  const Key high = rule.constants.high.as<Key>();
  const std::uint32_t bins = rule.constants.bins;
  for (std::size_t k = 0, end = whole_groups(count); k < end; ++k) {
    const Key key = keys[k];
    // Masks, because the compiler will not vectorise a choice that has arithmetic on floats in one arm only.
    const std::uint32_t inside = -static_cast<std::uint32_t>((key >= low) & (key <= high));
    const std::uint32_t outside = bins + (key < low ? slot_below : key > high ? slot_above : slot_nan);
    slots[k] = (bin_of(key) & inside) | (outside & ~inside);
  }
}

template <class Key>
HWY_NOINLINE void place_by_shift(const BinRule& rule, const void* HWY_RESTRICT keys, std::int64_t count,
                                 std::uint32_t* HWY_RESTRICT slots) {
  using Unsigned = std::make_unsigned_t<Key>;
  const auto low = rule.constants.low.as<Unsigned>();
  const Unsigned shift = rule.constants.shift;
  const std::uint32_t last = rule.constants.bins - 1;
  place_each<Key>(rule, keys, count, slots, [=](Key key) {
    return std::min(static_cast<std::uint32_t>((static_cast<Unsigned>(key) - low) >> shift), last);
  });
}

/// The nearest f16, for a value within its range. Adding a number whose last bit is worth an f16's does the rounding.
template <class Real>
HWY_INLINE Real nearest_f16(Real value) {
  using Bits = hwy::MakeSigned<Real>;
  constexpr Bits exponent_bits = __builtin_bit_cast(Bits, std::numeric_limits<Real>::infinity());
  constexpr Bits least_normal = __builtin_bit_cast(Bits, Real{0x1p-14});
  const Bits power = __builtin_bit_cast(Bits, value) & exponent_bits;
  const Real large = __builtin_bit_cast(Real, power < least_normal ? least_normal : power) *
                     (Real{0x1.8p-10} / std::numeric_limits<Real>::epsilon());
  return value + large - large;
}

/// Edge k as NumPy computes it.
template <class Work, class Rounded, class Real>
HWY_INLINE auto even_edge(std::int32_t k, Real start, Real step) {
  Real product = static_cast<Real>(k) * step;
  if constexpr (std::is_same_v<Work, Half>) product = nearest_f16(product);
  if constexpr (std::is_same_v<Rounded, Half>) {
    return static_cast<float>(nearest_f16(product + start));
  } else {
    return static_cast<Rounded>(product + start);
  }
}

template <class Key, class Work, class Rounded>
HWY_NOINLINE void place_evenly(const BinRule& rule, const void* HWY_RESTRICT keys, std::int64_t count,
                               std::uint32_t* HWY_RESTRICT slots) {
  using Bits = hwy::MakeUnsigned<Key>;
  using Real = std::conditional_t<std::is_same_v<Work, double>, double, float>;
  // Around this value, a float's low bits are the nearest integer. Unlike a cast, that is defined for any key.
  constexpr Key integers = Key{1.5} / std::numeric_limits<Key>::epsilon();
  const auto origin = rule.constants.origin.as<Key>();
  const auto scale = rule.constants.scale.as<Key>();
  const auto start = rule.constants.start.as<Real>();
  const auto step = rule.constants.step.as<Real>();
  const std::uint32_t last = rule.constants.bins - 1;
  place_each<Key>(rule, keys, count, slots, [=](Key key) {
    const Bits scaled =
        __builtin_bit_cast(Bits, (key - origin) * scale + integers) - __builtin_bit_cast(Bits, integers);
    const auto nearest = static_cast<std::int32_t>(std::min(static_cast<std::uint32_t>(scaled), last));
    const auto edge = even_edge<Work, Rounded>(nearest, start, step);
    return static_cast<std::uint32_t>(nearest - (key < edge ? 1 : 0));
  });
}

template <class Key>
void place_evenly_as(const BinRule& rule, const void* keys, std::int64_t count, std::uint32_t* slots) {
  if (rule.worked_in == DType::f32) return place_evenly<Key, float, float>(rule, keys, count, slots);
  if (rule.rounded_to == DType::f32) return place_evenly<Key, double, float>(rule, keys, count, slots);
  place_evenly<Key, double, double>(rule, keys, count, slots);
}

/// A bin's number is how many thresholds the key has reached. For a few, comparing with each beats any search.
template <class Key>
HWY_NOINLINE void place_by_comparing(const BinRule& rule, const void* HWY_RESTRICT untyped, std::int64_t count,
                                     std::uint32_t* HWY_RESTRICT slots) {
  const auto* HWY_RESTRICT keys = static_cast<const Key*>(untyped);
  const std::uint32_t bins = rule.constants.bins;
  place_each<Key>(rule, keys, count, slots, [](Key) { return 0U; });
  for (const Key threshold : std::span(rule.thresholds<Key>(), bins - 1)) {
    for (std::size_t k = 0, end = whole_groups(count); k < end; ++k) {
      slots[k] += static_cast<std::uint32_t>((keys[k] >= threshold) & (slots[k] < bins));
    }
  }
}

void place_among_few(const BinRule& rule, const void* keys, std::int64_t count, std::uint32_t* slots) {
  switch (rule.key) {
    case DType::f32: return place_by_comparing<float>(rule, keys, count, slots);
    case DType::f64: return place_by_comparing<double>(rule, keys, count, slots);
    case DType::i64: return place_by_comparing<std::int64_t>(rule, keys, count, slots);
    default: return place_by_comparing<std::uint64_t>(rule, keys, count, slots);
  }
}

void place_by_arithmetic(const BinRule& rule, const void* keys, std::int64_t count, std::uint32_t* slots) {
  if (rule.worked_in == DType::f16) return place_evenly<float, Half, Half>(rule, keys, count, slots);
  if (rule.rounded_to == DType::f16) return place_evenly<float, double, Half>(rule, keys, count, slots);
  switch (rule.key) {
    case DType::f32: return place_evenly_as<float>(rule, keys, count, slots);
    case DType::f64: return place_evenly_as<double>(rule, keys, count, slots);
    case DType::i32: return place_by_shift<std::int32_t>(rule, keys, count, slots);
    case DType::u32: return place_by_shift<std::uint32_t>(rule, keys, count, slots);
    case DType::i64: return place_by_shift<std::int64_t>(rule, keys, count, slots);
    default: return place_by_shift<std::uint64_t>(rule, keys, count, slots);
  }
}

void join(std::uint64_t* HWY_RESTRICT slots, std::uint64_t bins, const std::uint32_t* HWY_RESTRICT next,
          std::uint64_t next_bins, std::int64_t count) {
  for (std::size_t k = 0, end = whole_groups(count); k < end; ++k) {
    const std::uint64_t own = slots[k];
    const std::uint64_t other = next[k];
    const auto either = [&](std::uint64_t outside) { return (own == bins + outside) | (other == next_bins + outside); };
    const std::uint64_t outside = either(slot_nan) ? slot_nan : either(slot_below) ? slot_below : slot_above;
    slots[k] = ((own < bins) & (other < next_bins)) ? own * next_bins + other : bins * next_bins + outside;
  }
}

template <class Real>
void survey_as(const Real* values, std::int64_t count, Survey& survey) {
  const hn::ScalableTag<Real> lanes;
  const auto infinity = hn::Inf(lanes);
  auto least = infinity;
  auto greatest = hn::Neg(infinity);
  auto not_finite = hn::FirstN(lanes, 0);
  for (std::int64_t k = 0; k < count; k += static_cast<std::int64_t>(hn::Lanes(lanes))) {
    const auto value = hn::LoadU(lanes, values + k);
    const auto present = hn::FirstN(lanes, std::min<std::int64_t>(count - k, 64));
    const auto counts = hn::And(hn::IsFinite(value), present);
    not_finite = hn::Or(not_finite, hn::Xor(counts, present));
    least = hn::Min(least, hn::IfThenElse(counts, value, infinity));
    greatest = hn::Max(greatest, hn::IfThenElse(counts, value, hn::Neg(infinity)));
  }
  survey.merge({{hn::GetLane(hn::MinOfLanes(lanes, least)), hn::GetLane(hn::MaxOfLanes(lanes, greatest))},
                hn::AllFalse(lanes, not_finite)});
}

void survey_values(DType type, const void* values, std::int64_t count, Survey& survey) {
  if (type == DType::f32) return survey_as(static_cast<const float*>(values), count, survey);
  survey_as(static_cast<const double*>(values), count, survey);
}

}  // namespace gridstride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridstride::cpu {
namespace {

HWY_EXPORT(place_by_arithmetic);
HWY_EXPORT(place_among_few);
HWY_EXPORT(join);
HWY_EXPORT(survey_values);

template <class Key>
void place_by_search(const BinRule& rule, const void* untyped, std::int64_t count, std::uint32_t* slots) {
  const auto* const keys = static_cast<const Key*>(untyped);
  const Key* const thresholds = rule.thresholds<Key>();
  const std::uint32_t* const guide = rule.guide();
  const GuideCells<Key> cell_of(rule);
  const Key low = rule.constants.low.as<Key>();
  const Key high = rule.constants.high.as<Key>();
  const std::uint32_t bins = rule.constants.bins;
  for (std::int64_t k = 0; k < count; ++k) {
    const Key key = keys[k];
    const std::int64_t cell = cell_of(key);
    const std::uint32_t entry = guide[cell];
    const Key* const first = thresholds + entry / 4;
    // Past the last threshold lies padding or the guide, so `*first` can be read even for an empty cell.
    const Key* const found = (entry & 2) != 0 ? std::upper_bound(first, thresholds + guide[cell + 1] / 4, key)
                                              : first + (entry & static_cast<std::uint32_t>(*first <= key));
    const std::uint32_t outside = bins + (key < low ? slot_below : key > high ? slot_above : slot_nan);
    slots[k] = key >= low && key <= high ? static_cast<std::uint32_t>(found - thresholds) : outside;
  }
}

}  // namespace

void find_slots(const BinRule& rule, const void* keys, std::int64_t count, std::uint32_t* slots) {
  if (rule.kind != BinRule::Kind::search) return HWY_DYNAMIC_DISPATCH(place_by_arithmetic)(rule, keys, count, slots);
  if (rule.constants.bins <= BinRule::few_bins) return HWY_DYNAMIC_DISPATCH(place_among_few)(rule, keys, count, slots);
  switch (rule.key) {
    case DType::f32: return place_by_search<float>(rule, keys, count, slots);
    case DType::i64: return place_by_search<std::int64_t>(rule, keys, count, slots);
    case DType::u64: return place_by_search<std::uint64_t>(rule, keys, count, slots);
    default: return place_by_search<double>(rule, keys, count, slots);
  }
}

void join_slots(std::uint64_t* slots, std::uint64_t bins, const std::uint32_t* next, std::uint32_t next_bins,
                std::int64_t count) {
  HWY_DYNAMIC_DISPATCH(join)(slots, bins, next, next_bins, count);
}

void add_to_survey(DType type, const void* values, std::int64_t count, Survey& survey) {
  HWY_DYNAMIC_DISPATCH(survey_values)(type, values, count, survey);
}

}  // namespace gridstride::cpu
#endif
