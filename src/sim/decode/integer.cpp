#include <algorithm>
#include <limits>

#include "sim/decode/steps.hpp"
#include "sim/machine/faults.hpp"

// Integer arithmetic. Where the low bits of a result depend only on the low bits of its inputs, one 64-bit handler
// serves every width.
namespace gridstride::sim {
namespace {

u64 subtract(u64 a, u64 b) { return a - b; }
u64 multiply(u64 a, u64 b) { return a * b; }
u64 multiply_add(u64 a, u64 b, u64 c) { return a * b + c; }

template <class T>
u64 multiply_wide(T a, T b) {
  return static_cast<u64>(a) * static_cast<u64>(b);
}

template <class T>
u64 multiply_high(T a, T b) {
  __extension__ using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
  return static_cast<u64>(static_cast<Wide>(a) * b >> (8 * sizeof(T)));
}

// PTX leaves division by zero to the machine. These are an H100's answers.
template <class T>
u64 divide(T a, T b) {
  if (b == 0) return UINT64_MAX;
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? -static_cast<u64>(a) : a / b;
}

template <class T>
u64 remainder(T a, T b) {
  if (b == 0) return UINT64_MAX;
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : a % b;
}

template <class T>
T minimum(T a, T b) {
  return std::min(a, b);
}
template <class T>
T maximum(T a, T b) {
  return std::max(a, b);
}
template <class T>
u64 absolute_difference(T a, T b) {
  return static_cast<u64>(std::max(a, b)) - static_cast<u64>(std::min(a, b));
}

s64 clamp_to_s32(s64 value) { return std::clamp<s64>(value, INT32_MIN, INT32_MAX); }

template <class T>
bool carry_out(T a, T b, u64 carry) {
  return static_cast<T>(a + b) < a || ((carry & 1) != 0 && static_cast<T>(a + b + 1) == 0);
}

using Rule = std::pair<std::string_view, Operand (*)(Decoder&, Type)>;

/// The hardware subtracts by adding the complement, so its flag is the opposite of a borrow.
Operand add_with_carry(Decoder& d, Type type, Operand a, Operand b, bool subtracts) {
  const bool takes_carry = d.opcode.name().ends_with('c');
  const Operand carry = takes_carry ? d.compute(steps::copy, {d.carry()}) : d.constant(subtracts ? 1 : 0);
  if (subtracts) b = d.compute(steps::invert, {b});
  if (d.opcode.take("cc")) {
    d.emit(type.bits == 64 ? Handler{lanewise<carry_out<u64>>} : lanewise<carry_out<u32>>, {d.carry(), a, b, carry});
  }
  return d.compute(steps::add, {d.compute(steps::add, {a, b}), carry});
}

Operand sum(Decoder& d, Type type, Operand a, Operand b, bool subtracts) {
  const Handler handler = subtracts ? lanewise<subtract> : steps::add;
  if (d.opcode.take("sat")) {
    const Operand exact = d.compute(handler, {steps::extend(d, a, type), steps::extend(d, b, type)});
    return d.compute(lanewise<clamp_to_s32>, {exact});
  }
  if (d.opcode.has_any({"cc"}) || d.opcode.name().ends_with('c')) return add_with_carry(d, type, a, b, subtracts);
  return d.compute(handler, {a, b});
}

Operand decode_sum(Decoder& d, Type type) {
  const Operand a = d.source(1);
  return sum(d, type, a, d.source(2), d.opcode.name().starts_with("sub"));
}

Operand product(Decoder& d, Type type) {
  enum { low, high, wide };
  const int part = d.opcode.choose({"lo", "hi", "wide"});
  if (d.opcode.name().ends_with("24")) {
    const Type narrow{type.kind, 24};
    const Operand whole =
        d.compute(lanewise<multiply>, {steps::extend(d, d.source(1), narrow), steps::extend(d, d.source(2), narrow)});
    return steps::unpack(d, whole, part == high ? 1 : 0, 16);
  }
  if (part == low) return d.compute(lanewise<multiply>, {d.source(1), d.source(2)});
  const std::initializer_list<Operand> inputs{integer_source(d, 1, type), integer_source(d, 2, type)};
  if (part == high && type.bits >= 32) return d.compute(GRIDSTRIDE_FOR_INTEGER(type, multiply_high), inputs);
  const Operand whole =
      d.compute(type.is_signed() ? Handler{lanewise<multiply_wide<s32>>} : lanewise<multiply_wide<u32>>, inputs);
  return steps::unpack(d, whole, part == high ? 1 : 0, type.bits);
}

Operand decode_multiply_add(Decoder& d, Type type) {
  if (d.opcode.name() == "mad" && !d.opcode.has_any({"cc"}) && d.opcode.take("lo")) {
    return d.compute(lanewise<multiply_add>, {d.source(1), d.source(2), d.source(3)});
  }
  const Operand scaled = product(d, type);
  return sum(d, type, scaled, d.source(3), false);
}

/// dp4a multiplies four bytes by four bytes, and dp2a two halves by two bytes.
Operand decode_dot(Decoder& d, Type type) {
  const int terms = d.opcode.name() == "dp4a" ? 4 : 2;
  const int first_byte = terms == 2 ? 2 * d.opcode.choose({"lo", "hi"}) : 0;
  const Type left{type.kind, 32 / terms};
  const Type right{d.opcode.type(1).kind, 8};
  Operand total = d.source(3);
  for (int term = 0; term < terms; ++term) {
    const Operand a = steps::extend(d, steps::unpack(d, d.source(1), term, left.bits), left);
    const Operand b = steps::extend(d, steps::unpack(d, d.source(2), first_byte + term, 8), right);
    total = d.compute(lanewise<multiply_add>, {a, b, total});
  }
  return total;
}

Operand binary(Decoder& d, Type type, Handler handler) {
  return d.compute(handler, {integer_source(d, 1, type), integer_source(d, 2, type)});
}

Operand quotient(Decoder& d, Type type, Handler handler) {
  d.compute(check_divisor, {d.source(2)}, type.bits);
  return binary(d, type, handler);
}

constexpr Rule rules[] = {
    {"add", decode_sum},
    {"addc", decode_sum},
    {"sub", decode_sum},
    {"subc", decode_sum},
    {"mul", product},
    {"mul24", product},
    {"mad", decode_multiply_add},
    {"madc", decode_multiply_add},
    {"mad24", decode_multiply_add},
    {"dp4a", decode_dot},
    {"dp2a", decode_dot},
    {"div", [](Decoder& d, Type type) { return quotient(d, type, GRIDSTRIDE_FOR_INTEGER(type, divide)); }},
    {"rem", [](Decoder& d, Type type) { return quotient(d, type, GRIDSTRIDE_FOR_INTEGER(type, remainder)); }},
    {"min", [](Decoder& d, Type type) { return binary(d, type, GRIDSTRIDE_FOR_INTEGER(type, minimum)); }},
    {"max", [](Decoder& d, Type type) { return binary(d, type, GRIDSTRIDE_FOR_INTEGER(type, maximum)); }},
    {"sad",
     [](Decoder& d, Type type) {
       return d.compute(steps::add, {binary(d, type, GRIDSTRIDE_FOR_INTEGER(type, absolute_difference)), d.source(3)});
     }},
    {"abs",
     [](Decoder& d, Type type) {
       return d.compute(GRIDSTRIDE_FOR_INTEGER(type, absolute_difference), {integer_source(d, 1, type), d.constant(0)});
     }},
    {"neg", [](Decoder& d, Type) { return d.compute(lanewise<subtract>, {d.constant(0), d.source(1)}); }},
};

}  // namespace

bool decode_integer(Decoder& decoder) {
  for (const auto& [name, rule] : rules) {
    if (name != decoder.opcode.name() || decoder.opcode.is_real()) continue;
    decoder.finish(rule(decoder, decoder.opcode.type()));
    return true;
  }
  return false;
}

}  // namespace gridstride::sim
