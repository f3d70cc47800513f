#include "workbench/parse/arithmetic.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/fail.hpp"

namespace gridstride::workbench {
namespace {

constexpr long double largest_integer = 0x1p64L;
constexpr int deepest_nesting = 200;

// From the loosest binding to the tightest.
constexpr std::array<std::string_view, 11> operators{
    "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %", "**"};

Number truth(bool holds) { return {holds ? 1.0L : 0.0L}; }

std::optional<Number> read_number(std::string text) {
  std::erase(text, '\'');
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const bool is_integer = is_hex || text.find_first_of(".eE") == std::string::npos;
  const bool is_single = !is_integer && (text.ends_with('f') || text.ends_with('F'));
  text.erase(text.find_last_not_of(is_integer ? "uUlL" : "fFlL") + 1);
  const char* end = text.data() + text.size();
  if (!is_integer) {
    double value = 0;
    if (fast_float::from_chars(text.data(), end, value).ptr != end || std::isinf(value)) return std::nullopt;
    return Number{is_single ? static_cast<float>(value) : value, false};
  }
  const int base = is_hex ? 16 : text.starts_with("0b") ? 2 : text.starts_with('0') ? 8 : 10;
  std::uint64_t value = 0;
  const auto read = std::from_chars(text.data() + (base == 16 || base == 2 ? 2 : 0), end, value, base);
  if (read.ptr != end || read.ec != std::errc()) return std::nullopt;
  return Number{static_cast<long double>(value)};
}

class Evaluator {
 public:
  Evaluator(TokenSpan tokens, const Names& names) : tokens_(tokens), names_(names) {}

  Number whole() {
    const Number result = conditional();
    if (at_ < tokens_.size()) refuse(fmt::format("'{}' is out of place", tokens_[at_].text));
    return result;
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    fail(ErrorKind::argument, "cannot work out '{}': {}", spell(tokens_), why);
  }

  bool accept(std::string_view text) {
    if (peek(tokens_, at_) != text) return false;
    ++at_;
    return true;
  }

  void require(std::string_view text) {
    if (!accept(text)) refuse(fmt::format("a '{}' is missing", text));
  }

  void descend() {
    if (++depth_ > deepest_nesting) refuse("it is nested too deeply");
  }

  Number conditional() {
    const Number condition = binary(0);
    if (!accept("?")) return condition;
    descend();
    const Number yes = conditional();
    require(":");
    const Number no = conditional();
    --depth_;
    return condition.value != 0 ? yes : no;
  }

  Number binary(std::size_t level) {
    if (level == operators.size()) return unary();
    for (Number left = binary(level + 1);;) {
      std::string symbol = peek(tokens_, at_).text;
      const bool is_doubled = among(symbol, "> *") && peek(tokens_, at_ + 1) == symbol;
      if (is_doubled) symbol += symbol;
      if (!among(symbol, operators[level])) return left;
      at_ += is_doubled ? 2 : 1;
      left = apply(symbol, left, binary(level + 1));
      if (left.is_integer && std::abs(left.value) > largest_integer) refuse("it does not fit in 64 bits");
    }
  }

  Number apply(std::string_view symbol, Number left, Number right) const {
    const long double a = left.value;
    const long double b = right.value;
    const bool is_integer = left.is_integer && right.is_integer;
    if (symbol == "||" || symbol == "&&") return truth(symbol == "||" ? a != 0 || b != 0 : a != 0 && b != 0);
    if (symbol == "==" || symbol == "!=") return truth((a == b) == (symbol == "=="));
    if (symbol == "<" || symbol == ">=") return truth((a < b) == (symbol == "<"));
    if (symbol == ">" || symbol == "<=") return truth((a > b) == (symbol == ">"));
    if (symbol == "+" || symbol == "-") return {symbol == "+" ? a + b : a - b, is_integer};
    if (symbol == "*") return {a * b, is_integer};
    if (symbol == "**") return {std::pow(a, b), is_integer && b >= 0};
    if (symbol == "/" && !is_integer) return {a / b, false};
    if (!is_integer) refuse(fmt::format("'{}' needs whole numbers", symbol));
    if (symbol == "<<" || symbol == ">>") {
      const int shift = static_cast<int>(std::clamp(b, 0.0L, 128.0L));
      return {std::floor(std::ldexp(a, symbol == "<<" ? shift : -shift))};
    }
    const auto x = static_cast<__int128>(a);
    const auto y = static_cast<__int128>(b);
    if (symbol == "/" || symbol == "%") {
      if (y == 0) refuse("it divides by zero");
      return {static_cast<long double>(symbol == "/" ? x / y : x % y)};
    }
    return {static_cast<long double>(symbol == "&" ? x & y : symbol == "|" ? x | y : x ^ y)};
  }

  Number unary() {
    descend();
    const std::string& symbol = peek(tokens_, at_).text;
    Number result;
    if (among(symbol, "+ - ! ~")) {
      ++at_;
      result = binary(operators.size() - 1);  // A power binds tighter than a sign.
      if (symbol == "-" || symbol == "~") result.value = symbol == "-" ? -result.value : -result.value - 1;
      if (symbol == "!") result = truth(result.value == 0);
    } else {
      result = primary();
    }
    --depth_;
    return result;
  }

  /// Takes a bracketed type, if that is what comes next.
  std::optional<Number> bracketed_type() {
    const auto type = among(peek(tokens_, at_), "( <") ? names_.type(inside(tokens_, at_)) : std::nullopt;
    if (type) at_ = closing(tokens_, at_) + 1;
    return type;
  }

  Number cast(Number type) {
    const long double value = unary().value;
    if (type.is_integer && !(std::abs(value) <= largest_integer)) refuse("it does not fit in 64 bits");
    return {type.is_integer ? std::trunc(value) : value, type.is_integer};
  }

  Number primary() {
    accept("static_cast");
    if (const auto type = bracketed_type()) return cast(*type);
    if (accept("(")) {
      const Number result = conditional();
      require(")");
      return result;
    }
    if (at_ >= tokens_.size()) refuse("a number is missing");
    while (peek(tokens_, at_ + 1) == "::" && at_ + 2 < tokens_.size()) at_ += 2;
    const Token& token = tokens_[at_++];
    if (token.kind == Token::Kind::number) {
      const auto number = read_number(token.text);
      if (!number) refuse(fmt::format("{} is not a number that fits in 64 bits", token.text));
      return *number;
    }
    if (token.text.size() == 3 && token.text[0] == '\'') return {static_cast<long double>(token.text[1])};
    if (!token.is_word()) refuse(fmt::format("'{}' is out of place", token.text));
    if (token == "true" || token == "false") return truth(token == "true");
    return peek(tokens_, at_) == "(" ? call(token) : names_.value(token);
  }

  Number call(const Token& name) {
    if (name == "sizeof") {
      const auto type = bracketed_type();
      if (!type) refuse("sizeof needs a type that the file defines");
      return {type->value};
    }
    if (const auto type = names_.type({&name, 1})) return cast(*type);
    if (among(name, "ceil ceilf floor floorf")) {
      const long double value = unary().value;
      return {name.text.starts_with("ceil") ? std::ceil(value) : std::floor(value), false};
    }
    if (!among(name, "min max")) refuse(fmt::format("it calls {}", name.text));
    require("(");
    const Number a = conditional();
    require(",");
    const Number b = conditional();
    require(")");
    return (a.value < b.value) == (name == "min") ? a : b;
  }

  TokenSpan tokens_;
  const Names& names_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Number evaluate(TokenSpan tokens, const Names& names) { return Evaluator(tokens, names).whole(); }

}  // namespace gridstride::workbench
