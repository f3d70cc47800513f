#include "workbench/parse/attributes.hpp"

#include <algorithm>
#include <map>

#include "workbench/parse/text.hpp"

namespace gridstride::workbench {

std::string with_leading_attributes(std::string text, const Macros& macros) {
  const auto starts_attribute = [&](const Token& token) {
    const auto macro = macros.find(token.text);
    return (macro == macros.end() ? token : peek(macro->second.body, 0)) == "__attribute__";
  };
  const Tokens tokens = tokenize(text);
  std::map<std::size_t, std::string, std::greater<>> insertions;  // the last first, so that the offsets stay true
  std::vector<const Token*> keywords;  // for each open brace, its `struct`; null if it has none
  const Token* keyword = nullptr;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    // `template <class T> void f(struct S s) {` opens no structure.
    if (token == "(" && peek(tokens, at - 1).is_word() && !starts_attribute(tokens[at - 1]) &&
        !among(tokens[at - 1], "aligned __align__ alignas"))
      keyword = nullptr;
    if (among(token, "struct class union") && peek(tokens, at - 1) != "enum") keyword = &token;
    if (token == "{") keywords.push_back(keyword);
    if (among(token, "; { }")) keyword = nullptr;
    if (token != "}" || keywords.empty()) continue;
    const Token* const owner = keywords.back();
    keywords.pop_back();
    while (owner != nullptr && starts_attribute(peek(tokens, at + 1))) {
      const std::size_t first = at + 1;
      at = std::min(peek(tokens, first + 1) == "(" ? closing(tokens, first + 1) : first, tokens.size() - 1);
      insertions[owner->site.end] += " " + spell(TokenSpan(tokens).subspan(first, at + 1 - first));
      blank(text, tokens[first].site.begin, tokens[at].site.end);
    }
  }
  for (const auto& [offset, attributes] : insertions) text.insert(offset, attributes);
  return text;
}

}  // namespace gridstride::workbench
