#include <algorithm>
#include <utility>

#include "sim/decode/steps.hpp"

// The video instructions: arithmetic on the bytes or halves of a word, one part or all of them at a time.
namespace gridstride::sim {
namespace {

enum Operation : std::uint8_t { add, sub, absdiff, min, max, avrg, shl, shr, mad, eq, ne, lt, le, gt, ge };
enum Secondary : std::uint8_t { merge, then_add, then_min, then_max };

/// Which parts of a and b an input takes, or which parts of the result are written.
struct Selector {
  std::uint8_t bits = 32;  ///< of a part
  bool is_signed = false;
  bool is_negated = false;
  std::array<std::uint8_t, 4> parts{};  ///< from the lowest; for a packed result, 1 where it is written
};

/// The handler's `mode`.
struct Modifiers {
  std::uint32_t operation : 4 = add;
  std::uint32_t secondary : 2 = merge;
  std::uint32_t count : 3 = 1;  ///< of parts that it works on
  std::uint32_t saturates : 1 = 0;
  std::uint32_t wraps : 1 = 0;
  std::uint32_t plus_one : 1 = 0;
  std::uint32_t negates_c : 1 = 0;
  std::uint32_t scale : 19 = 0;
};

s64 part_of(u64 word, const Selector& selector, int index) {
  const u64 high = word >> (selector.bits * selector.parts[index]) << (64 - selector.bits);
  return selector.is_signed ? static_cast<s64>(high) >> (64 - selector.bits)
                            : static_cast<s64>(high >> (64 - selector.bits));
}

s64 clamped(s64 value, int bits, bool is_signed) {
  const s64 range = s64{1} << bits;
  return is_signed ? std::clamp(value, -range / 2, range / 2 - 1) : std::clamp<s64>(value, 0, range - 1);
}

u32 merged(u32 word, s64 value, int bits, int part) {
  const auto mask = static_cast<u32>(((u64{1} << bits) - 1) << (bits * part));
  return (word & ~mask) | (static_cast<u32>(static_cast<u64>(value) << (bits * part)) & mask);
}

s64 operate(Modifiers how, s64 a, s64 b) {
  const s64 distance = how.wraps != 0 ? b & 31 : std::min<s64>(b, 32);
  switch (how.operation) {
    case add: return a + b;
    case sub: return a - b;
    case absdiff: return std::abs(a - b);
    case min: return std::min(a, b);
    case max: return std::max(a, b);
    case avrg: return (a + b + (a + b >= 0 ? 1 : 0)) >> 1;
    case shl: return static_cast<s64>(static_cast<u64>(a) << distance << 30) >> 30;  // 34 bits are kept
    case shr: return a >> distance;
    default: return std::array{a == b, a != b, a<b, a <= b, a> b, a >= b}[how.operation - eq] ? 1 : 0;
  }
}

// The next two follow an H100, which departs from PTX's manual wherever a comment says so.

u32 multiply_add(Modifiers how, const Selector& from_a, const Selector& from_b, u32 a, u32 b, u32 c) {
  const bool negates = from_a.is_negated != from_b.is_negated;
  const bool is_signed = from_a.is_signed || from_b.is_signed || negates || how.negates_c != 0;
  // Whole words count as signed, whatever their type.
  const auto extended = [](s64 value) { return static_cast<u64>(static_cast<s32>(value)); };
  const u64 product = extended(part_of(a, from_a, 0)) * extended(part_of(b, from_b, 0));
  const u64 sum = (negates ? -product : product) + (how.negates_c != 0 ? -extended(c) : extended(c)) + how.plus_one;
  const s64 scaled = is_signed ? static_cast<s64>(sum) >> how.scale : static_cast<s64>(sum >> how.scale);
  return static_cast<u32>(how.saturates != 0 ? clamped(scaled, 32, is_signed) : scaled);
}

u32 on_one_part(Modifiers how, const Selector& to, s64 value, u32 c) {
  if (how.saturates != 0) {
    // A signed part takes its largest value for any negative one, and an unsigned word has no upper limit.
    if (to.is_signed && to.bits < 32 && value < 0) value = INT64_MAX;
    const bool wraps = !to.is_signed && to.bits == 32 && how.operation != shl;
    value = wraps ? std::max<s64>(value, 0) : clamped(value, to.bits, to.is_signed);
  }
  // Without saturation, the upper half takes the value's own upper half.
  if (to.bits == 16 && how.saturates == 0) value >>= 16 * to.parts[0];
  if (how.secondary == merge) return merged(c, value, to.bits, to.parts[0]);
  const s64 other = to.is_signed ? s64{static_cast<s32>(c)} : c;
  if (how.secondary == then_add) return static_cast<u32>(value + other);
  // For an unsigned result, a negative value is above all others.
  const bool is_less = value < other && (to.is_signed || value >= 0);
  return static_cast<u32>(is_less == (how.secondary == then_min) ? value : other);
}

/// A selector in 21 bits, so that one constant holds all three.
u64 packed(const Selector& selector) {
  u64 bits = selector.bits | u64{selector.is_signed} << 6 | u64{selector.is_negated} << 7;
  for (int part = 0; part < 4; ++part) bits |= u64{selector.parts[part]} << (8 + 3 * part);
  return bits;
}

Selector unpacked(u64 bits) {
  Selector selector{static_cast<std::uint8_t>(bits & 63), (bits >> 6 & 1) != 0, (bits >> 7 & 1) != 0};
  for (int part = 0; part < 4; ++part) selector.parts[part] = bits >> (8 + 3 * part) & 7;
  return selector;
}

/// The operands are the result, a, b, c and the selectors.
void run_video(Warp& warp, const Instruction& instruction) {
  const auto how = std::bit_cast<Modifiers>(instruction.mode);
  const u64 selectors = warp.read(instruction.operands[4])[0];
  const Selector to = unpacked(selectors);
  const Selector from_a = unpacked(selectors >> 21);
  const Selector from_b = unpacked(selectors >> 42);
  Row results;
  for (int lane = 0; lane < warp_size; ++lane) {
    const auto input = [&](int index) { return from_bits<u32>(warp.read(instruction.operands[index])[lane]); };
    u32 result = input(3);
    if (how.operation == mad) {
      result = multiply_add(how, from_a, from_b, input(1), input(2), result);
    } else if (how.count == 1) {
      result = on_one_part(how, to, operate(how, part_of(input(1), from_a, 0), part_of(input(2), from_b, 0)), result);
    }
    const u64 both = u64{input(2)} << 32 | input(1);
    for (int part = 0; how.count > 1 && part < static_cast<int>(how.count); ++part) {
      if (to.parts[part] == 0) continue;
      s64 value = operate(how, part_of(both, from_a, part), part_of(both, from_b, part));
      if (how.saturates != 0) value = clamped(value, to.bits, to.is_signed);
      result = how.secondary == then_add ? result + static_cast<u32>(value) : merged(result, value, to.bits, part);
    }
    results[lane] = result;
  }
  warp.write(instruction.operands[0], results);
}

/// Takes a suffix such as ".b0" or ".h32" off `operand`. `usual` stands in where there is none.
Selector take_selector(ptx::Operand& operand, Type type, std::string_view usual, int count) {
  const std::size_t dot = std::min(operand.name.rfind('.'), operand.name.size());
  const bool has_suffix = operand.name.substr(dot).starts_with(".b") || operand.name.substr(dot).starts_with(".h");
  const std::string_view text = has_suffix ? operand.name.substr(dot + 1) : usual;
  if (has_suffix) operand.name = operand.name.substr(0, dot);
  Selector selector{.is_signed = type.is_signed(), .is_negated = std::exchange(operand.has_minus, false)};
  if (text.empty()) return selector;
  selector.bits = text[0] == 'b' ? 8 : 16;
  if (std::ssize(text) > count + 1 || (count > 1 && selector.bits * count != 32)) throw Unsupported{};
  for (std::size_t part = 0; part + 1 < text.size(); ++part) {
    selector.parts[part] = text[text.size() - 1 - part] - '0';
    if (selector.parts[part] >= (count > 1 ? 64 : 32) / selector.bits) throw Unsupported{};
  }
  return selector;
}

/// The digits of a packed result's suffix are the parts to write.
Selector as_mask(Selector selector, std::size_t digits) {
  const auto listed = std::exchange(selector.parts, {});
  for (std::size_t digit = 0; digit < digits; ++digit) selector.parts[listed[digit] % 4] = 1;
  return selector;
}

}  // namespace

bool decode_video(Decoder& d) {
  constexpr std::array names{"vadd", "vsub", "vabsdiff", "vmin", "vmax", "vavrg", "vshl", "vshr", "vmad", "vset"};
  std::string_view name = d.opcode.name();
  const int count = name.ends_with('2') ? 2 : name.ends_with('4') ? 4 : 1;
  name.remove_suffix(count > 1 ? 1 : 0);
  const auto* const found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return false;

  Modifiers how;
  const bool compares = name == "vset";
  how.operation = compares ? eq + d.opcode.choose({"eq", "ne", "lt", "le", "gt", "ge"}) : found - names.begin();
  how.count = count;
  how.secondary = d.opcode.take_one({"add", "min", "max"}) + 1;
  how.saturates = d.opcode.take("sat");
  how.wraps = d.opcode.take_one({"clamp", "wrap"}) == 1;
  how.plus_one = d.opcode.take("po");
  how.scale = std::array{0, 7, 15}[d.opcode.take_one({"shr7", "shr15"}) + 1];

  std::array<ptx::Operand, 4> operands{d.operand(0), d.operand(1), d.operand(2)};
  if (d.operand_count() > 3) operands[3] = d.operand(3);
  how.negates_c = std::exchange(operands[3].has_minus, false);
  const std::string_view low = count == 4 ? "b3210" : count == 2 ? "h10" : "";
  const std::string_view high = count == 4 ? "b7654" : count == 2 ? "h32" : "";
  Selector to = take_selector(operands[0], compares ? b32 : d.opcode.type(0), low, count);
  const std::size_t suffix = d.operand(0).name.size() - operands[0].name.size();
  if (count > 1) to = as_mask(to, suffix > 0 ? suffix - 2 : count);
  const Selector from_a = take_selector(operands[1], d.opcode.type(compares ? 0 : 1), low, count);
  const Selector from_b = take_selector(operands[2], d.opcode.type(compares ? 1 : 2), high, count);
  const Operand selectors = d.constant(packed(to) | packed(from_a) << 21 | packed(from_b) << 42);
  d.assign(operands[0],
           d.compute(run_video, {d.source(operands[1]), d.source(operands[2]), d.source(operands[3]), selectors},
                     std::bit_cast<int>(how)));
  return true;
}

}  // namespace gridstride::sim
