#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "gridstride/array.hpp"

// The functions of a check that work along an axis, or over a whole array: sum, mean, min, max, cumsum, sort and flip.
namespace gridstride::workbench {

struct FoldOptions {
  std::optional<int> axis;  ///< negative from the end; without one, all the elements in order
  bool keeps_axis = false;  ///< NumPy's keepdims
};

struct Folded {
  Array values;
  std::int64_t terms = 1;  ///< the most that were added up for one element
};

bool is_fold(const std::string& function);

Folded fold(const std::string& function, const Array& array, const FoldOptions& options);

}  // namespace gridstride::workbench
