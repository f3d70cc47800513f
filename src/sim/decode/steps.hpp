#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "sim/decode/decoder.hpp"
#include "sim/machine/warp.hpp"
#include "sim/simd.hpp"

// What the families of opcodes have in common: a handler made from a function of one lane, and the steps that
// several of them use.
namespace gridstride::sim {

using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

template <class T>
T from_bits(u64 bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(static_cast<std::conditional_t<sizeof(T) == 4, u32, u64>>(bits));
  } else {
    return static_cast<T>(bits);
  }
}

/// The GPU has one single-precision NaN, whatever went in.
inline u64 to_bits(float value) {
  const auto bits = std::bit_cast<u32>(value);
  return static_cast<s32>(bits & 0x7fffffff) > 0x7f800000 ? 0x7fffffff : bits;
}
inline u64 to_bits(double value) { return std::bit_cast<u64>(value); }
u64 to_bits(std::integral auto value) { return static_cast<u64>(value); }

template <auto function, class Result, class... Inputs, std::size_t... index>
void apply_to_lanes(Warp& warp, const Instruction& instruction, Result (*)(Inputs...), std::index_sequence<index...>) {
  const std::array inputs{warp.read(instruction.operands[index + 1]).data()...};
  const auto result = [&](int lane) { return to_bits(function(from_bits<Inputs>(inputs[index][lane])...)); };
  Row& target = warp.target(instruction.operands[0]);
  const Mask active = warp.active;
  if (std::has_single_bit(active)) {
    target[first_lane(active)] = result(first_lane(active));
    return;
  }
  // Nothing reads the registers of a lane that has exited.
  alignas(32) Row spare;
  u64* const results = active == warp.live ? target.data() : spare.data();
  GRIDSTRIDE_EACH_LANE
  for (int lane = 0; lane < warp_size; ++lane) results[lane] = result(lane);
  if (results == spare.data()) blend(target, spare, active);
}

template <class Result, class... Inputs>
constexpr std::index_sequence_for<Inputs...> inputs_of(Result (*)(Inputs...)) {
  return {};
}

template <auto function>
void apply(Warp& warp, const Instruction& instruction) {
  apply_to_lanes<function>(warp, instruction, function, inputs_of(function));
}

/// Computes all 32 lanes and keeps the active ones, so `function` must be defined for any bits at all.
template <auto function>
void lanewise(Warp& warp, const Instruction& instruction) {
  vectorised<apply<function>>(warp, instruction);
}

/// In the order of Opcode::take_one({"rn", "rz", "rm", "rp"}).
enum class Rounding : std::uint8_t { nearest, zero, down, up };

namespace steps {

extern const Handler copy, add, invert, bit_and, bit_or, bit_xor, shift_left, select;
/// Of a value, the mask of its bits, and its sign bit or 0.
extern const Handler extension;

/// The low `type.bits` bits of `value`, with their sign or zeros above.
Operand extend(Decoder& decoder, Operand value, Type type);
/// The `part`th field of `bits` bits, in the low bits.
Operand unpack(Decoder& decoder, Operand value, int part, int bits);
Operand pack(Decoder& decoder, Operand low, Operand high, int low_bits);

Rounding take_rounding(Decoder& decoder);
/// Makes the last step round another way than to nearest.
void round_last(Decoder& decoder, Rounding rounding);
/// Subnormals become zeros of the same sign.
Operand flush(Decoder& decoder, Operand value, Type type);
/// Clamps an f32 or f64 to [0, 1].
Operand saturate(Decoder& decoder, Operand value, Type type);
/// From any floating type to f64, which is exact, and back.
Operand widen(Decoder& decoder, Operand value, Type type);
Operand narrow(Decoder& decoder, Operand value, Type type, Rounding rounding = Rounding::nearest);

}  // namespace steps

/// For the exponent of a normal double.
inline double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<u64>(exponent + 1023) << 52); }

/// A 16-bit float of either kind as a double, and the nearest such value.
double small_real_value(u64 bits, Type type);
u64 small_real_bits(double value, Type type, Rounding rounding = Rounding::nearest);

/// Picks among the handlers for s32, u32, s64 and u64. Narrower values must be extended first.
// NOLINTBEGIN(bugprone-macro-parentheses): `function` is a template's name.
#define GRIDSTRIDE_FOR_INTEGER(type, function)                                                      \
  std::array<Handler, 4>{lanewise<function<u32>>, lanewise<function<s32>>, lanewise<function<u64>>, \
                         lanewise<function<s64>>}[((type).bits == 64 ? 2 : 0) + ((type).is_signed() ? 1 : 0)]

/// Picks between the handlers for f32 and f64. Halves must be widened first.
#define GRIDSTRIDE_FOR_REAL(type, function) \
  std::array<Handler, 2>{lanewise<function<float>>, lanewise<function<double>>}[(type) == f32 ? 0 : 1]
// NOLINTEND(bugprone-macro-parentheses)

/// An integer operand, extended if it is narrower than any handler.
inline Operand integer_source(Decoder& decoder, std::size_t index, Type type) {
  const Operand value = decoder.source(index);
  return type.bits < 32 ? steps::extend(decoder, value, type) : value;
}

/// One part of a floating operand, as an f32 if it is one and otherwise as an f64.
Operand real_source(Decoder& decoder, std::size_t index, Type type, int part, bool flushes);

}  // namespace gridstride::sim
