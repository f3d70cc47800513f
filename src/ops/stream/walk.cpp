#include "ops/stream/walk.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "core/fail.hpp"
#include "ops/stream/read_ahead.hpp"
#include "ops/stream/streamed_array.hpp"

namespace gridstride {
namespace {

/// The CPU works on a slab that is still in its caches from being read. A GPU wants few, long copies.
std::int64_t default_slab_bytes(Device device) {
  constexpr std::int64_t most = std::int64_t{32} << 20;
  constexpr std::int64_t for_each_thread = std::int64_t{2} << 20;
  return device.is_cpu() ? std::min(for_each_thread * device.info().compute_units, most) : most;
}

std::int64_t bytes_of(const Walk& walk) {
  std::int64_t bytes = 0;
  for (const Feed& feed : walk.feeds) bytes += feed.array.bytes();
  return bytes;
}

/// Whether a feed has an element for each of the walk's. A smaller one, such as a dark frame, is broadcast.
bool is_full(const Feed& feed, const Walk& walk) {
  const std::optional<Shape> outer = feed.outer_shape();
  return walk.shape ? outer == walk.shape : !outer || element_count(*outer) != 1;
}

/// Whether a feed's slabs are read one after another into buffers.
bool is_buffered(const Feed& feed, const Walk& walk) {
  return is_full(feed, walk) && (!walk.shape || feed.array.state().is_sequential());
}

/// The axes as the largest mapped file or source stores them, the slowest first. Empty for row-major order.
std::vector<int> storage_order(const Walk& walk) {
  Strides strides;
  std::int64_t largest = 0;
  for (const Feed& feed : walk.feeds) {
    const StreamedArray::State& state = feed.array.state();
    if (!walk.may_reorder || is_buffered(feed, walk)) return {};
    if (!is_full(feed, walk) || (state.memory && !state.release) || feed.array.bytes() <= largest) continue;
    strides = state.memory ? state.memory->strides() : state.source->strides;
    largest = feed.array.bytes();
  }
  std::vector<int> order(strides.empty() ? 0 : walk.shape->size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int axis) { return std::pair(-std::abs(strides[axis]), axis); });
  return order;
}

/// What a feed gives to a slab of the walk: its own extents of 1 stay, and its inner axes are whole.
Slab own_slab(const Feed& feed, const Slab& slab) {
  Slab own{Shape(feed.array.shape()->size()), *feed.array.shape()};
  const std::int64_t outer_axes = std::ssize(own.shape) - feed.inner_axes;
  for (std::int64_t axis = 0; axis < outer_axes; ++axis) {
    if (own.shape[axis] == 1) continue;
    own.start[axis] = slab.start.end()[axis - outer_axes];
    own.shape[axis] = slab.shape.end()[axis - outer_axes];
  }
  return own;
}

/// One slab of every feed, with the memory that it is read into.
struct SlabBuffer {
  Slab slab;
  std::vector<Array> parts;
  std::vector<Array> storage;
  std::int64_t bytes = 0;  ///< of the walk's total, that this slab accounts for
};

class SlabReader {
 public:
  SlabReader(const Walk& walk, std::int64_t most_elements) : walk_(walk), most_elements_(most_elements) {
    if (walk.shape) slabs_.emplace(*walk.shape, most_elements, storage_order(walk));
    for (const Feed& feed : walk.feeds) {
      StreamedArray::State& state = feed.array.state();
      readers_.push_back(is_buffered(feed, walk) ? &state.rewound_reader() : nullptr);
      if (readers_.back() != nullptr && std::ranges::count(readers_, readers_.back()) > 1) {
        fail(ErrorKind::argument, "{}one streamed file is given twice; open it once for each use", walk.operation);
      }
      if (readers_.back() == nullptr && state.is_sequential()) state.whole();
    }
  }

  /// Returns whether another slab follows.
  bool fill(SlabBuffer& buffer) {
    buffer.slab = slabs_ ? (*slabs_)[index_] : Slab{{elements_read_}, {most_elements_}};
    buffer.parts.clear();
    buffer.storage.resize(readers_.size());
    buffer.bytes = 0;
    const std::int64_t wanted = element_count(buffer.slab.shape);
    std::optional<std::int64_t> got;
    for (std::size_t k = 0; k < readers_.size(); ++k) {
      const Feed& feed = walk_.feeds[k];
      if (readers_[k] != nullptr) {
        buffer.parts.push_back(read_next(k, wanted, buffer, got));
      } else {
        buffer.parts.push_back(slabs_ ? feed.array.state().read(own_slab(feed, buffer.slab))
                                      : feed.array.whole().reshape(feed.inner_shape()));
      }
      if (is_full(feed, walk_)) {
        buffer.bytes += buffer.parts.back().bytes();
      } else if (index_ == 0) {
        buffer.bytes += feed.array.bytes();
      }
    }
    elements_read_ += got.value_or(wanted);
    ++index_;
    return slabs_ ? index_ < slabs_->size() : got == most_elements_;
  }

 private:
  /// `got` is how many elements the feeds before this one gave.
  Array read_next(std::size_t k, std::int64_t wanted, SlabBuffer& buffer, std::optional<std::int64_t>& got) {
    const Shape inner = walk_.feeds[k].inner_shape();
    const std::int64_t width = element_count(inner);
    Array& storage = buffer.storage[k];
    if (storage.size() == 0) storage = Array::empty({most_elements_ * width}, readers_[k]->dtype());
    const std::int64_t count = width == 0 ? wanted : readers_[k]->read(storage.data(), wanted * width) / width;
    if (got.value_or(count) != count) {
      fail(ErrorKind::argument, "{}one array ends after {} values, and another goes on", walk_.operation,
           elements_read_ + std::min(*got, count));
    }
    got = count;
    if (!slabs_) buffer.slab.shape = {count};
    Shape shape = buffer.slab.shape;
    shape.insert(shape.end(), inner.begin(), inner.end());
    return storage.slice(0, 0, count * width).reshape(shape);
  }

  const Walk& walk_;
  std::int64_t most_elements_;
  std::optional<Slabs> slabs_;
  std::vector<ChunkReader*> readers_;  ///< one a feed; null unless it is buffered
  std::int64_t index_ = 0;
  std::int64_t elements_read_ = 0;
};

void release_pages(const Walk& walk) {
  for (const Feed& feed : walk.feeds) {
    if (const auto& release = feed.array.state().release) release();
  }
}

}  // namespace

std::optional<Shape> Feed::outer_shape() const {
  std::optional<Shape> shape = array.shape();
  if (shape) shape->resize(shape->size() - inner_axes);
  return shape;
}

Shape Feed::inner_shape() const {
  return inner_axes == 0 ? Shape{} : Shape(array.shape()->end() - inner_axes, array.shape()->end());
}

Pass::Pass(SlabProgress::Pass kind, const std::vector<Walk>& walks, const SlabOptions& options, Device device)
    : options_(options), slab_bytes_(options.slab_bytes.value_or(default_slab_bytes(device))), progress_{.pass = kind} {
  if (std::ranges::all_of(walks, [](const Walk& walk) { return walk.shape.has_value(); })) {
    for (const Walk& walk : walks) progress_.bytes_total += bytes_of(walk);
  }
  advance(0);
}

void Pass::advance(std::int64_t bytes) {
  progress_.bytes_done += bytes;
  if (options_.progress) options_.progress(progress_);
}

void Pass::heed_stop() const {
  if (options_.stop.stop_requested()) fail(ErrorKind::device, "the work was stopped on request");
}

void Pass::walk_whole(const Walk& walk, const SlabConsumer& consume) {
  std::vector<Array> parts;
  parts.reserve(walk.feeds.size());
  for (const Feed& feed : walk.feeds) parts.push_back(feed.array.whole());
  const Shape shape = walk.shape ? *walk.shape : *walk.feeds.front().outer_shape();
  consume({Shape(shape.size()), shape}, parts);
  release_pages(walk);
  advance(bytes_of(walk));
}

void Pass::walk(const Walk& walk, const SlabConsumer& consume) {
  heed_stop();
  std::int64_t element_bytes = walk.result_bytes;
  for (const Feed& feed : walk.feeds) element_bytes += element_count(feed.inner_shape()) * size_of(feed.array.dtype());
  const std::int64_t most = std::max<std::int64_t>(slab_bytes_ / std::max<std::int64_t>(element_bytes, 1), 1);
  if (!walk.may_cut || (walk.shape && element_count(*walk.shape) <= most)) return walk_whole(walk, consume);

  SlabReader reader(walk, most);
  std::array<SlabBuffer, read_ahead_stages> buffers;
  const auto fill = [&](std::size_t stage) { return reader.fill(buffers[stage]); };
  const auto hand_over = [&](std::size_t stage) {
    heed_stop();
    consume(buffers[stage].slab, buffers[stage].parts);
    release_pages(walk);
    advance(buffers[stage].bytes);
  };
  const bool reads = !std::ranges::all_of(walk.feeds, &StreamedArray::is_in_memory, &Feed::array);
  if (options_.read_ahead && reads && read_ahead(fill, hand_over)) return;
  for (bool more = true; more;) {
    more = fill(0);
    hand_over(0);
  }
}

void walk_slabs(const Walk& walk, const SlabOptions& options, Device device, const SlabConsumer& consume) {
  Pass(SlabProgress::Pass::compute, {walk}, options, device).walk(walk, consume);
}

const Array& memory_to_write(const StreamedArray& out, const char* operation) {
  if (!out.is_in_memory()) fail(ErrorKind::argument, "{}out must be an array in memory, or a mapped one", operation);
  return out.whole();
}

void for_each_slab(const std::vector<StreamedArray>& arrays, const SlabConsumer& consume, const SlabOptions& options) {
  Walk walk{.shape = Shape{}};
  for (const StreamedArray& array : arrays) {
    walk.feeds.push_back({array});
    if (walk.shape) walk.shape = array.shape() ? broadcast_shapes(*walk.shape, *array.shape()) : array.shape();
  }
  walk_slabs(walk, options, Device::cpu(), consume);
}

}  // namespace gridstride
