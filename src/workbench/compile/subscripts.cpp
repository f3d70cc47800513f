#include "workbench/compile/subscripts.hpp"

#include <map>
#include <optional>

#include "core/fail.hpp"
#include "core/program.hpp"
#include "workbench/parse/scope.hpp"

namespace gridstride::workbench {
namespace {

constexpr std::string_view leads_an_expression = "return else case do";
/// In tokens. A longer array expression goes unchecked, so that the text cannot grow without bound.
constexpr std::size_t longest_array = 64;

class Finder {
 public:
  explicit Finder(const Source& source)
      : tokens_(tokenize(source.text)), scope_(*source.scope), partners_(tokens_.size()) {
    std::vector<std::size_t> open;
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      partners_[at] = at;
      if (among(tokens_[at], "( [")) open.push_back(at);
      if (!among(tokens_[at], ") ]") || open.empty()) continue;
      std::swap(partners_[at], partners_[open.back()]);
      open.pop_back();
    }
  }

  /// What to insert, by offset in the text.
  std::multimap<std::size_t, std::string> run(std::vector<std::string>& arrays) const {
    std::multimap<std::size_t, std::string> insertions;
    std::vector<bool> in_class{false};
    bool opens_class = false;
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      const Token& token = tokens_[at];
      if (token == "{") in_class.push_back(in_class.back() || opens_class);
      if (token == "}" && in_class.size() > 1) in_class.pop_back();
      opens_class = among(token, "struct class") || (opens_class && !among(token, "; { } ("));
      // An assertion prints its own text.
      if (among(token, "assert static_assert") && peek(tokens_, at + 1) == "(") at = partners_[at + 1];
      if (token != "[" || partners_[at] <= at + 1 || (partners_[at] == at + 2 && tokens_[at + 1] == "0")) continue;

      const std::optional<std::size_t> start = start_of_array(at);
      // In a member function, a plain name may be a member.
      if (!start || (*start + 1 == at && !in_class.back()) || !is_access(*start, at)) continue;
      const std::string array = spell(TokenSpan(tokens_).subspan(*start, at - *start));
      insertions.emplace(token.site.end, fmt::format("GRIDSTRIDE_SUBSCRIPT(({}), {}, (", array, arrays.size()));
      insertions.emplace(tokens_[partners_[at]].site.begin, "))");
      arrays.push_back(array);
    }
    return insertions;
  }

 private:
  const Token& before(std::size_t at) const { return peek(tokens_, at - 1); }
  static bool is_name(const Token& token) { return token.is_word() && !among(token, leads_an_expression); }

  /// Steps back from a `[` over names, members, calls and earlier subscripts.
  std::optional<std::size_t> start_of_array(std::size_t bracket) const {
    for (std::size_t at = bracket; bracket - at < longest_array;) {
      const bool ends_in_brackets = before(at) == "]" || (before(at) == ")" && among(tokens_[at], ". ->"));
      if (ends_in_brackets && partners_[at - 1] < at - 1) {
        at = partners_[at - 1];
        if (tokens_[at] == "(" && !is_name(before(at)))
          return among(before(at), "> ) ]") ? std::nullopt : std::optional(at);
      } else if (!is_name(before(at)) || before(at - 1) == "##") {
        break;
      } else if (--at; among(before(at), ". -> ::")) {
        --at;
      } else {
        return at;
      }
    }
    return std::nullopt;
  }

  /// False for a declaration or a type, and where only the address is taken: `&tile[0][i]` often starts a flat walk.
  bool is_access(std::size_t start, std::size_t bracket) const {
    std::size_t first = start;
    while (before(first) == "(") --first;
    const Token& operand = before(first - 1);
    if (before(first) == "&" && !is_name(operand) && operand != "]" && operand.kind != Token::Kind::number)
      return operand == "(" && before(first - 2).text.starts_with("atom");

    const TokenSpan array = TokenSpan(tokens_).subspan(start, bracket - start);
    if (find_outside(array, ". ->") < array.size()) return true;
    if (is_name(before(start)) || scope_.names_type(array[0].text) || among(array[0], "auto unsigned delete"))
      return false;
    return !among(before(start), "* & > , }") || is_in_expression(start);
  }

  /// Tells `x * a[1][2]` from `float* a[1][2]`, and `f(x, a[1][2])` from `float x, a[1][2]`.
  bool is_in_expression(std::size_t at) const {
    for (bool passed_comma = false; at > 0 && !among(before(at), "; { }");) {
      --at;
      if (among(tokens_[at], ") ]")) {
        at = std::min(at, partners_[at]);
      } else if (tokens_[at] == "(") {
        // A function's parameters follow its name, and that follows a type.
        return !is_name(before(at)) || !is_name(before(at - 1));
      } else if (among(tokens_[at], "[ return") || (tokens_[at].text.ends_with('=') && !passed_comma)) {
        return true;
      }
      passed_comma = passed_comma || tokens_[at] == ",";
    }
    return false;
  }

  Tokens tokens_;
  const Scope& scope_;
  std::vector<std::size_t> partners_;  ///< for a round or square bracket, its match
};

}  // namespace

CheckedSubscripts check_subscripts(const Source& source) {
  CheckedSubscripts checked;
  checked.text = embedded_file(source.language == Language::cuda ? "workbench/compile/kernels/subscript.cuh"
                                                                 : "workbench/compile/kernels/subscript.cl");
  // Its own file name keeps its lines from passing for the user's.
  checked.text.insert(0, "#line 1 \"gridstride's checks\"\n");
  std::size_t copied = 0;
  for (const auto& [offset, insertion] : Finder(source).run(checked.arrays)) {
    checked.text.append(source.text, copied, offset - copied).append(insertion);
    copied = offset;
  }
  checked.text.append(source.text, copied);
  return checked;
}

}  // namespace gridstride::workbench
