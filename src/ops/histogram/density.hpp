#pragma once

#include "core/runtime.hpp"
#include "gridstride/histogram.hpp"

namespace gridstride {

/// Each count over its bin's size and its histogram's total, divided in NumPy's order.
Array density_of(const Histogram& counted, const Queue& queue);

}  // namespace gridstride
