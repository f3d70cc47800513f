#pragma once

#include <cstdint>
#include <vector>

#include "gridstride/array.hpp"

namespace gridstride {

/// A rectangular part of an array. Both have an entry for each axis.
struct Slab {
  Shape start;
  Shape shape;

  bool operator==(const Slab&) const = default;
};

/// Slabs of at most `most_elements` each that cover a shape once. Each is one run of an array whose axes lie in
/// memory in `order`, the slowest first, and each starts where the one before it ends. No order means row-major.
class Slabs {
 public:
  Slabs(Shape whole, std::int64_t most_elements, std::vector<int> order = {});

  std::int64_t size() const { return size_; }
  Slab operator[](std::int64_t index) const;

 private:
  Shape whole_;
  std::vector<int> order_;
  Shape steps_;  ///< the shape of a slab that no edge cuts short
  std::int64_t size_ = 1;
};

/// The view of `array` that `slab` covers.
Array part_of(Array array, const Slab& slab);

}  // namespace gridstride
