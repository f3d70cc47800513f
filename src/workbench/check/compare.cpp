#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "core/fail.hpp"
#include "gridstride/io.hpp"
#include "workbench/check/expect.hpp"

namespace gridstride::workbench {
namespace {

struct Limits {
  double relative = 0;
  double absolute = 0;
};

double epsilon_of(DType dtype) {
  return dtype == DType::f16 ? 0x1p-10 : dtype == DType::bf16 ? 0x1p-7 : dtype == DType::f32 ? 0x1p-23 : 0x1p-52;
}

/// Rounding grows as the root of the terms added, and where terms cancel it is of their size, not the result's.
Limits default_limits(DType dtype, const Expected& expected) {
  if (!is_float(dtype)) return {};
  const Array flat = expected.values.reshape({-1});
  std::vector<double> sample = flat.slice(0, 0, flat.size(), flat.size() / 10007 + 1).to_vector<double>();
  std::erase_if(sample, [](double value) { return !std::isfinite(value); });
  for (double& value : sample) value = std::abs(value);
  std::ranges::sort(sample);
  const double typical = sample.empty() ? 0 : sample[sample.size() / 2];

  // A 16-bit result is rounded once, from f32. A result checked against f32 can be no closer than f32.
  const DType worked_in = dtype == DType::f64 && expected.values.dtype() != DType::f32 ? DType::f64 : DType::f32;
  const double growth = std::max(4.0, std::sqrt(static_cast<double>(expected.terms)));
  const double relative = std::max(4 * epsilon_of(dtype), 4 * growth * epsilon_of(worked_in));
  const double absolute = relative * typical / (expected.terms > 1 ? 1 : 8);
  // Among whole numbers, being off by one is a mistake however large their neighbours are.
  const bool is_whole =
      std::ranges::all_of(sample, [](double value) { return value == std::trunc(value) && value < 0x1p24; });
  return {relative, is_whole ? std::min(absolute, 0.25) : absolute};
}

Shape index_of(std::int64_t flat, const Shape& shape) {
  Shape index = shape;
  for (std::int64_t& extent : index | std::views::reverse) flat /= std::exchange(extent, flat % extent);
  return index;
}

double element_at(const Array& array, const Shape& index) {
  Array element = array;
  for (const std::int64_t coordinate : index) element = element.select(0, coordinate);
  return element.to_vector<double>().front();
}

}  // namespace

CheckResult compare(const std::string& name, const Array& got, const Expected& expected, const Tolerance& tolerance) {
  const Limits fallback =
      default_limits(is_float(got.dtype()) ? expected.rounded_as.value_or(got.dtype()) : got.dtype(), expected);
  const Limits limits{tolerance.relative.value_or(fallback.relative), tolerance.absolute.value_or(fallback.absolute)};
  const Array wanted = is_float(got.dtype()) ? expected.values.astype(got.dtype()) : expected.values;

  // How far off each element is, and 0 where it agrees. Doubles cannot tell large 64-bit integers apart.
  const bool is_exact =
      !is_float(got.dtype()) && !is_float(wanted.dtype()) && limits.relative == 0 && limits.absolute == 0;
  const std::vector<NamedArray> inputs{{"a", is_exact ? got : got.astype(DType::f64)},
                                       {"b", wanted},
                                       {"rtol", Array::of({limits.relative})},
                                       {"atol", Array::of({limits.absolute})}};
  const Array gaps = map(is_exact ? "where(a == b, rtol * atol, maximum(abs(1.0 * a - b), 1))"
                                  : "where((a == b) | (isnan(a) & isnan(b)) | (isfinite(b) & (abs(a - b) <= atol + "
                                    "rtol * abs(1.0 * b))), 0,"
                                    "where(isnan(a - b), inf, abs(a - b)))",
                         inputs, {.dtype = DType::f64})
                         .contiguous();
  const auto gap = gaps.values<double>();
  CheckResult result{.subject = name,
                     .elements = got.size(),
                     .wrong = std::ssize(gap) - std::ranges::count(gap, 0.0),
                     .allowed = {limits.relative, limits.absolute}};
  if (result.ok()) {
    result.message = got.size() == 1 ? fmt::format("{} is {}, as expected", name, format_element(got, 0))
                                     : fmt::format("all {} elements of {} are as expected", got.size(), name);
    return result;
  }

  const auto element = [&](std::int64_t at) {
    const Shape index = index_of(at, got.shape());
    return WrongElement{index, element_at(got, index), element_at(wanted, index)};
  };
  const auto in_words = [&](std::int64_t at) {
    const std::string place = got.ndim() > 0 ? fmt::format("[{}]", fmt::join(index_of(at, got.shape()), ", ")) : "";
    return fmt::format("{}{} is {}, not {}", name, place, format_element(got, at), format_element(wanted, at));
  };
  const std::int64_t first = std::ranges::find_if(gap, [](double value) { return value != 0; }) - gap.begin();
  const std::int64_t worst = std::ranges::max_element(gap) - gap.begin();
  result.first = element(first);
  result.worst = element(worst);

  Message& message = result.message;
  if (got.ndim() > 0) {
    message += fmt::format("{} of the {} elements of {} {} wrong\n  first: ", result.wrong, got.size(), name,
                           result.wrong == 1 ? "is" : "are");
  }
  message += in_words(first);
  if (result.wrong > 1) message += "\n  worst: " + in_words(worst);
  if (is_float(got.dtype())) {
    message += "\n  allowed: " + Advice{Option::relative_tolerance, limits.relative} +
               Advice{Option::absolute_tolerance, limits.absolute};
  }
  if (expected.is_one_total) {
    message += fmt::format(
        "\n  if each block leaves a part of the result, combine them on the left, as in 'sum({})=...'", name);
  }
  return result;
}

}  // namespace gridstride::workbench
