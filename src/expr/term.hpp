#pragma once

#include "expr/steps.hpp"

namespace gridstride::expr {

/// A real or bool step with C++'s operators, so that a rule of many steps reads as its formula.
struct Term {
  StepBuilder* steps;
  int step;

  DType type() const { return steps->type(step); }
  /// A literal of this term's type.
  Term like(double value) const { return {steps, steps->real(value, type())}; }
  Term apply(Op op) const { return {steps, steps->apply(op, {step})}; }
  Term apply(Op op, Term second) const { return {steps, steps->apply(op, {step, second.step})}; }

  Term operator-() const { return apply(Op::negative); }
  Term operator+(Term other) const { return apply(Op::add, other); }
  Term operator-(Term other) const { return apply(Op::subtract, other); }
  Term operator*(Term other) const { return apply(Op::multiply, other); }
  Term operator/(Term other) const { return apply(Op::divide, other); }
  Term operator&(Term other) const { return apply(Op::bitwise_and, other); }
  Term operator<=(Term other) const { return apply(Op::less_equal, other); }
  Term operator<(double value) const { return apply(Op::less, like(value)); }
  Term operator>(double value) const { return like(value).apply(Op::less, *this); }
  Term is(double value) const { return apply(Op::equal, like(value)); }
  Term abs() const { return apply(Op::absolute); }
};

inline Term where(Term test, Term a, Term b) {
  return {a.steps, a.steps->apply(Op::where, {test.step, a.step, b.step})};
}

}  // namespace gridstride::expr
