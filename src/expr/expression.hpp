#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/layout.hpp"
#include "expr/steps.hpp"
#include "gridstride/map.hpp"

// From a user's text to something that any operation can fuse into its kernels:
//   bind()                      parses and types the text, and broadcasts the arrays
//   emit()                      writes it as a device function, for CUDA and OpenCL alike (expr/emit.hpp)
//   cpu::Evaluator              computes any range of its elements with SIMD (backends/cpu/map/evaluator.hpp)
namespace gridstride::expr {

inline constexpr std::size_t max_inputs = 64;

enum class Coordinate : std::uint8_t { i, row, col, rows, cols };
inline constexpr std::array<std::string_view, 5> coordinate_names{"i", "row", "col", "rows", "cols"};

/// A typed expression. It depends on the inputs' names and types, and not on their shapes or their device.
struct Expression {
  /// As NumPy would compute it.
  Steps typed;
  /// The same in fewer kinds of step, which are all that a back end has to know: see expr/lower.hpp.
  Steps steps;

  /// For each input that the text names: where it is in the caller's list, and its type.
  std::vector<int> input_positions;
  std::vector<DType> input_types;
  /// Those that `steps` read.
  std::vector<Coordinate> coordinates;

  /// The kernel argument of type `Literals` (see expr/emit.hpp), and the steps whose values it holds. Never empty.
  std::vector<std::uint64_t> literals;
  std::vector<int> literal_steps;

  /// No other expression in this process has the same.
  std::uint64_t serial = 0;

  DType type() const { return steps.back().type; }
  bool uses(DType wanted) const;
  /// Roughly the instructions for one element.
  double cost() const;
};

/// Completes an expression from its typed steps and inputs.
std::shared_ptr<const Expression> finish(Expression expression);

/// An expression with its arrays.
struct Binding {
  std::shared_ptr<const Expression> expression;
  /// In the expression's order, each with its own shape. None is a conjugated view: the steps do the conjugating.
  std::vector<Array> inputs;
  Shape shape;  ///< of the result
  Device device;
  std::optional<Block> block;

  /// One view of `shape` for each input, then one for each of the expression's coordinates. A coordinate's value is
  /// its `origin` plus the offset in its view, so it survives any merging or reordering of the axes.
  Layout layout() const;
  std::int64_t origin(Coordinate coordinate) const;
};

/// Checks the arguments as `map` does. A mistake in the text is reported with its column. The typed expression is
/// cached, so a repeated call costs well under a microsecond.
Binding bind(std::string_view text, const std::vector<NamedArray>& inputs, const MapOptions& options = {});

}  // namespace gridstride::expr
