#include <algorithm>
#include <cfenv>
#include <cmath>

#include "sim/decode/steps.hpp"

// Conversions and rounding. A floating value goes by way of a double, which holds any of them exactly.
namespace gridstride::sim {
namespace {

struct Format {
  int fraction_bits;
  int exponent_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  u64 infinity() const { return ((u64{1} << exponent_bits) - 1) << fraction_bits; }
  u64 sign() const { return u64{1} << (exponent_bits + fraction_bits); }
};

Format format_of(Type type) {
  if (type.kind == Type::Kind::bfloat) return {7, 8};
  if (type.bits == 16) return {10, 5};
  return type.bits == 32 ? Format{23, 8} : Format{52, 11};
}

double to_whole(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: return std::ceil(value);
    default: return std::nearbyint(value);
  }
}

double rounded(double value, u32 rounding) { return to_whole(value, static_cast<Rounding>(rounding)); }
double from_single(float value) { return value; }
float to_single(double value) { return static_cast<float>(value); }
double from_small(u64 bits, u32 kind) { return small_real_value(bits, {static_cast<Type::Kind>(kind), 16}); }
u64 to_small(double value, u32 kind, u32 rounding) {
  return small_real_bits(value, {static_cast<Type::Kind>(kind), 16}, static_cast<Rounding>(rounding));
}
double relu(double value) { return value > 0 || std::isnan(value) ? value : 0; }
u64 flushed(u64 bits, u64 exponent, u64 sign) { return (bits & exponent) != 0 ? bits : bits & sign; }

/// A NaN that was a double keeps its sign and the top of its payload.
u64 with_nan_of(u64 result, double source, s32 fraction_bits, s32 exponent_bits) {
  if (!std::isnan(source)) return result;
  const Format format{fraction_bits, exponent_bits};
  const u64 payload = (to_bits(source) << 12 | u64{1} << 63) >> (64 - fraction_bits);
  return (std::signbit(source) ? format.sign() : 0) | format.infinity() | payload;
}

template <class T>
T saturated(T value) {
  return value > 0 ? std::min(value, T{1}) : 0;
}

// Zero is apart because some compilers' conversions give -0 when rounding down.
template <class T>
T from_signed(s64 value) {
  return static_cast<T>(value);
}
template <class T>
T from_unsigned(u64 value) {
  return value == 0 ? 0 : static_cast<T>(value);
}

u64 to_integer(double whole, s64 least, u64 most, u64 for_nan) {
  if (std::isnan(whole)) return for_nan;
  if (whole <= static_cast<double>(least)) return least;
  if (whole >= static_cast<double>(most)) return most;
  return whole < 0 ? static_cast<s64>(whole) : static_cast<u64>(whole);
}

/// C's cast, which is most of all conversions. It stands for several general steps, and unlike them can be vectorised.
u32 truncated(float value) {
  const auto bits = std::bit_cast<s32>(value);
  const s32 magnitude = bits & INT32_MAX;
  const s32 fits = -static_cast<s32>(magnitude < 0x4f000000);  // 2^31
  const s32 limit = magnitude > 0x7f800000 ? 0 : INT32_MAX ^ (bits >> 31);
  return static_cast<s32>(std::bit_cast<float>(bits & fits)) | (limit & ~fits);
}
float from_word(s32 value) { return static_cast<float>(value); }

u64 clamped_signed(s64 value, s64 least, u64 most) {
  return value < 0 ? std::max(value, least) : std::min<u64>(value, most);
}
u64 clamped_unsigned(u64 value, s64 /*least*/, u64 most) { return std::min(value, most); }

/// The call is indirect, so the compiler cannot move its arithmetic out from between the two settings.
void with_rounding(Warp& warp, const Instruction& instruction) {
  std::fesetround(instruction.mode);
  instruction.inner(warp, instruction);
  std::fesetround(FE_TONEAREST);
}

Operand least_of(Decoder& d, Type type) { return d.constant(type.is_signed() ? UINT64_MAX << (type.bits - 1) : 0); }
Operand most_of(Decoder& d, Type type) {
  return d.constant(UINT64_MAX >> (64 - type.bits + (type.is_signed() ? 1 : 0)));
}

Operand between_integers(Decoder& d, Type to, Type from) {
  const bool saturates = d.opcode.take("sat");
  if (!saturates && to.bits <= from.bits) return steps::extend(d, d.source(1), to);
  const Operand value = steps::extend(d, d.source(1), from);
  if (!saturates) return from.is_signed() && !to.is_signed() ? steps::extend(d, value, to) : value;
  return d.compute(from.is_signed() ? Handler{lanewise<clamped_signed>} : lanewise<clamped_unsigned>,
                   {value, least_of(d, to), most_of(d, to)});
}

Operand from_integer(Decoder& d, Type to, Type from) {
  const Rounding rounding = steps::take_rounding(d);
  d.opcode.take("ftz");
  Operand value =
      d.compute(from.is_signed() ? GRIDSTRIDE_FOR_REAL(to, from_signed) : GRIDSTRIDE_FOR_REAL(to, from_unsigned),
                {steps::extend(d, d.source(1), from)});
  steps::round_last(d, rounding);
  if (d.opcode.take("sat")) value = steps::saturate(d, value, to);
  return to.is_half() ? steps::narrow(d, value, to, rounding) : value;
}

Operand from_real(Decoder& d, Type to, Type from, std::size_t index) {
  const bool flushes = d.opcode.take("ftz");
  Operand value = d.source(index, from);
  if (flushes && from == f32) value = steps::flush(d, value, from);
  value = steps::widen(d, value, from);
  if (const int whole = d.opcode.take_one({"rni", "rzi", "rmi", "rpi"}); whole >= 0) {
    value = d.compute(lanewise<rounded>, {value, d.constant(whole)});
  }
  const bool saturates = d.opcode.take("sat");
  if (!to.is_real()) {
    const u64 top_bit = (to.is_signed() ? UINT64_MAX : 1) << (to.bits - 1);
    const u64 for_nan = from == f64 || to.bits == 64 ? top_bit : 0;
    return d.compute(lanewise<to_integer>, {value, least_of(d, to), most_of(d, to), d.constant(for_nan)});
  }
  if (saturates) value = steps::saturate(d, value, f64);
  if (d.opcode.take("relu")) value = d.compute(lanewise<relu>, {value});
  const Operand wide = value;
  value = steps::narrow(d, wide, to, steps::take_rounding(d));
  if (from == f64 && to != f64) {
    const Format format = format_of(to);
    value = d.compute(lanewise<with_nan_of>,
                      {value, wide, d.constant(format.fraction_bits), d.constant(format.exponent_bits)});
  }
  return flushes && to == f32 ? steps::flush(d, value, to) : value;
}

}  // namespace

double small_real_value(u64 bits, Type type) {
  if (type.kind == Type::Kind::bfloat) return from_bits<float>(bits << 16);
  const u64 magnitude = bits & 0x7fff;
  // In a float's fields the same bits are 2^112 times too small, subnormals included.
  const double value = magnitude < 0x7c00    ? from_bits<float>(magnitude << 13) * 0x1p112
                       : magnitude == 0x7c00 ? INFINITY
                                             : NAN;
  return (bits & 0x8000) != 0 ? -value : value;
}

u64 small_real_bits(double value, Type type, Rounding rounding) {
  const Format format = format_of(type);
  if (std::isnan(value)) return format.sign() - 1;
  const u64 sign = std::signbit(value) ? format.sign() : 0;
  if (std::isinf(value)) return sign | format.infinity();

  const int exponent = std::max(static_cast<int>((to_bits(value) >> 52) & 0x7ff) - 1023, 1 - format.bias());
  const double steps = std::abs(to_whole(std::ldexp(value, format.fraction_bits - exponent), rounding));
  // The leading one of a normal value adds itself to the exponent's field.
  const u64 bits = (static_cast<u64>(exponent + format.bias() - 1) << format.fraction_bits) + static_cast<u64>(steps);
  const bool towards_zero = rounding == Rounding::zero || rounding == (sign != 0 ? Rounding::up : Rounding::down);
  return sign | std::min(bits, format.infinity() - (towards_zero ? 1 : 0));
}

namespace steps {

Rounding take_rounding(Decoder& decoder) {
  return static_cast<Rounding>(std::max(decoder.opcode.take_one({"rn", "rz", "rm", "rp"}), 0));
}

void round_last(Decoder& decoder, Rounding rounding) {
  if (rounding == Rounding::nearest) return;
  Instruction& step = decoder.last();
  step.inner = std::exchange(step.run, with_rounding);
  step.mode = std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[static_cast<int>(rounding)];
}

Operand flush(Decoder& decoder, Operand value, Type type) {
  const Format format = format_of(type);
  return decoder.compute(lanewise<flushed>,
                         {value, decoder.constant(format.infinity()), decoder.constant(format.sign())});
}

Operand saturate(Decoder& decoder, Operand value, Type type) {
  return decoder.compute(GRIDSTRIDE_FOR_REAL(type, saturated), {value});
}

Operand widen(Decoder& decoder, Operand value, Type type) {
  if (type == f64) return value;
  if (!type.is_half()) return decoder.compute(lanewise<from_single>, {value});
  return decoder.compute(lanewise<from_small>, {value, decoder.constant(static_cast<u64>(type.kind))});
}

Operand narrow(Decoder& decoder, Operand value, Type type, Rounding rounding) {
  if (type == f64) return value;
  if (type != f32) {
    return decoder.compute(lanewise<to_small>, {value, decoder.constant(static_cast<u64>(type.kind)),
                                                decoder.constant(static_cast<u64>(rounding))});
  }
  const Operand single = decoder.compute(lanewise<to_single>, {value});
  round_last(decoder, rounding);
  return single;
}

}  // namespace steps

bool decode_conversion(Decoder& d) {
  if (d.opcode.name() != "cvt") return false;
  const Type to = d.opcode.type(0);
  const Type from = d.opcode.type(1);
  constexpr Type word{Type::Kind::signed_integer, 32};
  if (from == f32 && to == word && d.opcode.take("rzi")) {
    d.opcode.take("ftz");
    d.opcode.take("sat");
    d.finish(d.compute(lanewise<truncated>, {d.source(1, from)}));
  } else if (from == word && to == f32 && !d.opcode.has_any({"sat", "ftz"}) && d.opcode.take("rn")) {
    d.finish(d.compute(lanewise<from_word>, {d.source(1)}));
  } else if (!from.is_real()) {
    d.finish(to.is_real() ? from_integer(d, to, from) : between_integers(d, to, from));
  } else if (from.kind == Type::Kind::bfloat && to == f32 && d.opcode.exhausted()) {
    d.finish(steps::pack(d, d.constant(0), d.source(1), 16));
  } else if (to.parts == 1) {
    d.finish(from_real(d, to, from, 1));
  } else {
    const Opcode whole = d.opcode;
    const Operand high = from_real(d, to, from, 1);
    d.opcode = whole;
    d.finish(steps::pack(d, from_real(d, to, from, 2), high, 16));
  }
  return true;
}

}  // namespace gridstride::sim
