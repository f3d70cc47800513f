#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gridstride/array.hpp"
#include "gridstride/verdict.hpp"

namespace gridstride {

struct NamedArray {
  std::string name;
  Array array;
};

/// A name that stands for a number, as if that were written in the text.
struct NamedNumber {
  std::string name{};
  std::variant<bool, std::int64_t, std::uint64_t, double> value{};
  std::optional<DType> dtype{};       ///< without one, it takes the type of the array that it meets
  std::optional<double> imaginary{};  ///< makes the number complex, with `value` as its real part
};

/// Where a result lies within a larger array. Both have the result's number of axes.
struct Block {
  Shape whole;
  Shape start;
};

struct MapOptions {
  std::optional<Shape> shape{};    ///< broadcast with the inputs' shapes
  std::optional<DType> dtype{};    ///< casts the result
  std::optional<Device> device{};  ///< for an expression with no inputs; otherwise the inputs' own
  std::optional<Array> out{};      ///< receives the result, cast to its type; may be an input
  Stream stream{};
  std::vector<NamedNumber> numbers{};
  std::optional<Block> block{};  ///< positions such as `i` and `rows` are then those of the whole
};

/// Evaluates an expression over named arrays, element by element, in one pass and with NumPy 2's results.
Array map(std::string_view expression, const std::vector<NamedArray>& inputs, const MapOptions& options = {});

/// What `map` would do with the same arguments.
struct MapSummary {
  Shape shape;
  DType dtype = DType::f32;
  Work work;                       ///< for Device::best_for
  std::vector<std::string> names;  ///< of the inputs that the expression uses
  bool uses_positions = false;     ///< such as `i` and `rows`
};

/// Checks the arguments, and computes nothing.
MapSummary summarize_map(std::string_view expression, const std::vector<NamedArray>& inputs,
                         const MapOptions& options = {});

/// Compares `result` with plain loops on the host: functions such as `sin` within 8 ulp, and all else bit for bit.
/// Pass the arguments that `map` had, on the same device, which is asked for its values of each inner function.
Verdict verify_map(std::string_view expression, const std::vector<NamedArray>& inputs, const Array& result,
                   const MapOptions& options = {});

}  // namespace gridstride
