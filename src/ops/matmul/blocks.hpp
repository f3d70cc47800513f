#pragma once

#include "core/runtime.hpp"

namespace gridstride {

/// Like Array::overlaps, but exact for two blocks of one matrix, whose lines alternate in memory. A factorization
/// multiplies such blocks into a third.
inline bool may_share_elements(const Array& one, const Array& other) {
  if (!one.overlaps(other)) return false;
  if (one.ndim() != 2 || other.ndim() != 2 || one.dtype() != other.dtype()) return true;
  const auto by_rows = [](const Array& block) { return block.stride(1) == 1 ? block : block.transpose(); };
  const bool is_in_order = start_address(one) <= start_address(other);
  const Array first = by_rows(is_in_order ? one : other);
  const Array second = by_rows(is_in_order ? other : one);
  const std::int64_t leading = first.stride(0);
  const std::int64_t bytes = start_address(second) - start_address(first);
  const std::int64_t element = size_of(one.dtype());
  if (first.stride(1) != 1 || second.strides() != first.strides() || bytes % element != 0) return true;
  if (leading < std::max(first.shape(1), second.shape(1))) return true;
  const std::int64_t row = bytes / element / leading;
  const std::int64_t column = bytes / element % leading;
  const bool wraps = column + second.shape(1) > leading;
  return (row < first.shape(0) && column < first.shape(1)) || (wraps && row + 1 < first.shape(0));
}

}  // namespace gridstride
