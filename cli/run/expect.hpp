#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gridstride/kernel.hpp"
#include "gridstride/map.hpp"

// What --expect works out, and how it compares.
namespace gridstride::cli {

struct Expected {
  Array values;
  /// How many numbers were added up for each element, which says how much rounding to allow for.
  std::int64_t terms = 1;
  bool is_one_total = false;  ///< a single sum or the like stands for each of several elements
  /// The type that the kernel rounded to, where what is compared was worked out from its arrays in a wider one.
  std::optional<DType> rounded_as;
};

/// Works out an expression for the array `target`, on the CPU. Beside `map`'s own it has the functions matmul,
/// transpose, histogram, and those of run_fold.hpp. `inputs` are the kernel's arguments, with numbers as scalars.
Expected evaluate_expectation(const std::string& expression, const std::vector<NamedArray>& inputs, const Array& target,
                              const Kernel& kernel);

/// Works out the left side of a check such as sum(out)=sum(in).
Expected evaluate_subject(const std::string& expression, const std::vector<NamedArray>& arguments,
                          const Kernel& kernel);

struct Tolerance {
  std::optional<double> relative;
  std::optional<double> absolute;
};

struct Comparison {
  std::int64_t wrong = 0;
  std::string message;  ///< how many differ, the first and the worst; or that none does
};

/// Floats agree within `absolute + relative * |expected|`, and NaN agrees with NaN. Integers must be equal unless a
/// tolerance is given.
Comparison compare(const std::string& name, const Array& got, const Expected& expected, const Tolerance& tolerance);

/// `values` in the shape of `target`: reshaped if they are as many, and otherwise broadcast.
Array shaped_like(const Array& values, const Array& target);

}  // namespace gridstride::cli
