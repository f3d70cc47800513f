#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gridstride/shape.hpp"

namespace gridstride {

/// Several views of one shape, walked together in row-major order.
struct Layout {
  Shape shape;
  std::vector<Strides> strides;  ///< one a view

  /// The same walk in the fewest axes: extents of one go, and axes that continue each other merge.
  /// At least one axis remains.
  Layout collapsed() const;
};

/// Whether `from` broadcasts to exactly `to`.
bool broadcasts_to(const Shape& from, const Shape& to);

/// How far the element at row-major position `flat` lies from the first, in elements.
std::int64_t offset_of(std::int64_t flat, const Shape& shape, const Strides& strides);

/// Row-major position `flat` as "[3, 17]".
std::string format_index(std::int64_t flat, const Shape& shape);

}  // namespace gridstride
