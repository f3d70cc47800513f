#include <cmath>

#include "sim/decode/steps.hpp"

// Comparisons. Each is one of four tests, perhaps with its operands swapped or its answer inverted.
namespace gridstride::sim {
namespace {

template <class T>
bool equal(T a, T b) {
  return a == b;
}
template <class T>
bool less(T a, T b) {
  return a < b;
}
template <class T>
bool less_equal(T a, T b) {
  return a <= b;
}
template <class T>
bool not_equal(T a, T b) {
  return a < b || b < a;
}
template <class T>
bool unordered(T a, T b) {
  return std::isunordered(a, b);
}

template <class T>
bool is_of_class(T value, u32 classes) {
  // As PTX has it, zero is normal.
  const int found = std::fpclassify(value);
  return has(classes, found == FP_NAN ? 0 : found == FP_INFINITE ? 1 : found == FP_SUBNORMAL ? 2 : 3);
}

enum class Test : std::uint8_t { equal, less, less_equal, not_equal, unordered };

struct Relation {
  std::string_view name;
  Test test;
  bool swapped = false;
  bool inverted = false;
};

constexpr Relation relations[] = {
    {"eq", Test::equal},
    {"ne", Test::not_equal},
    {"lt", Test::less},
    {"le", Test::less_equal},
    {"gt", Test::less, true},
    {"ge", Test::less_equal, true},
    {"lo", Test::less},
    {"ls", Test::less_equal},
    {"hi", Test::less, true},
    {"hs", Test::less_equal, true},
    {"equ", Test::not_equal, false, true},
    {"neu", Test::equal, false, true},
    {"ltu", Test::less_equal, true, true},
    {"leu", Test::less, true, true},
    {"gtu", Test::less_equal, false, true},
    {"geu", Test::less, false, true},
    {"nan", Test::unordered},
    {"num", Test::unordered, false, true},
};

Handler handler_for(Test test, Type type) {
  const bool real = type.is_real();
  switch (test) {
    case Test::equal: return real ? GRIDSTRIDE_FOR_REAL(type, equal) : GRIDSTRIDE_FOR_INTEGER(type, equal);
    case Test::less: return real ? GRIDSTRIDE_FOR_REAL(type, less) : GRIDSTRIDE_FOR_INTEGER(type, less);
    case Test::less_equal:
      return real ? GRIDSTRIDE_FOR_REAL(type, less_equal) : GRIDSTRIDE_FOR_INTEGER(type, less_equal);
    case Test::not_equal: return real ? GRIDSTRIDE_FOR_REAL(type, not_equal) : GRIDSTRIDE_FOR_INTEGER(type, not_equal);
    default: return GRIDSTRIDE_FOR_REAL(type, unordered);
  }
}

/// The modifiers of set and setp.
class Comparison {
 public:
  Comparison(Decoder& decoder, Type type)
      : d_(decoder),
        type_(type),
        flushes_(decoder.opcode.take("ftz")),
        logic_(decoder.opcode.take_one({"and", "or", "xor"})) {
    for (const Relation& relation : relations) {
      if (relation_ == nullptr && d_.opcode.take(relation.name)) relation_ = &relation;
    }
    if (relation_ == nullptr) throw Unsupported{};
  }

  /// The predicate for one part of the operands, or for its opposite.
  Operand result(int part, bool opposite = false) {
    const auto input = [&](std::size_t index) {
      return type_.is_real() ? real_source(d_, index, type_, part, flushes_) : integer_source(d_, index, type_);
    };
    Operand value = d_.compute(handler_for(relation_->test, type_),
                               {input(relation_->swapped ? 2 : 1), input(relation_->swapped ? 1 : 2)});
    if (relation_->inverted != opposite) value = d_.compute(steps::invert, {value});
    if (logic_ < 0) return value;
    return d_.compute(std::array{steps::bit_and, steps::bit_or, steps::bit_xor}[logic_], {value, d_.source(3)});
  }

 private:
  Decoder& d_;
  Type type_;
  bool flushes_;
  int logic_;
  const Relation* relation_ = nullptr;
};

void decode_setp(Decoder& d) {
  const Type type = d.opcode.type();
  Comparison comparison(d, type);
  const Operand first = comparison.result(0);
  const ptx::Operand& targets = d.operand(0);
  if (targets.kind != ptx::Operand::Kind::pair) return d.finish(first);
  d.assign(targets.items[1], type.parts == 2 ? comparison.result(1) : comparison.result(0, true));
  d.assign(targets.items[0], first);
}

void decode_set(Decoder& d) {
  const Type to = d.opcode.type(0);
  const Type from = d.opcode.type(1);
  Comparison comparison(d, from);
  const u64 truth = to.is_half() ? small_real_bits(1, to) : to.is_real() ? to_bits(1.0F) : UINT64_MAX;
  const auto part = [&](int index) {
    return d.compute(steps::select, {d.constant(truth), d.constant(0), comparison.result(index)});
  };
  const Operand low = part(0);
  d.finish(from.parts == 1 ? low : steps::pack(d, low, part(1), 16));
}

void decode_select_by_sign(Decoder& d) {
  const Type type = d.opcode.type(0);
  const Type sign = d.opcode.type(1);
  const Operand value = sign.is_real() ? real_source(d, 3, sign, 0, d.opcode.take("ftz")) : d.source(3);
  const Operand not_negative = d.compute(handler_for(Test::less_equal, sign), {d.constant(0), value});
  d.finish(d.compute(steps::select, {d.source(1, type), d.source(2, type), not_negative}));
}

void decode_class_test(Decoder& d) {
  const Type type = d.opcode.type();
  constexpr std::array classes{0b0001, 0b0010, 0b0100, 0b1000, 0b1100, 0b1110};
  const int wanted = d.opcode.choose({"notanumber", "infinite", "subnormal", "normal", "finite", "number"});
  d.finish(d.compute(GRIDSTRIDE_FOR_REAL(type, is_of_class), {d.source(1, type), d.constant(classes[wanted])}));
}

}  // namespace

bool decode_comparison(Decoder& decoder) {
  constexpr DecodeRule rules[] = {
      {"setp", decode_setp}, {"set", decode_set}, {"slct", decode_select_by_sign}, {"testp", decode_class_test}};
  return decode_by_name(decoder, rules);
}

}  // namespace gridstride::sim
