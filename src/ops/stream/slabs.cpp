#include "gridstride/slabs.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "core/fail.hpp"

namespace gridstride {
namespace {

std::int64_t steps_along(std::int64_t extent, std::int64_t step) { return (extent + step - 1) / step; }

}  // namespace

Slabs::Slabs(Shape whole, std::int64_t most_elements, std::vector<int> order)
    : whole_(std::move(whole)), order_(std::move(order)), steps_(whole_.size()) {
  element_count(whole_);
  if (most_elements < 1) fail(ErrorKind::argument, "a slab must hold at least one element, not {}", most_elements);
  std::vector<int> row_major(whole_.size());
  std::iota(row_major.begin(), row_major.end(), 0);
  if (order_.empty()) order_ = row_major;
  if (!std::ranges::is_permutation(order_, row_major)) {
    fail(ErrorKind::argument, "the order of slabs must name each axis of {} once, from 0", to_string(whole_));
  }

  std::int64_t room = most_elements;
  for (const int axis : order_ | std::views::reverse) {
    const std::int64_t extent = whole_[axis];
    steps_[axis] = std::max<std::int64_t>(std::min(extent, room), 1);
    room /= std::max<std::int64_t>(extent, 1);
    size_ *= steps_along(extent, steps_[axis]);
  }
}

Slab Slabs::operator[](std::int64_t index) const {
  if (index < 0 || index >= size_) fail(ErrorKind::argument, "there is no slab {} among {}", index, size_);
  Slab slab{Shape(whole_.size()), steps_};
  for (const int axis : order_ | std::views::reverse) {
    const std::int64_t count = steps_along(whole_[axis], steps_[axis]);
    slab.start[axis] = index % count * steps_[axis];
    slab.shape[axis] = std::min(steps_[axis], whole_[axis] - slab.start[axis]);
    index /= count;
  }
  return slab;
}

Array part_of(Array array, const Slab& slab) {
  if (std::ssize(slab.start) != array.ndim() || std::ssize(slab.shape) != array.ndim()) {
    fail(ErrorKind::argument, "a slab of {} cannot be a part of {}", to_string(slab.shape), describe(array));
  }
  for (int axis = 0; axis < array.ndim(); ++axis) {
    array = array.slice(axis, slab.start[axis], slab.start[axis] + slab.shape[axis]);
  }
  return array;
}

}  // namespace gridstride
