#include <algorithm>

#include "core/fail.hpp"
#include "core/runtime.hpp"
#include "ops/stream/walk.hpp"

namespace gridstride {
namespace {

/// Whether writing one slab of `out` could change an element that a later slab reads.
bool has_hazard(const StreamedArray& input, const Array& out) {
  if (!input.is_in_memory() || !input.whole().overlaps(out)) return false;
  const Array& read = input.whole();
  return start_address(read) != start_address(out) || read.shape() != out.shape() || read.strides() != out.strides() ||
         size_of(read.dtype()) != size_of(out.dtype());
}

/// A map whose arguments have been checked, before any slab is read.
class SlabMap {
 public:
  SlabMap(std::string_view expression, const std::vector<NamedStreamedArray>& inputs,
          const std::optional<StreamedArray>& out, const MapOptions& options)
      : expression_(expression), options_(options) {
    if (options.out || options.block) {
      fail(ErrorKind::argument, "map: in slabs, the options cannot hold an out or a block; pass out by itself");
    }
    std::vector<NamedArray> outlines;
    for (const auto& [name, array] : inputs) {
      if (!array.shape()) array.whole();
      outlines.push_back({name, array.outline()});
    }
    MapOptions outlined = options;
    outlined.device.reset();
    if (out) outlined.out = out->outline();
    summary_ = summarize_map(expression, outlines, outlined);

    walk_ = {.shape = summary_.shape, .may_reorder = out.has_value(), .operation = "map: "};
    for (const auto& [name, array] : inputs) {
      if (std::ranges::count(summary_.names, name) == 0) continue;
      names_.push_back(name);
      walk_.feeds.push_back({array});
      if (out && has_hazard(array, out->whole())) walk_.may_cut = false;
    }
    if (out) walk_.feeds.push_back({*out});
    if (!out) walk_.result_bytes = size_of(summary_.dtype);
    options_.device = options.device.value_or(out ? out->whole().device() : Device::cpu());
  }

  void walk(const SlabOptions& slabs, const SlabConsumer& consume) const {
    walk_slabs(walk_, slabs, *options_.device, consume);
  }

  /// One slab of the result, on the device. It is `out` itself where that lies there.
  Array compute(const Slab& slab, const std::vector<Array>& parts, const std::optional<Array>& out) const {
    const Queue queue{*options_.device, options_.stream};
    std::vector<NamedArray> inputs;
    inputs.reserve(names_.size());
    for (std::size_t k = 0; k < names_.size(); ++k) {
      inputs.push_back({names_[k], parts[k].to(queue.device, queue.stream)});
    }
    MapOptions options = options_;
    options.shape = slab.shape;
    options.block = Block{summary_.shape, slab.start};
    options.out = out && out->device() == queue.device ? *out : queue.empty(slab.shape, summary_.dtype);
    return map(expression_, inputs, options);
  }

 private:
  std::string_view expression_;
  MapOptions options_;
  MapSummary summary_;
  std::vector<std::string> names_;  ///< of the first feeds
  Walk walk_;
};

}  // namespace

void map_in_slabs(std::string_view expression, const std::vector<NamedStreamedArray>& inputs, const StreamedArray& out,
                  const MapOptions& options, const SlabOptions& slabs) {
  const Device home = memory_to_write(out, "map: ").device();
  const SlabMap map(expression, inputs, out, options);
  map.walk(slabs, [&](const Slab& slab, const std::vector<Array>& parts) {
    const Array result = map.compute(slab, parts, parts.back());
    if (result.device() != home) copy(result, parts.back(), options.stream);
  });
}

void map_in_slabs(std::string_view expression, const std::vector<NamedStreamedArray>& inputs, const SlabWriter& write,
                  const MapOptions& options, const SlabOptions& slabs) {
  const SlabMap map(expression, inputs, std::nullopt, options);
  map.walk(slabs, [&](const Slab& slab, const std::vector<Array>& parts) {
    write(slab, map.compute(slab, parts, std::nullopt).to(Device::cpu(), options.stream));
  });
}

}  // namespace gridstride
