#pragma once

#include <cstdint>
#include <vector>

#include "gridstride/histogram.hpp"

// Ways to choose a histogram's bins.
namespace gridstride {

/// Gives each dimension of bool, or of 8- or 16-bit integers, one bin for each value: of its type, or of its range if
/// that is in whole numbers. Other dimensions keep their `bins`, and all do if there would be over 2^24 together.
std::vector<Bins> per_value_bins(const std::vector<DType>& types, const std::vector<Bins>& bins);

/// The edges of even bins, as numpy.linspace rounds them: each operation to `worked_in`, and the result to `type`.
/// Both are f16, f32 or f64. Some edges come out equal if the range is too narrow.
Array even_edges(std::int64_t bins, Range range, DType worked_in, DType type);

}  // namespace gridstride
