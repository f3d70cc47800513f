#include "workbench/check/fold.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "core/fail.hpp"

namespace gridstride::workbench {
namespace {

constexpr std::array<std::string_view, 7> functions{"sum", "mean", "min", "max", "cumsum", "sort", "flip"};

bool keeps_length(const std::string& function) {
  return function == "cumsum" || function == "sort" || function == "flip";
}
bool adds(const std::string& function) { return function == "sum" || function == "mean" || function == "cumsum"; }

/// Works on one line of values in place. A result of one number is left at the end.
template <class T>
void apply(const std::string& function, std::span<T> line) {
  const auto is_nan = [](T value) { return std::isnan(value); };
  if (adds(function)) {
    std::partial_sum(line.begin(), line.end(), line.begin());
    if (function == "mean") line.back() /= static_cast<T>(line.size());
  } else if (function == "flip") {
    std::ranges::reverse(line);
  } else if (function == "sort") {
    std::sort(line.begin(), std::partition(line.begin(), line.end(), std::not_fn(is_nan)));
  } else if (const auto nan = std::ranges::find_if(line, is_nan); nan != line.end()) {
    line.back() = *nan;
  } else {
    line.back() = function == "min" ? std::ranges::min(line) : std::ranges::max(line);
  }
}

template <class T>
Array along_last_axis(const std::string& function, const Array& array) {
  std::vector<T> values = array.to_vector<T>();
  const std::int64_t length = array.shape(-1);
  for (std::int64_t at = 0; at < array.size(); at += length) apply(function, std::span(values).subspan(at, length));
  const Array lines = Array::of(values).reshape(array.shape());
  return keeps_length(function) ? lines : lines.slice(array.ndim() - 1, length - 1, length);
}

/// Sums are worked in the widest type of their kind, so that the kernel's rounding is the only one that counts.
Array in_widest_type(const std::string& function, const Array& array) {
  if (array.shape(-1) == 0 && !keeps_length(function)) {
    if (function != "sum") fail(ErrorKind::argument, "no elements have a {}", function);
    Shape shape = array.shape();
    shape.back() = 1;
    return Array::zeros(shape, array.dtype());
  }
  const bool is_real = is_float(array.dtype()) || function == "mean";
  // Unsigned sums wrap, where signed ones would be undefined.
  const Array result = is_real                                         ? along_last_axis<double>(function, array)
                       : adds(function) || array.dtype() == DType::u64 ? along_last_axis<std::uint64_t>(function, array)
                                                                       : along_last_axis<std::int64_t>(function, array);
  return result.astype(!adds(function) ? array.dtype() : is_real ? DType::f64 : DType::i64);
}

}  // namespace

bool is_fold(const std::string& function) { return std::ranges::count(functions, function) > 0; }

Folded fold(const std::string& function, const Array& array, const FoldOptions& options) {
  if (!options.axis) {
    const Array values = in_widest_type(function, array.reshape({array.size()}));
    return {values.reshape(keeps_length(function) ? array.shape() : Shape{}), adds(function) ? array.size() : 1};
  }
  const int axis = *options.axis + (*options.axis < 0 ? array.ndim() : 0);
  if (axis < 0 || axis >= array.ndim()) {
    fail(ErrorKind::argument, "{} has no axis {}; give it a shape such as 64x256", describe(array), *options.axis);
  }
  std::vector<int> order(array.ndim());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[axis], order.back());
  const Array values = in_widest_type(function, array.permute(order)).permute(order);
  return {keeps_length(function) || options.keeps_axis ? values : values.select(axis, 0),
          adds(function) ? array.shape(axis) : 1};
}

}  // namespace gridstride::workbench
