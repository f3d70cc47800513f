#include <cmath>
#include <limits>

#include "sim/decode/steps.hpp"

// Floating-point arithmetic. Halves are computed as doubles and rounded once. An instruction that PTX calls
// approximate is computed to within an ulp, so it may differ from a GPU's in the last bits.
namespace gridstride::sim {
namespace {

template <class T>
T add(T a, T b) {
  return a + b;
}
template <class T>
T subtract(T a, T b) {
  return a - b;
}
template <class T>
T multiply(T a, T b) {
  return a * b;
}
template <class T>
T divide(T a, T b) {
  return a / b;
}
template <class T>
T reciprocal(T a) {
  return 1 / a;
}
template <class T>
T sqrt(T a) {
  return std::sqrt(a);
}
template <class T>
T rsqrt(T a) {
  return static_cast<T>(1 / std::sqrt(double{a}));
}
template <class T>
T sin(T a) {
  return std::sin(a);
}
template <class T>
T cos(T a) {
  return std::cos(a);
}
template <class T>
T tanh(T a) {
  return std::tanh(a);
}
template <class T>
T exp2(T a) {
  return std::exp2(a);
}
template <class T>
T log2(T a) {
  return std::log2(a);
}
template <class T>
T negate(T a) {
  return -a;
}
template <class T>
T abs(T a) {
  return std::abs(a);
}

template <class T>
T minimum(T a, T b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}
template <class T>
T maximum(T a, T b) {
  return std::isnan(b) || a > b || (a == b && std::signbit(b)) ? a : b;
}
template <class T>
T keeping_nan(T result, T a, T b) {
  return std::isunordered(a, b) ? std::numeric_limits<T>::quiet_NaN() : result;
}

template <class T>
T zero_if_below(T result, T size, T least) {
  return std::abs(size) < least ? std::copysign(T{0}, result) : result;
}

double relu(double a) { return a > 0 || std::isnan(a) ? a : 0; }
u64 with_sign(u64 sign_of, u64 value, u64 sign) { return (value & ~sign) | (sign_of & sign); }

/// The hardware multiplies by a reciprocal, which it flushes to zero.
float divide_approx(float a, float b) { return std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b; }

/// The product of two halves is exact in a double. The sum is rounded to odd, so that rounding it again is safe.
double fused_for_halves(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double part = sum - product;
  const double error = (product - (sum - part)) + (c - part);
  const bool inexact = error != 0 && std::isfinite(sum);
  return inexact && (to_bits(sum) & 1) == 0 ? std::nextafter(sum, error * INFINITY) : sum;
}

template <class T>
T fused(T a, T b, T c) {
  return std::fma(a, b, c);
}

struct Rule {
  std::string_view name;
  std::size_t inputs;
  Handler single;
  Handler wide;
};

constexpr Rule rules[] = {
    {"add", 2, lanewise<add<float>>, lanewise<add<double>>},
    {"sub", 2, lanewise<subtract<float>>, lanewise<subtract<double>>},
    {"mul", 2, lanewise<multiply<float>>, lanewise<multiply<double>>},
    {"div", 2, lanewise<divide<float>>, lanewise<divide<double>>},
    {"fma", 3, lanewise<fused<float>>, lanewise<fused<double>>},
    {"mad", 3, lanewise<fused<float>>, lanewise<fused<double>>},
    {"min", 2, lanewise<minimum<float>>, lanewise<minimum<double>>},
    {"max", 2, lanewise<maximum<float>>, lanewise<maximum<double>>},
    {"neg", 1, lanewise<negate<float>>, lanewise<negate<double>>},
    {"abs", 1, lanewise<abs<float>>, lanewise<abs<double>>},
    {"rcp", 1, lanewise<reciprocal<float>>, lanewise<reciprocal<double>>},
    {"sqrt", 1, lanewise<sqrt<float>>, lanewise<sqrt<double>>},
    {"rsqrt", 1, lanewise<rsqrt<float>>, lanewise<rsqrt<double>>},
    {"sin", 1, lanewise<sin<float>>, nullptr},
    {"cos", 1, lanewise<cos<float>>, nullptr},
    {"lg2", 1, lanewise<log2<float>>, nullptr},
    {"ex2", 1, lanewise<exp2<float>>, lanewise<exp2<double>>},
    {"tanh", 1, lanewise<tanh<float>>, lanewise<tanh<double>>},
};

struct Modifiers {
  Rounding rounding;
  bool approximate, flushes, saturates, rectifies, keeps_nan;
};

Handler handler_for(const Rule& rule, Type type, const Modifiers& modifiers) {
  if (type.is_half() && rule.inputs == 3) return lanewise<fused_for_halves>;
  if (type != f32) return rule.wide;
  return rule.name == "div" && modifiers.approximate ? lanewise<divide_approx> : rule.single;
}

/// Under .ftz, a product or quotient is flushed if it is too small before it loses bits to being subnormal, even
/// where that would round it up to a normal value. Repeating the operation at a larger scale detects that.
Operand flush_early(Decoder& d, Handler handler, Type type, Rounding rounding, std::array<Operand, 3> in,
                    Operand value) {
  const auto number = [&](double real) {
    return d.constant(type == f32 ? to_bits(static_cast<float>(real)) : to_bits(real));
  };
  const auto scaled = [&](Operand input) {
    return d.compute(GRIDSTRIDE_FOR_REAL(type, multiply), {input, number(256)});
  };
  Operand larger = d.compute(handler, {scaled(in[0]), in[1], scaled(in[2])});
  steps::round_last(d, rounding);
  if (type.is_half()) larger = steps::widen(d, steps::narrow(d, larger, type), type);
  const double least_normal = type.is_half() && type.kind == Type::Kind::real ? 0x1p-14 : 0x1p-126;
  return d.compute(GRIDSTRIDE_FOR_REAL(type, zero_if_below), {value, larger, number(256 * least_normal)});
}

Operand decode_part(Decoder& d, const Rule& rule, Type type, const Modifiers& modifiers, int part) {
  // The approximate reciprocals of a double use and give its upper half only.
  const bool upper_half = type == f64 && modifiers.approximate && modifiers.flushes;
  const auto upper = [&](Operand value) {
    return upper_half ? d.compute(steps::bit_and, {value, d.constant(~u64{UINT32_MAX})}) : value;
  };
  std::array<Operand, 3> in{};
  for (std::size_t index = 0; index < rule.inputs; ++index) {
    in[index] = upper(real_source(d, index + 1, type, part, modifiers.flushes));
  }
  const Handler handler = handler_for(rule, type, modifiers);
  if (handler == nullptr) throw Unsupported{};
  Operand value = d.compute(handler, {in[0], in[1], in[2]});
  steps::round_last(d, modifiers.rounding);
  if (modifiers.flushes && type != f64 && (rule.name == "mul" || rule.name == "div" || rule.inputs == 3)) {
    value = flush_early(d, handler, type, modifiers.rounding, in, value);
  }
  if (modifiers.keeps_nan) value = d.compute(GRIDSTRIDE_FOR_REAL(type, keeping_nan), {value, in[0], in[1]});
  if (modifiers.rectifies) value = d.compute(lanewise<relu>, {value});
  if (modifiers.saturates) value = steps::saturate(d, value, type);
  if (type.is_half()) value = steps::narrow(d, value, type);
  return upper(modifiers.flushes ? steps::flush(d, value, type) : value);
}

}  // namespace

Operand real_source(Decoder& decoder, std::size_t index, Type type, int part, bool flushes) {
  Operand value = steps::unpack(decoder, decoder.source(index, type), part, type.bits);
  if (flushes) value = steps::flush(decoder, value, type);
  return type.is_half() ? steps::widen(decoder, value, type) : value;
}

bool decode_real(Decoder& d) {
  if (!d.opcode.is_real()) return false;
  const Type type = d.opcode.type();
  if (d.opcode.name() == "copysign") {
    d.finish(
        d.compute(lanewise<with_sign>, {d.source(1, type), d.source(2, type), d.constant(u64{1} << (type.bits - 1))}));
    return true;
  }
  for (const Rule& rule : rules) {
    if (rule.name != d.opcode.name() || d.operand_count() != rule.inputs + 1) continue;
    d.opcode.take("full");
    const Modifiers modifiers{steps::take_rounding(d),
                              d.opcode.take("approx"),
                              d.opcode.take("ftz"),
                              d.opcode.take("sat"),
                              type.is_half() && d.opcode.take("relu"),
                              d.opcode.take("NaN")};
    const Operand low = decode_part(d, rule, type, modifiers, 0);
    d.finish(type.parts == 1 ? low : steps::pack(d, low, decode_part(d, rule, type, modifiers, 1), 16));
    return true;
  }
  return false;
}

}  // namespace gridstride::sim
