#include "expr/parse.hpp"

#include <fmt/core.h>

#include <utility>

#include "expr/tokens.hpp"

namespace gridstride::expr {
namespace {

/// Python's order, from the loosest.
enum Precedence : std::uint8_t { none, comparison, bit_or, bit_xor, bit_and, shift, sum, product, prefix, power };

constexpr std::pair<std::string_view, Precedence> infix_operators[] = {
    {"==", comparison}, {"!=", comparison}, {"<", comparison}, {"<=", comparison}, {">", comparison},
    {">=", comparison}, {"|", bit_or},      {"^", bit_xor},    {"&", bit_and},     {"<<", shift},
    {">>", shift},      {"+", sum},         {"-", sum},        {"*", product},     {"/", product},
    {"//", product},    {"%", product},     {"**", power}};

/// Habits from Python and C that do not carry over to arrays.
constexpr std::pair<std::string_view, std::string_view> advice[] = {
    {"and", "write (a) & (b)"},
    {"&&", "write (a) & (b)"},
    {"or", "write (a) | (b)"},
    {"||", "write (a) | (b)"},
    {"not", "write ~(test)"},
    {"!", "write ~(test)"},
    {"if", "write where(test, a, b)"},
    {"?", "write where(test, a, b)"},
    {"=", "a comparison is written ==, and nothing can be assigned or passed by name"},
    {"[", "an expression sees one element of each array, and cannot index"},
    {"@", "the matrix product is matmul's job"},
    {".", "arrays have no methods here: write f32(x) for x.astype(float32), and clip(x, 0, 1) for x.clip(0, 1)"},
    {",", "a decimal point is written as a dot"},
    {")", "no bracket is open"}};

Precedence precedence_of(const Token& token) {
  for (const auto& [symbol, precedence] : infix_operators) {
    if (token.text == symbol) return precedence;
  }
  return none;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), tokens_(tokenize(text)) {}

  std::vector<Node> whole() && {
    if (next().kind == Token::Kind::end) refuse_at(text_, text_, "it is empty; try one such as 'x + 1'");
    expression(comparison);
    if (next().kind != Token::Kind::end) unexpected(next(), "an operator");
    return std::move(nodes_);
  }

 private:
  const Token& next() const { return tokens_[position_]; }
  const Token& take() { return tokens_[position_++]; }

  bool take_if(std::string_view symbol) {
    if (next().text != symbol) return false;
    take();
    return true;
  }

  [[noreturn]] void unexpected(const Token& token, std::string_view wanted) const {
    if (token.kind == Token::Kind::end) refuse_at(text_, token.text, fmt::format("it ends where {} is due", wanted));
    // A comma or a closing bracket has its own advice only after a complete expression.
    const bool has_advice = wanted == "an operator" || (token.text != "," && token.text != ")");
    for (const auto& [word, what_to_do] : advice) {
      if (token.text == word && has_advice) {
        refuse_at(text_, token.text, fmt::format("unexpected '{}'; {}", word, what_to_do));
      }
    }
    refuse_at(text_, token.text, fmt::format("expected {}, not '{}'", wanted, token.text));
  }

  /// The same as `expression`, for what lies inside a bracket or after a sign or a power. Only these nest without
  /// bound.
  void nested(int loosest) {
    if (++depth_ > max_depth) {
      refuse_at(text_, next().text, fmt::format("nested more than {} deep; compute it in several parts", max_depth));
    }
    expression(loosest);
    --depth_;
  }

  /// Reads an operand, and the operators after it that bind at least as tightly as `loosest`.
  void expression(int loosest) {
    operand();
    bool compared = false;
    for (Precedence found = precedence_of(next()); found >= loosest; found = precedence_of(next())) {
      const Token& symbol = take();
      if (found == comparison && std::exchange(compared, true)) {
        refuse_at(text_, symbol.text,
                  "comparisons cannot be chained, and & and | bind before them; write (0 < x) & (x < 1)");
      }
      // A power groups from the right, and its exponent may have a sign.
      found == power ? nested(prefix) : expression(found + 1);
      nodes_.push_back({Node::Kind::operation, symbol.text, 2});
    }
  }

  void operand() {
    const Token& token = take();
    if (token.kind == Token::Kind::number) {
      nodes_.push_back({Node::Kind::number, token.text});
    } else if (token.kind == Token::Kind::name && token.text != "not") {
      name_or_call(token);
    } else if (token.text == "-" || token.text == "+" || token.text == "~") {
      nested(prefix);
      nodes_.push_back({Node::Kind::operation, token.text, 1});
    } else if (token.text == "(") {
      nested(comparison);
      close(token);
    } else {
      unexpected(token, "a value");
    }
  }

  void name_or_call(const Token& name) {
    if (next().text == "." && (name.text == "np" || name.text == "numpy" || name.text == "math")) {
      refuse_at(text_, name.text, fmt::format("leave out '{}.', and write the name alone", name.text));
    }
    if (next().text != "(") {
      nodes_.push_back({Node::Kind::name, name.text});
      return;
    }
    const Token& open = take();
    int arguments = 0;
    while (next().text != ")") {
      nested(comparison);
      ++arguments;
      if (!take_if(",")) break;
    }
    close(open);
    nodes_.push_back({Node::Kind::call, name.text, arguments});
  }

  void close(const Token& open) {
    if (next().kind == Token::Kind::end) refuse_at(text_, open.text, "this bracket is never closed");
    if (!take_if(")")) unexpected(next(), "an operator or ')'");
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  int depth_ = 0;
  std::vector<Node> nodes_;
};

}  // namespace

std::vector<Node> parse(std::string_view text) { return Parser(text).whole(); }

}  // namespace gridstride::expr
