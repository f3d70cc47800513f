#pragma once

#include <array>
#include <string>

#include "gridstride/saved_histogram.hpp"

namespace gridstride {

/// The keys of a saved histogram for the last axis of `Histogram::outside`.
inline constexpr std::array<const char*, 3> outside_keys{"below", "above", "nan"};

/// The value of the key "edges".
std::string edges_json(const Histogram& result);

}  // namespace gridstride
