#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "backends/plans/bin_rule.hpp"
#include "backends/plans/dispatch.hpp"
#include "core/layout.hpp"
#include "expr/expression.hpp"
#include "gridstride/histogram.hpp"

namespace gridstride {

/// One number of each sample: an array's element, or an expression's result.
struct SampleValue {
  DType type = DType::f32;
  int first_view = 0;  ///< an expression has its inputs from here on, then its coordinates
  const expr::Binding* binding = nullptr;

  const expr::Expression* expression() const { return binding != nullptr ? binding->expression.get() : nullptr; }
};

/// Where the samples are. Each position in `rows` has a histogram, which counts each position in `along`.
struct SampleSource {
  struct View {
    std::optional<Array> array;  ///< none for a coordinate, whose value is its offset
    std::int64_t origin = 0;     ///< the offset of the first sample
  };

  std::vector<View> views;
  Layout rows;   ///< in the result's order
  Layout along;  ///< in the order of memory
  std::vector<SampleValue> dimensions;
  std::optional<SampleValue> weight;

  std::int64_t row_count() const { return element_count(rows.shape); }
  std::int64_t row_length() const { return element_count(along.shape); }

  /// Whether neighbours in memory belong to different histograms, as the channels or columns of an image do.
  bool rows_interleave() const;

  /// The array's type if each sample is one of its elements and no more, and so can be counted by its bits.
  std::optional<DType> plain_type() const;
};

/// A sample lands in a slot: one of the bins, in row-major order, or one of these that follow them.
enum OutsideSlot : std::uint8_t { slot_below, slot_above, slot_nan, outside_slots };

/// Counts at least one sample into at least one histogram.
struct HistogramPlan {
  SampleSource source;
  std::vector<BinRule> rules;  ///< one a dimension
  std::int64_t bins = 0;       ///< of all dimensions together
  Array counts;                ///< rows x bins, contiguous; f64 with weights and i64 without
  Array outside;               ///< rows x outside_slots, likewise
  std::optional<Array> unset;  ///< the memory under both, if it holds nothing yet; otherwise they are added to

  std::int64_t slots() const { return bins + outside_slots; }
};

/// What has been seen of one dimension's values.
struct Survey {
  /// Of the finite ones, and reversed until there is one.
  Range range{std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity()};
  bool all_finite = true;

  void merge(const Survey& other) {
    range = {std::min(range.low, other.range.low), std::max(range.high, other.range.high)};
    all_finite = all_finite && other.all_finite;
  }
};

/// Adds a source with one row and one dimension to `survey`. Waits for the device.
struct RangePlan {
  SampleSource source;
  Survey* survey = nullptr;
};

/// The type in which a range is found.
inline DType range_type(const SampleSource& source) {
  return fits_f32(source.dimensions.front().type) ? DType::f32 : DType::f64;
}

/// The setting "histogram_path": empty, or else one of the back end's `paths`.
std::string forced_path(std::initializer_list<std::string_view> paths);
[[noreturn]] void refuse_path(const std::string& path, const char* reason);

GRIDSTRIDE_DECLARE_OPERATION(HistogramPlan)
GRIDSTRIDE_DECLARE_OPERATION(RangePlan)

}  // namespace gridstride
