#include <algorithm>

#include "sim/decode/steps.hpp"

// Moves, logic, shifts and bit fields. A predicate is a register whose lowest bit counts, so logic serves it too.
namespace gridstride::sim {
namespace {

u64 identity(u64 a) { return a; }
u64 sum(u64 a, u64 b) { return a + b; }
u64 bitwise_not(u64 a) { return ~a; }
u64 bitwise_and(u64 a, u64 b) { return a & b; }
u64 bitwise_or(u64 a, u64 b) { return a | b; }
u64 bitwise_xor(u64 a, u64 b) { return a ^ b; }
u64 select_by_predicate(u64 a, u64 b, u64 condition) { return b ^ ((a ^ b) & -(condition & 1)); }
u64 low_bits(u64 count) { return count >= 64 ? UINT64_MAX : (u64{1} << count) - 1; }
u64 sign_extended(u64 a, u64 mask, u64 sign) { return ((a & mask) ^ sign) - sign; }
u64 shifted_left(u64 a, u32 count) { return count >= 64 ? 0 : a << count; }
u64 packed(u64 low, u64 high, u32 bits) { return (low & low_bits(bits)) | shifted_left(high, bits); }
bool is_zero(u64 a) { return a == 0; }

template <class T>
T shifted_right(T a, u32 count) {
  constexpr u32 width = 8 * sizeof(T);
  return std::is_signed_v<T> || count < width ? a >> std::min(count, width - 1) : 0;
}

/// A shift by a constant, as in nearly every address.
u64 shifted_within(u64 a, u64 count) { return a << (count & 63); }

u32 funnel_left(u32 low, u32 high, u32 count) { return packed(low, high, 32) << std::min(count, 32U) >> 32; }
u32 funnel_right(u32 low, u32 high, u32 count) { return packed(low, high, 32) >> std::min(count, 32U); }

int popcount(u64 a) { return std::popcount(a); }
int leading_zeros(u64 a, s32 width) { return width - static_cast<int>(std::bit_width(a)); }

u64 bit_reverse(u64 a, u32 width) {
  u64 result = 0;
  for (u32 index = 0; index < std::min(width, 64U); ++index) result = result << 1 | ((a >> index) & 1);
  return result;
}

template <class T>
u32 highest_bit(T a, u32 as_shift) {
  const auto magnitude =
      static_cast<std::make_unsigned_t<T>>(std::is_signed_v<T> && a >> (8 * sizeof(T) - 1) != 0 ? ~a : a);
  if (magnitude == 0) return UINT32_MAX;
  return as_shift != 0 ? std::countl_zero(magnitude) : std::bit_width(magnitude) - 1;
}

u32 nth_set_bit(u32 mask, u32 base, s32 offset) {
  if (offset == 0) return base < 32 && has(mask, static_cast<int>(base)) ? base : UINT32_MAX;
  const int step = offset > 0 ? 1 : -1;
  for (u32 position = base; position < 32; position += step) {
    if (has(mask, static_cast<int>(position))) offset -= step;
    if (offset == 0) return position;
  }
  return UINT32_MAX;
}

template <class T>
u64 bit_field_extract(T a, u32 position, u32 length) {
  // A 64-bit field takes its position and length whole, and a 32-bit one their low bytes.
  if (sizeof(T) == 4) position &= 0xff, length &= 0xff;
  const u64 field = static_cast<u64>(shifted_right(a, position));
  if (length == 0 || length >= 8 * sizeof(T)) return length == 0 ? 0 : field;
  return sign_extended(field, low_bits(length), std::is_signed_v<T> ? u64{1} << (length - 1) : 0);
}

template <class T>
u64 bit_field_insert(u64 field, u64 into, u32 position, u32 length) {
  if (sizeof(T) == 4) position &= 0xff, length &= 0xff;
  const u64 mask = shifted_left(low_bits(length), position);
  return (into & ~mask) | (shifted_left(field, position) & mask);
}

u32 byte_permute(u32 a, u32 b, u32 selectors) {
  u32 result = 0;
  for (int byte = 0; byte < 4; ++byte, selectors >>= 4) {
    const u32 value = (packed(a, b, 32) >> (8 * (selectors & 7))) & 0xff;
    result |= ((selectors & 8) != 0 ? (value >> 7) * 0xff : value) << (8 * byte);
  }
  return result;
}

u32 lop3(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (int row = 0; row < 8; ++row) {
    if (has(table, row)) result |= (has(row, 2) ? a : ~a) & (has(row, 1) ? b : ~b) & (has(row, 0) ? c : ~c);
  }
  return result;
}

u32 field_mask(u32 position, u32 length) { return shifted_left(low_bits(length), position); }

using Rule = std::pair<std::string_view, Operand (*)(Decoder&, Type)>;

Operand binary(Decoder& d, Handler handler) { return d.compute(handler, {d.source(1), d.source(2)}); }
Operand unsigned_source(Decoder& d, Type type) { return steps::extend(d, d.source(1), {Type::Kind::bits, type.bits}); }

Operand wrapped_source(Decoder& d, std::size_t index, bool wraps) {
  return wraps ? d.compute(steps::bit_and, {d.source(index), d.constant(31)}) : d.source(index);
}

Operand decode_shift_left(Decoder& d, Type) {
  const ptx::Operand& count = d.operand(2);
  if (count.kind != ptx::Operand::Kind::integer || count.value >= 64) return binary(d, steps::shift_left);
  return binary(d, lanewise<shifted_within>);
}

Operand decode_funnel(Decoder& d, Type) {
  const Handler handler = d.opcode.choose({"l", "r"}) == 0 ? Handler{lanewise<funnel_left>} : lanewise<funnel_right>;
  return d.compute(handler, {d.source(1), d.source(2), wrapped_source(d, 3, d.opcode.choose({"clamp", "wrap"}) == 1)});
}

Operand decode_mask(Decoder& d, Type) {
  const bool wraps = d.opcode.choose({"clamp", "wrap"}) == 1;
  return d.compute(lanewise<field_mask>, {wrapped_source(d, 1, wraps), wrapped_source(d, 2, wraps)});
}

constexpr Rule rules[] = {
    {"and", [](Decoder& d, Type) { return binary(d, steps::bit_and); }},
    {"or", [](Decoder& d, Type) { return binary(d, steps::bit_or); }},
    {"xor", [](Decoder& d, Type) { return binary(d, steps::bit_xor); }},
    {"not", [](Decoder& d, Type) { return d.compute(steps::invert, {d.source(1)}); }},
    {"cnot", [](Decoder& d, Type type) { return d.compute(lanewise<is_zero>, {unsigned_source(d, type)}); }},
    {"shl", decode_shift_left},
    {"shr",
     [](Decoder& d, Type type) {
       return d.compute(GRIDSTRIDE_FOR_INTEGER(type, shifted_right), {integer_source(d, 1, type), d.source(2)});
     }},
    {"shf", decode_funnel},
    {"bmsk", decode_mask},
    {"selp", [](Decoder& d,
                Type type) { return d.compute(steps::select, {d.source(1, type), d.source(2, type), d.source(3)}); }},
    {"popc", [](Decoder& d, Type type) { return d.compute(lanewise<popcount>, {unsigned_source(d, type)}); }},
    {"clz",
     [](Decoder& d, Type type) {
       return d.compute(lanewise<leading_zeros>, {unsigned_source(d, type), d.constant(type.bits)});
     }},
    {"brev",
     [](Decoder& d, Type type) { return d.compute(lanewise<bit_reverse>, {d.source(1), d.constant(type.bits)}); }},
    {"bfind",
     [](Decoder& d, Type type) {
       return d.compute(GRIDSTRIDE_FOR_INTEGER(type, highest_bit),
                        {d.source(1), d.constant(d.opcode.take("shiftamt") ? 1 : 0)});
     }},
    {"fns", [](Decoder& d, Type) { return d.compute(lanewise<nth_set_bit>, {d.source(1), d.source(2), d.source(3)}); }},
    {"bfe",
     [](Decoder& d, Type type) {
       return d.compute(GRIDSTRIDE_FOR_INTEGER(type, bit_field_extract), {d.source(1), d.source(2), d.source(3)});
     }},
    {"bfi",
     [](Decoder& d, Type type) {
       return d.compute(type.bits == 64 ? Handler{lanewise<bit_field_insert<u64>>} : lanewise<bit_field_insert<u32>>,
                        {d.source(1), d.source(2), d.source(3), d.source(4)});
     }},
    {"prmt",
     [](Decoder& d, Type) { return d.compute(lanewise<byte_permute>, {d.source(1), d.source(2), d.source(3)}); }},
    {"lop3",
     [](Decoder& d, Type) { return d.compute(lanewise<lop3>, {d.source(1), d.source(2), d.source(3), d.source(4)}); }},
};

/// Either side of a move may be a list of narrower registers.
void decode_move(Decoder& d, Type type) {
  const auto& targets = d.operand(0).items;
  const auto& sources = d.operand(1).items;
  const int parts = static_cast<int>(std::max({targets.size(), sources.size(), std::size_t{1}}));
  const int bits = type.bits * type.parts / parts;
  if (parts > 4) throw Unsupported{};
  Operand value = sources.empty() ? d.source(1, type) : d.source(sources[0]);
  for (int part = 1; part < std::ssize(sources); ++part)
    value = steps::pack(d, value, d.source(sources[part]), part * bits);
  if (targets.empty()) return d.finish(value);
  for (int part = static_cast<int>(targets.size()); part-- > 0;) {
    d.emit(steps::copy, {d.target(targets[part]), steps::unpack(d, value, part, bits)});
  }
}

}  // namespace

namespace steps {

const Handler copy = lanewise<identity>;
const Handler add = lanewise<sum>;
const Handler invert = lanewise<bitwise_not>;
const Handler bit_and = lanewise<bitwise_and>;
const Handler bit_or = lanewise<bitwise_or>;
const Handler bit_xor = lanewise<bitwise_xor>;
const Handler shift_left = lanewise<shifted_left>;
const Handler extension = lanewise<sign_extended>;
const Handler select = lanewise<select_by_predicate>;

Operand extend(Decoder& decoder, Operand value, Type type) {
  if (type.bits == 64) return value;
  const u64 sign = type.is_signed() ? u64{1} << (type.bits - 1) : 0;
  return decoder.compute(extension, {value, decoder.constant(low_bits(type.bits)), decoder.constant(sign)});
}

Operand unpack(Decoder& decoder, Operand value, int part, int bits) {
  return part == 0 ? value : decoder.compute(lanewise<shifted_right<u64>>, {value, decoder.constant(part * bits)});
}

Operand pack(Decoder& decoder, Operand low, Operand high, int low_bits) {
  return decoder.compute(lanewise<packed>, {low, high, decoder.constant(low_bits)});
}

}  // namespace steps

bool decode_bits(Decoder& decoder) {
  if (decoder.opcode.name() == "mov") {
    decode_move(decoder, decoder.opcode.type());
    return true;
  }
  for (const auto& [name, rule] : rules) {
    if (name != decoder.opcode.name()) continue;
    decoder.finish(rule(decoder, decoder.opcode.type()));
    return true;
  }
  return false;
}

}  // namespace gridstride::sim
