#pragma once

#include "core/runtime.hpp"

namespace gridstride {

/// Whether `b` is the transpose of the very memory that `a` views, with any conjugation left aside. One copy can then
/// serve for both, so that the back end still sees a symmetric product.
inline bool are_transposes(const Array& a, const Array& b) {
  if (start_address(a) != start_address(b) || a.dtype() != b.dtype() || a.ndim() < 2) return false;
  const Array turned = a.transpose();
  return a.overlaps(b) && turned.shape() == b.shape() && turned.strides() == b.strides();
}

}  // namespace gridstride
