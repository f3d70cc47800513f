#include "gridstride/map.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/plans/map.hpp"
#include "core/fail.hpp"
#include "core/trace.hpp"
#include "gridstride/settings.hpp"
#include "ops/map/launch_cache.hpp"
#include "reference/map.hpp"

namespace gridstride {
namespace {

/// Moves an axis to a later place, and keeps the order of the others.
void move_axis(Layout& layout, std::size_t from, std::size_t to) {
  const auto move = [&](auto& values) { std::rotate(&values[from], &values[from] + 1, &values[to] + 1); };
  move(layout.shape);
  for (Strides& strides : layout.strides) move(strides);
}

/// Orders the axes as the output lies in memory, so that writes are as close together as they can be.
Layout in_output_order(Layout layout) {
  const Strides& out = layout.strides.back();
  for (std::size_t axis = out.size(); axis-- > 0;) {
    std::size_t place = axis;
    while (place + 1 < out.size() && std::abs(out[place + 1]) > std::abs(out[axis])) ++place;
    move_axis(layout, axis, place);
  }
  return layout.collapsed();
}

/// The axis along which the largest input that crosses the output's order has its closest neighbours.
std::optional<std::size_t> crossing_axis(const MapPlan& plan) {
  std::optional<std::size_t> found;
  std::int64_t largest = 0;
  for (std::size_t input = 0; input < plan.binding.inputs.size(); ++input) {
    const Strides& strides = plan.layout.strides[input];
    std::size_t closest = strides.size() - 1;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (strides[axis] != 0 && std::abs(strides[axis]) < std::abs(strides[closest])) closest = axis;
    }
    if (closest + 1 == strides.size() || plan.binding.inputs[input].bytes() <= largest) continue;
    found = closest;
    largest = plan.binding.inputs[input].bytes();
  }
  return found;
}

void choose_path(MapPlan& plan) {
  const std::string forced = setting("map_path");
  if (forced == "packed") return;
  if (forced == "strided") {
    plan.path = MapPath::strided;
    return;
  }
  if (!forced.empty() && forced != "tiled") {
    fail(ErrorKind::argument, "the setting map_path is '{}', and can be packed, strided or tiled", forced);
  }
  Layout& layout = plan.layout;
  if (const auto axis = crossing_axis(plan)) {
    move_axis(layout, *axis, layout.shape.size() - 2);
    constexpr std::int64_t worth_a_tile = 256;
    if (layout.shape.end()[-2] * layout.shape.back() >= worth_a_tile) plan.path = MapPath::tiled;
  }
  if (forced.empty()) return;
  plan.path = MapPath::tiled;
  if (layout.shape.size() > 1) return;
  layout.shape.insert(layout.shape.begin(), 1);
  for (Strides& strides : layout.strides) strides.insert(strides.begin(), 0);
}

/// Whether writing the output could change an element of an input that has yet to be read.
bool has_hazard(const MapPlan& plan) {
  for (std::size_t at = 0; at < plan.binding.inputs.size(); ++at) {
    const Array& input = plan.binding.inputs[at];
    if (!input.overlaps(plan.out)) continue;
    const bool same_start = start_address(input) == start_address(plan.out);
    const bool same_walk = plan.layout.strides[at] == plan.layout.strides.back();
    if (!same_start || !same_walk || size_of(input.dtype()) != size_of(plan.out.dtype())) return true;
  }
  return false;
}

/// `relaunch` is only set where one launch did all the work.
void run(expr::Binding binding, const Array& out, const Queue& queue, MapRelaunch* relaunch = nullptr) {
  Layout layout = binding.layout();
  layout.strides.push_back(out.strides());
  MapPlan plan{std::move(binding), out, in_output_order(std::move(layout))};

  // Dozens of inputs with many uneven axes each are made plain first. That leaves three axes at most.
  const bool too_many_strides = plan.layout.shape.size() * plan.layout.strides.size() > max_map_strides;
  if (too_many_strides) {
    for (Array& input : plan.binding.inputs) input = input.broadcast_to(out.shape()).contiguous(queue.stream);
  }
  if (too_many_strides || has_hazard(plan)) {
    const Array apart = queue.empty(out.shape(), out.dtype());
    run(std::move(plan.binding), apart, queue);
    copy(apart, out, queue.stream);
    return;
  }
  choose_path(plan);
  plan.relaunch = relaunch;
  dispatch(plan, queue);
}

void check_writable(const Array& out) {
  for (int axis = 0; axis < out.ndim(); ++axis) {
    if (out.stride(axis) == 0 && out.shape(axis) > 1) {
      fail(ErrorKind::argument, "map: out is broadcast along axis {}, so {} results would share one element", axis,
           out.shape(axis));
    }
  }
}

}  // namespace

Array map(std::string_view expression, const std::vector<NamedArray>& inputs, const MapOptions& options) {
  if (options.out && options.out->is_conjugated()) {
    MapOptions stored = options;
    stored.out = options.out->conj();
    map(expression, inputs, stored);
    copy(*options.out, *stored.out, options.stream);
    return *options.out;
  }
  LaunchCache cache(expression, inputs, options);
  if (std::optional<Array> result = cache.relaunch()) return *std::move(result);

  expr::Binding binding = expr::bind(expression, inputs, options);
  const Queue queue{binding.device, options.stream};
  Array out = options.out ? *options.out : queue.empty(binding.shape, binding.expression->type());
  if (out.size() == 0) return out;
  check_writable(out);
  const auto typed = binding.expression;
  MapRelaunch relaunch;
  run(std::move(binding), out, queue, cache.applies() ? &relaunch : nullptr);
  if (relaunch) cache.insert(*typed, out, std::move(relaunch));
  return out;
}

MapSummary summarize_map(std::string_view expression, const std::vector<NamedArray>& inputs,
                         const MapOptions& options) {
  const expr::Binding binding = expr::bind(expression, inputs, options);
  const auto size = static_cast<double>(element_count(binding.shape));
  MapSummary summary{.shape = binding.shape, .dtype = binding.expression->type()};
  const double result_bytes = size * static_cast<double>(size_of(summary.dtype));
  summary.work = {result_bytes, size * binding.expression->cost(), binding.expression->uses(DType::f64), result_bytes};
  for (const Array& input : binding.inputs) {
    summary.work.bytes += static_cast<double>(input.bytes());
    summary.work.largest_array_bytes = std::max(summary.work.largest_array_bytes, static_cast<double>(input.bytes()));
  }
  for (const int position : binding.expression->input_positions) summary.names.push_back(inputs[position].name);
  summary.uses_positions = !binding.expression->coordinates.empty();
  return summary;
}

Verdict verify_map(std::string_view expression, const std::vector<NamedArray>& inputs, const Array& result,
                   const MapOptions& options) {
  const expr::Binding binding = expr::bind(expression, inputs, options);
  const Queue queue{binding.device, options.stream};
  const HiddenPath hidden;
  const auto to_host = [&](const Array& array) {
    return array.to(Device::cpu(), array.device() == queue.device ? queue.stream : Stream());
  };
  expr::Binding on_host = binding;
  for (Array& input : on_host.inputs) input = to_host(input);

  const auto device_values = [&](int step) {
    expr::Binding part = binding;
    part.expression = expr::finish(
        {.typed = needed_for(binding.expression->typed, step), .input_types = binding.expression->input_types});
    const Array values = queue.empty(part.shape, part.expression->type());
    run(std::move(part), values, queue);
    return to_host(values);
  };
  return reference::check_map(on_host, to_host(result), device_values);
}

}  // namespace gridstride
