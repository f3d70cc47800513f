#include "expr/expression.hpp"

#include <algorithm>
#include <atomic>

#include "expr/lower.hpp"

namespace gridstride::expr {
namespace {

/// Whether a compiler makes much better code when it knows the last operand.
bool gains_from_a_constant(const Step& step) {
  switch (step.op) {
    case Op::floor_divide:
    case Op::remainder:
    case Op::fmod: return !is_float(step.type);
    case Op::power:
    case Op::pow:
    case Op::left_shift:
    case Op::right_shift: return true;
    default: return false;
  }
}

/// The literals that travel as an argument, so that another value needs no other kernel. The rest are compiled in.
std::vector<int> literals_to_pass(const Steps& steps) {
  constexpr std::size_t most = 32;  // A kernel's arguments have little room.
  std::vector<bool> is_constant(steps.size());
  std::vector<bool> compiled_in(steps.size());
  for (std::size_t at = 0; at < steps.size(); ++at) {
    const auto operands = steps[at].operands();
    if (operands.empty()) {
      is_constant[at] = steps[at].op == Op::literal;
      continue;
    }
    // What depends on constants alone, such as sqrt(2), is then worked out by the compiler, not by every thread.
    is_constant[at] = std::all_of(operands.begin(), operands.end(), [&](int operand) { return is_constant[operand]; });
    for (const int operand : operands) compiled_in[operand] = compiled_in[operand] || is_constant[at];
    if (gains_from_a_constant(steps[at])) compiled_in[operands.back()] = true;
  }
  std::vector<int> passed;
  for (int at = 0; at < std::ssize(steps) && passed.size() < most; ++at) {
    if (steps[at].op == Op::literal && !compiled_in[at]) passed.push_back(at);
  }
  return passed;
}

double cost_of(const Step& step) {
  if (step.operands().empty()) return 0;
  if (is_approximate(step.op)) return step.type == DType::f64 ? 60 : 30;
  switch (step.op) {
    case Op::divide:
    case Op::sqrt: return 8;
    case Op::floor_divide:
    case Op::remainder:
    case Op::fmod:
    case Op::power: return 30;
    default: return 1;
  }
}

}  // namespace

bool Expression::uses(DType wanted) const {
  return std::any_of(steps.begin(), steps.end(), [&](const Step& step) { return real_type(step.type) == wanted; });
}

double Expression::cost() const {
  double total = 0;
  for (const Step& step : steps) total += cost_of(step);
  return total;
}

std::shared_ptr<const Expression> finish(Expression expression) {
  static std::atomic<std::uint64_t> made = 0;
  expression.serial = ++made;
  expression.steps = lower(expression.typed);
  for (const Step& step : expression.steps) {
    if (step.op == Op::coordinate) expression.coordinates.push_back(static_cast<Coordinate>(step.value));
  }
  expression.literal_steps = literals_to_pass(expression.steps);
  for (const int step : expression.literal_steps) expression.literals.push_back(expression.steps[step].value);
  if (expression.literals.empty()) expression.literals.push_back(0);  // C has no empty arrays.
  return std::make_shared<const Expression>(std::move(expression));
}

}  // namespace gridstride::expr
