#include "histogram/batches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "gridstride/error.hpp"

namespace gridstride::cli {
namespace {

/// Cuts an array into runs of at most `most` elements, each of which is itself an array.
class Cutter {
 public:
  Cutter(Shape whole, std::int64_t most) : whole_(std::move(whole)), most_(most), axis_(std::ssize(whole_) - 1) {
    for (; axis_ > 0 && slab_ * whole_[axis_] <= most; --axis_) slab_ *= whole_[axis_];
  }

  Shape shape_at(std::int64_t first) const {
    Shape shape = whole_;
    std::fill_n(shape.begin(), axis_, 1);
    shape[axis_] = std::min(most_ / slab_, whole_[axis_] - first / slab_ % whole_[axis_]);
    return shape;
  }

  /// The part of a smaller array that broadcasts against the run at `first`.
  Array part_of(Array smaller, std::int64_t first) const {
    const Shape shape = shape_at(first);
    const Strides strides = contiguous_strides(whole_);
    for (int back = -1; back >= -smaller.ndim(); --back) {
      const std::size_t axis = whole_.size() + back;
      const std::int64_t start = first / strides[axis] % whole_[axis];
      if (smaller.shape(back) > 1) smaller = smaller.slice(back, start, start + shape[axis]);
    }
    return smaller;
  }

 private:
  Shape whole_;
  std::int64_t most_;
  std::int64_t axis_;
  std::int64_t slab_ = 1;  ///< elements in one step along `axis_`
};

/// A batch with the memory that it is read into.
struct Slot {
  std::vector<Array> buffers;
  Batch batch;
};

class Batcher {
 public:
  Batcher(const std::vector<Feed>& feeds, const std::optional<Shape>& shape, std::int64_t most)
      : feeds_(feeds), most_(most) {
    if (shape) cutter_.emplace(*shape, most);
    if (shape) total_ = element_count(*shape);
  }

  /// Returns whether another batch follows.
  bool fill(Slot& slot) {
    const Shape shape = cutter_ ? cutter_->shape_at(next_) : Shape{most_};
    slot.batch = {.first = next_};
    slot.buffers.resize(feeds_.size());
    std::optional<std::int64_t> samples;
    for (std::size_t k = 0; k < feeds_.size(); ++k) {
      const auto& [reader, columns, held] = feeds_[k];
      if (reader == nullptr) {
        slot.batch.elements.push_back(cutter_ ? cutter_->part_of(held, next_) : held.reshape({}));
        continue;
      }
      const std::int64_t width = element_count(columns);
      if (slot.buffers[k].size() == 0) slot.buffers[k] = Array::empty({most_ * width}, reader->dtype());
      const std::int64_t got = reader->read(slot.buffers[k].data(), element_count(shape) * width) / width;
      if (samples.value_or(got) != got) {
        throw Error(ErrorKind::argument, fmt::format("histogram: one array ends after {} values, and another goes on",
                                                     next_ + std::min(*samples, got)));
      }
      samples = got;
      Shape own = cutter_ ? shape : Shape{got};
      own.insert(own.end(), columns.begin(), columns.end());
      slot.batch.elements.push_back(slot.buffers[k].slice(0, 0, got * width).reshape(own));
      slot.batch.bytes += slot.batch.elements.back().bytes();
    }
    next_ += samples.value_or(element_count(shape));
    return cutter_ ? next_ < total_ : samples == most_;
  }

 private:
  const std::vector<Feed>& feeds_;
  std::int64_t most_;
  std::optional<Cutter> cutter_;
  std::int64_t total_ = 0;
  std::int64_t next_ = 0;
};

}  // namespace

void read_in_batches(const std::vector<Feed>& feeds, const std::optional<Shape>& shape, std::int64_t most,
                     const std::function<void(const Batch&)>& consume) {
  std::array<Slot, 3> slots;
  std::mutex mutex;
  std::condition_variable_any changed;
  std::size_t filled = 0;
  std::size_t consumed = 0;
  bool ended = false;
  std::exception_ptr failure;
  const auto announce = [&](const auto& change) {
    const std::scoped_lock lock(mutex);
    change();
    changed.notify_all();
  };

  // If `consume` throws, the thread's destructor asks it to stop, and waits.
  const std::jthread reading([&](const std::stop_token& stop) {
    const auto wait_for_room = [&] {
      std::unique_lock lock(mutex);
      return changed.wait(lock, stop, [&] { return filled - consumed < slots.size(); }) && !stop.stop_requested();
    };
    try {
      Batcher batcher(feeds, shape, most);
      for (bool more = true; more && wait_for_room();) {
        more = batcher.fill(slots[filled % slots.size()]);
        announce([&] { ++filled; });
      }
    } catch (...) {
      failure = std::current_exception();
    }
    announce([&] { ended = true; });
  });

  const auto wait_for_batch = [&] {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return consumed < filled || ended; });
    return consumed < filled;
  };
  while (wait_for_batch()) {
    consume(slots[consumed % slots.size()].batch);
    announce([&] { ++consumed; });
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gridstride::cli
