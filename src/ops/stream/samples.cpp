#include "ops/stream/samples.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace gridstride {
namespace {

void check_table(const StreamedSamples& streamed) {
  if (!streamed.columns_are_dimensions) return;
  if (streamed.inputs.size() != 1 || !streamed.expressions.empty() ||
      streamed.inputs[0].array.shape().value_or(Shape{}).size() < 2) {
    fail(ErrorKind::argument, "histogram: columns can be the dimensions only of one table, with no expression");
  }
}

MapSummary summary_of(const std::string& expression, const Samples& none) {
  return summarize_map(expression, none.inputs, {.shape = Shape{0, 1}});
}

/// Unknown if a pipe's length is.
std::optional<Shape> common_shape(const StreamedSamples& streamed, const std::vector<Feed>& feeds) {
  std::optional<Shape> common = feeds.empty() ? Shape{} : feeds[0].outer_shape();
  for (std::size_t k = 1; k < feeds.size() && common; ++k) {
    const std::optional<Shape> shape = feeds[k].outer_shape();
    if (!shape) return std::nullopt;
    const bool is_weights = k == streamed.inputs.size();
    if (!streamed.expressions.empty()) {
      common = broadcast_shapes(*common, *shape);
    } else if (*common != (is_weights ? broadcast_shapes(*common, *shape) : *shape)) {
      fail(ErrorKind::argument, "histogram: the arrays must have one shape, but the first is {} and another {}",
           to_string(*common), to_string(*shape));
    }
  }
  return common;
}

}  // namespace

std::vector<StreamedArray> StreamedSamples::arrays() const {
  std::vector<StreamedArray> all;
  all.reserve(inputs.size() + 1);
  for (const NamedStreamedArray& input : inputs) all.push_back(input.array);
  if (weights) all.push_back(*weights);
  return all;
}

Samples StreamedSamples::whole() const {
  check_table(*this);
  std::vector<Array> parts;
  for (const StreamedArray& array : arrays()) parts.push_back(array.whole());
  return samples_of(*this, parts);
}

Samples samples_of(const StreamedSamples& streamed, const std::vector<Array>& parts) {
  Samples samples{.expressions = streamed.expressions};
  if (parts.size() > streamed.inputs.size()) samples.weights = parts.back();
  if (streamed.columns_are_dimensions) {
    for (std::int64_t k = 0; k < parts[0].shape(-1); ++k) samples.inputs.push_back({"", parts[0].select(-1, k)});
    return samples;
  }
  for (std::size_t k = 0; k < streamed.inputs.size(); ++k) {
    samples.inputs.push_back({streamed.inputs[k].name, parts[k]});
  }
  return samples;
}

Samples no_samples(const StreamedSamples& streamed) {
  check_table(streamed);
  std::vector<Array> parts;
  for (const StreamedArray& array : streamed.arrays()) parts.push_back(Array::empty({0, 1}, array.dtype()));
  if (streamed.columns_are_dimensions) {
    parts[0] = Array::empty({0, 1, streamed.inputs[0].array.shape()->back()}, parts[0].dtype());
  }
  return samples_of(streamed, parts);
}

Walk walk_of(const StreamedSamples& streamed) {
  const Samples none = no_samples(streamed);
  Walk walk{.operation = "histogram: "};
  for (const StreamedArray& array : streamed.arrays()) walk.feeds.push_back({array});
  if (streamed.columns_are_dimensions) walk.feeds[0].inner_axes = 1;
  walk.shape = common_shape(streamed, walk.feeds);
  // A position would start again in each slab.
  walk.may_cut = std::ranges::none_of(streamed.expressions,
                                      [&](const std::string& text) { return summary_of(text, none).uses_positions; });
  return walk;
}

std::vector<DType> dimension_types(const std::vector<StreamedSamples>& parts) {
  std::vector<DType> types;
  for (const StreamedSamples& part : parts) {
    const Samples none = no_samples(part);
    const std::size_t dimensions = none.expressions.empty() ? none.inputs.size() : none.expressions.size();
    for (std::size_t d = 0; d < dimensions; ++d) {
      const DType type =
          none.expressions.empty() ? none.inputs[d].array.dtype() : summary_of(none.expressions[d], none).dtype;
      if (types.size() == d) types.push_back(type);
      types[d] = promote(types[d], type);
    }
  }
  return types;
}

}  // namespace gridstride
