#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "expr/operation.hpp"
#include "gridstride/dtype.hpp"

namespace gridstride::expr {

/// One value of a typed expression. Casts are explicit, so an operation's operands have one type. The exceptions
/// are the condition of `where`, and a comparison of i64 with u64.
struct Step {
  Op op = Op::literal;
  DType type = DType::boolean;
  std::array<int, 3> from{};  ///< earlier steps
  std::uint64_t value = 0;    ///< a literal's bits, an input's number, or a Coordinate

  std::span<const int> operands() const { return std::span(from).first(info(op).operands); }
  auto operator<=>(const Step&) const = default;
};

/// In the order of evaluation. The last is the result.
using Steps = std::vector<Step>;

/// The steps that `result` needs, ending with it.
Steps needed_for(const Steps& steps, int result);

/// A literal step's value. 64-bit integers may round.
double literal_value(const Step& step);

/// Collects steps. One that was added before is not added again, so a repeated subexpression is computed once.
class StepBuilder {
 public:
  int add(const Step& step);
  /// The result has the type of the last operand, or is bool for a test.
  int apply(Op op, std::initializer_list<int> operands);
  /// Returns `step` itself if it has that type. Refuses to drop an imaginary part.
  int cast(int step, DType type);
  /// An integer wraps to the type's width.
  int integer(std::uint64_t value, DType type);
  int real(double value, DType type);

  /// The complex value with these parts, which are both f32 or both f64.
  int complex(int real, int imag);
  /// Op::real or Op::imag of a complex value. Of one that was made from parts, it is that part.
  int part(Op op, int step);

  DType type(int step) const { return steps_[step].type; }
  const Steps& steps() const { return steps_; }

 private:
  Steps steps_;
  std::map<Step, int> known_;
};

}  // namespace gridstride::expr
