#include "expr/typing.hpp"

#include <algorithm>
#include <concepts>
#include <limits>
#include <numbers>
#include <unordered_map>

#include "core/fail.hpp"
#include "expr/complex_rules.hpp"
#include "expr/functions.hpp"
#include "expr/parse.hpp"
#include "expr/tokens.hpp"

namespace gridstride::expr {
namespace {

std::optional<Value> built_in(std::string_view name) {
  if (name == "pi" || name == "π") return Value{.constant = Constant::of_real(std::numbers::pi)};
  if (name == "e") return Value{.constant = Constant::of_real(std::numbers::e)};
  if (name == "inf") return Value{.constant = Constant::of_real(std::numeric_limits<double>::infinity())};
  if (name == "nan") return Value{.constant = Constant::of_real(std::numeric_limits<double>::quiet_NaN())};
  if (name == "True" || name == "False") return Value{.constant = Constant::of_bool(name == "True")};
  if (name == "None") return Value{};
  return std::nullopt;
}

Constant constant_of(bool value) { return Constant::of_bool(value); }
Constant constant_of(double value) { return Constant::of_real(value); }
Constant constant_of(std::integral auto value) { return Constant::of_integer(value); }

class Typer {
 public:
  Typer(const std::vector<NamedArray>& inputs, const std::vector<NamedNumber>& numbers)
      : inputs_(inputs), numbers_(numbers) {
    for (const NamedArray& input : inputs) declare(input.name);
    for (const NamedNumber& number : numbers) declare(number.name);
  }

  /// Replaces the node's operands, which are on top of the stack, by its value.
  void take(const Node& node) {
    const Value value = value_of(node, Values(stack_).last(node.operands));
    stack_.resize(stack_.size() - node.operands);
    stack_.push_back(value);
  }

  Expression result(const std::vector<DType>& casts) {
    const Value& value = stack_.back();
    if (value.is_none()) fail(ErrorKind::argument, "None can only stand for a bound of clip");
    // A lone number takes the type asked for, so one that does not fit is refused and not wrapped.
    int step = casts.empty() ? settle(steps_, value) : convert(steps_, value, casts.front());
    for (const DType type : casts) step = steps_.cast(step, type);
    expression_.typed = needed_for(steps_.steps(), step);
    return std::move(expression_);
  }

 private:
  void declare(std::string_view name) {
    if (!is_name(name)) {
      fail(ErrorKind::argument, "'{}' cannot name an array: use letters, digits and _, with no digit first", name);
    }
    if (!positions_.emplace(name, static_cast<int>(positions_.size())).second) {
      fail(ErrorKind::argument, "two arrays are named '{}'", name);
    }
  }

  Value value_of(const Node& node, Values operands) {
    if (node.kind == Node::Kind::number) return {.constant = parse_number(node.text)};
    if (node.kind == Node::Kind::name) return look_up(node.text);
    if (node.kind == Node::Kind::operation && operands.front().constant && operands.back().constant) {
      const Constant& first = *operands.front().constant;
      return {.constant = node.operands == 1 ? fold(node.text, first) : fold(node.text, first, *operands[1].constant)};
    }
    return {.step = call(steps_, node.text, operands)};
  }

  Value look_up(std::string_view name) {
    if (const auto found = positions_.find(name); found != positions_.end()) {
      const auto position = static_cast<std::size_t>(found->second);
      return position < inputs_.size() ? Value{.step = input(found->second)}
                                       : number(numbers_[position - inputs_.size()]);
    }
    for (std::size_t at = 0; at < coordinate_names.size(); ++at) {
      if (name == coordinate_names[at]) return {.step = steps_.add({Op::coordinate, DType::i64, {}, at})};
    }
    if (const auto value = built_in(name)) return *value;
    refuse_unknown(name);
  }

  Value number(const NamedNumber& given) {
    const Constant real = std::visit([](auto value) { return constant_of(value); }, given.value);
    const Value plain{.constant = given.imaginary ? Constant::of_complex(real.real, *given.imaginary) : real};
    return given.dtype ? Value{.step = convert(steps_, plain, *given.dtype)} : plain;
  }

  int input(int position) {
    std::vector<int>& used = expression_.input_positions;
    const auto place = static_cast<std::size_t>(std::find(used.begin(), used.end(), position) - used.begin());
    if (place == max_inputs) fail(ErrorKind::argument, "more than {} arrays; compute it in several parts", max_inputs);
    const DType type = inputs_[position].array.dtype();
    if (place == used.size()) {
      used.push_back(position);
      expression_.input_types.push_back(type);
    }
    const int stored = steps_.add({Op::input, type, {}, place});
    return inputs_[position].array.is_conjugated() ? conjugate(steps_, stored) : stored;
  }

  [[noreturn]] void refuse_unknown(std::string_view name) const {
    std::vector<std::string_view> known;
    std::string listed;
    for (const NamedArray& input : inputs_) {
      listed += (known.empty() ? "; the arrays given are " : ", ") + input.name;
      known.emplace_back(input.name);
    }
    for (const NamedNumber& given : numbers_) known.emplace_back(given.name);
    if (is_function(name)) fail(ErrorKind::argument, "'{}' is a function, and needs its argument in brackets", name);
    known.insert(known.end(), {"row", "col", "rows", "cols", "pi", "inf", "nan", "True", "False"});
    if (const std::string_view meant = closest(name, known); !meant.empty()) {
      fail(ErrorKind::argument, "unknown name '{}'; did you mean '{}'?", name, meant);
    }
    if (listed.empty()) listed = fmt::format("; no array was given (the command takes one as {}=FILE)", name);
    fail(ErrorKind::argument, "unknown name '{}'{}", name, listed);
  }

  const std::vector<NamedArray>& inputs_;
  const std::vector<NamedNumber>& numbers_;
  std::unordered_map<std::string_view, int> positions_;  ///< the numbers follow the arrays
  StepBuilder steps_;
  std::vector<Value> stack_;
  Expression expression_;
};

}  // namespace

Expression typed_expression(std::string_view text, const std::vector<NamedArray>& inputs,
                            const std::vector<NamedNumber>& numbers, const std::vector<DType>& casts) {
  Typer typer(inputs, numbers);
  const std::vector<Node> nodes = parse(text);
  std::string_view place = text;
  try {
    for (const Node& node : nodes) {
      place = node.text;
      typer.take(node);
    }
    return typer.result(casts);
  } catch (const Error& error) {
    refuse_at(text, place, error.message(), error.kind());
  }
}

}  // namespace gridstride::expr
