#include "expr/steps.hpp"

#include <algorithm>
#include <bit>

#include "core/fail.hpp"
#include "core/visit.hpp"

namespace gridstride::expr {
namespace {

template <class T>
using BitsOf = std::conditional_t<
    sizeof(T) == 8, std::uint64_t,
    std::conditional_t<sizeof(T) == 4, std::uint32_t, std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint8_t>>>;

}  // namespace

Steps needed_for(const Steps& steps, int result) {
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  for (int at = result; at >= 0; --at) {
    for (const int operand : steps[at].operands()) needed[operand] = needed[operand] || needed[at];
  }
  Steps kept;
  std::vector<int> moved_to(result + 1);
  for (int at = 0; at <= result; ++at) {
    if (!needed[at]) continue;
    moved_to[at] = static_cast<int>(kept.size());
    Step& step = kept.emplace_back(steps[at]);
    for (int k = 0; k < info(step.op).operands; ++k) step.from[k] = moved_to[step.from[k]];
  }
  return kept;
}

double literal_value(const Step& step) {
  return visit(step.type, [&]<class T>() {
    return static_cast<double>(widen(std::bit_cast<T>(static_cast<BitsOf<T>>(step.value))));
  });
}

int StepBuilder::add(const Step& step) {
  const auto [entry, is_new] = known_.emplace(step, static_cast<int>(steps_.size()));
  if (is_new) steps_.push_back(step);
  return entry->second;
}

int StepBuilder::apply(Op op, std::initializer_list<int> operands) {
  Step step{.op = op, .type = is_comparison(op) ? DType::boolean : type(*std::prev(operands.end()))};
  std::copy(operands.begin(), operands.end(), step.from.begin());
  return add(step);
}

int StepBuilder::cast(int step, DType type) {
  const DType from = steps_[step].type;
  if (type == from) return step;
  if (is_complex(type)) {
    const DType half = real_type(type);
    const int re = cast(is_complex(from) ? part(Op::real, step) : step, half);
    return complex(re, is_complex(from) ? cast(part(Op::imag, step), half) : real(0, half));
  }
  if (is_complex(from)) {
    fail(ErrorKind::type, "a cast from {} to {} would drop the imaginary part; take abs, real, imag or angle first",
         to_string(from), to_string(type));
  }
  return add({.op = Op::cast, .type = type, .from = {step}});
}

int StepBuilder::complex(int real, int imag) {
  return add({.op = Op::complex, .type = promote(type(real), DType::c64), .from = {real, imag}});
}

int StepBuilder::part(Op op, int step) {
  if (steps_[step].op == Op::complex) return steps_[step].from[op == Op::real ? 0 : 1];
  return add({.op = op, .type = real_type(type(step)), .from = {step}});
}

int StepBuilder::integer(std::uint64_t value, DType type) {
  return add({.op = Op::literal, .type = type, .value = value & (~std::uint64_t{0} >> (64 - 8 * size_of(type)))});
}

int StepBuilder::real(double value, DType type) {
  const auto single = static_cast<float>(value);
  switch (type) {
    case DType::f16: return integer(Half(value).bits, type);
    case DType::bf16: return integer(BFloat16(single).bits, type);
    case DType::f32: return integer(std::bit_cast<std::uint32_t>(single), type);
    default: return integer(std::bit_cast<std::uint64_t>(value), type);
  }
}

}  // namespace gridstride::expr
