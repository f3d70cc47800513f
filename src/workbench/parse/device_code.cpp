#include "workbench/parse/device_code.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/fail.hpp"
#include "workbench/parse/text.hpp"
#include "workbench/parse/toolkit_headers.hpp"

namespace gridstride::workbench {
namespace {

using Kind = Declaration::Kind;

TextRange range_of(TokenSpan tokens) { return {tokens.front().site.begin, tokens.back().site.end}; }
bool is_stand_in(const Declaration& item) { return item.tokens[0].file == stand_in_file; }

class Selector {
 public:
  Selector(const Unit& unit, const std::vector<Declaration>& declarations, Language language)
      : unit_(unit), declarations_(declarations), language_(language) {
    for (const Declaration& item : declarations) {
      for (const std::string& name : item.names) by_name_[name].push_back(&item);
      uses_std_ = uses_std_ || (item.kind == Kind::import && spell(item.head) == "using namespace std");
    }
  }

  DeviceCode select(const Declaration& kernel, TokenSpan arguments) {
    kernel_ = &kernel;
    keep(kernel);
    follow(arguments, kernel);
    for (const Declaration& item : declarations_) {
      if (is_needed_unnamed(item, kernel)) keep(item);
    }
    for (const TextRange branch : unit_.undecided) {
      if (const Declaration* around = item_around(branch); around == nullptr) follow(tokens_in(branch), kernel);
    }
    std::size_t followed = 0;  // Following one declaration adds more.
    while (followed < code_.kept.size()) follow_declaration(*code_.kept[followed++]);
    std::ranges::sort(code_.kept);
    code_.text = (language_ == Language::cuda ? toolkit_includes(words_, unit_.system_headers) : "") + render();
    return std::move(code_);
  }

 private:
  const std::vector<const Declaration*>& named(const std::string& name) const {
    static const std::vector<const Declaration*> nothing;
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nothing : found->second;
  }

  Tokens tokens_in(TextRange range) const {
    return expand(tokenize(std::string_view(unit_.text).substr(range.begin, range.end - range.begin)), unit_.macros);
  }

  const Declaration* item_around(TextRange range) const {
    const auto after = std::ranges::partition_point(
        declarations_, [&](const Declaration& item) { return range_of(item.tokens).end < range.end; });
    return after != declarations_.end() && range_of(after->tokens).begin <= range.begin ? &*after : nullptr;
  }

  /// Code uses these without naming them.
  bool is_needed_unnamed(const Declaration& item, const Declaration& kernel) const {
    if (item.kind == Kind::function) return item.names.empty() && !item.is_host && !item.is_broken;  // An operator.
    if (item.kind == Kind::kernel) {
      return kernel.is_template && item.is_template && item.template_parameters.empty() && item.names == kernel.names;
    }
    if (item.kind != Kind::import || !item.names.empty()) return false;
    const std::string& space = item.head.back().text;
    return language_ == Language::cuda &&
           (among(space, "std nvcuda wmma cooperative_groups cub") ||
            std::ranges::any_of(named(space), [](const Declaration* d) { return !is_stand_in(*d); }));
  }

  void keep(const Declaration& item) {
    if (item.is_broken) {
      fail(ErrorKind::compile, "{}: error: the braces that open here never close", unit_.place(item.tokens[0]));
    }
    if (kept_.insert(&item).second) code_.kept.push_back(&item);
  }

  /// A stand-in gives way to the file's own declaration, unless the two can overload.
  bool is_displaced(const Declaration& stand_in, const std::string& name) const {
    return stand_in.space.empty() && std::ranges::any_of(named(name), [&](const Declaration* own) {
             const bool overloads = own->kind == Kind::function && !own->is_template && stand_in.kind == Kind::function;
             return !is_stand_in(*own) && !own->is_host && own->kind != Kind::import && own->space.empty() &&
                    !overloads;
           });
  }

  static bool are_versions(const Declaration& a, const Declaration& b) {
    if (a.kind != b.kind || a.space != b.space || a.is_host || b.is_host || is_stand_in(a) || is_stand_in(b))
      return false;
    if (a.kind == Kind::constant || a.kind == Kind::variable)
      return !holds(a.head, "extern") && !holds(b.head, "extern");
    if (a.kind == Kind::type && !a.has_body && !b.has_body) return a.head.size() > 2 && b.head.size() > 2;  // Aliases.
    return a.has_body && b.has_body && spell(a.head) == spell(b.head) &&
           spell(a.template_parameters) == spell(b.template_parameters);
  }

  /// A page may give several versions of one definition. The last before the kernel counts, or else the first.
  /// An indented constant may be a local that a stray brace turned out of its function, so it displaces nothing.
  bool is_superseded(const Declaration& item, const std::string& name) const {
    const Declaration* chosen = nullptr;
    for (const Declaration* other : named(name)) {
      if (other != &item && !are_versions(*other, item)) continue;
      // A header with no guard may be read twice, and code between the two copies needs the first.
      if (chosen != nullptr && spell(chosen->tokens) == spell(other->tokens)) continue;
      const bool may_be_local = other->kind == Kind::constant && !other->tokens[0].in_first_column();
      if (chosen == nullptr || (other < kernel_ && !may_be_local)) chosen = other;
    }
    return chosen != &item;
  }

  /// Whether the name at `at` may mean `item`, in code that belongs to `user`.
  bool may_mean(const Declaration& item, TokenSpan tokens, std::size_t at, const Declaration& user) const {
    const std::string& name = tokens[at].text;
    const bool is_applied = among(peek(tokens, at + 1), "( <");
    if (is_stand_in(item)) {
      const bool is_qualified = peek(tokens, at - 1) == "::" && peek(tokens, at - 2) == "std";
      return item.space != "std::" ? !is_displaced(item, name) : is_qualified || (uses_std_ && is_applied);
    }
    switch (item.kind) {
      case Kind::kernel:
        if (peek(tokens, at + 1) == "<<" && peek(tokens, at + 2) == "<") {
          fail(ErrorKind::compile, "{}: error: a kernel that launches another (dynamic parallelism) cannot be run",
               unit_.place(tokens[at]));
        }
        return language_ == Language::opencl && is_applied;
      case Kind::import:
        return peek(item.head, 1) != "std" || std::ranges::any_of(named(name), [](auto* d) { return is_stand_in(*d); });
      case Kind::constant:
      case Kind::variable: return &item <= &user && !is_superseded(item, name);
      case Kind::function:
      case Kind::type: return !is_superseded(item, name);
      default: return false;
    }
  }

  void follow(TokenSpan tokens, const Declaration& user, const std::set<std::string>& hidden = {}) {
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      const std::string& name = tokens[at].text;
      if (!tokens[at].is_word() || hidden.contains(name) || among(peek(tokens, at - 1), ". ->")) continue;
      const auto& candidates = named(name);
      if (std::ranges::none_of(candidates,
                               [](auto* d) { return !is_stand_in(*d) && d->kind != Kind::import && !d->is_host; })) {
        words_.insert(name);
      }
      for (const Declaration* item : candidates) {
        if (!may_mean(*item, tokens, at, user) || kept_.contains(item)) continue;
        if (item->is_host) {
          code_.host_names.emplace(name, unit_.place(item->tokens[0]));
        } else {
          keep(*item);
        }
      }
    }
  }

  void follow_declaration(const Declaration& item) {
    if (item.kind == Kind::type && item.has_body && !holds(item.head, "enum") && language_ == Language::cuda) {
      follow(item.head, item);
      follow(item.tokens.first(find(item.tokens, "{")), item);
      for (const Declaration& member : declarations_of(item.body, language_)) {
        if (member.kind == Kind::function && member.is_host) {
          host_members_.push_back(member.tokens);
        } else {
          follow(member.tokens, item);
        }
      }
    } else {
      std::set<std::string> parameters;
      for (const TokenSpan parameter : split(item.parameters(), ",")) {
        if (const std::size_t name = declared_name(parameter);
            name > 0 && !among(peek(parameter, name - 1), "const ::")) {
          parameters.insert(peek(parameter, name).text);
        }
      }
      follow(item.tokens, item, parameters);
    }
    for (const TextRange branch : unit_.undecided) {
      if (item_around(branch) == &item) follow(tokens_in(branch), item);
    }
  }

  std::string render() const {
    std::string text = unit_.text;
    blank(text, 0, text.size());
    const auto restore = [&](TextRange r) {
      text.replace(r.begin, r.end - r.begin, unit_.text, r.begin, r.end - r.begin);
    };
    std::vector<bool> stays(unit_.code.size());
    const auto mark = [&](TokenSpan tokens, bool value) {
      std::fill_n(stays.begin() + (tokens.data() - unit_.code.data()), tokens.size(), value);
      value ? restore(range_of(tokens)) : blank(text, range_of(tokens).begin, range_of(tokens).end);
    };
    int open_brackets = 0;
    for (const Declaration& item : declarations_) {
      const bool is_bracket = item.kind == Kind::bracket;
      if (is_bracket || kept_.contains(&item)) mark(item.tokens, true);
      if (is_bracket) open_brackets += item.tokens[0] == "}" ? -1 : 1;
    }
    for (const TokenSpan member : host_members_) mark(member, false);
    for (const TextRange directive : unit_.directives) restore(directive);
    for (const TextRange branch : unit_.undecided) {
      const Declaration* around = item_around(branch);
      if (around == nullptr || kept_.contains(around)) restore(branch);
    }
    return without_trailing_spaces(with_partial_macros_expanded(text, stays)) + std::string(open_brackets, '}') + "\n";
  }

  /// One use of a macro may declare several things. Where only some stay, those are written out in its place.
  std::string with_partial_macros_expanded(const std::string& text, const std::vector<bool>& stays) const {
    std::string result;
    std::size_t copied = 0;
    const Tokens& code = unit_.code;
    for (std::size_t at = 0, end = 0; at < code.size(); at = end) {
      Tokens staying;
      TextRange site = code[at].site;
      for (end = at; end < code.size() && code[end].site.begin < site.end; ++end) {
        site.end = std::max(site.end, code[end].site.end);
        if (stays[end]) staying.push_back(code[end]);
      }
      if (staying.empty() || staying.size() == end - at) continue;
      result += text.substr(copied, site.begin - copied) + spell(staying);
      result.append(std::count(text.begin() + site.begin, text.begin() + site.end, '\n'), '\n');
      copied = site.end;
    }
    return result + text.substr(copied);
  }

  static std::string without_trailing_spaces(const std::string& text) {
    std::string result;
    for (const char c : text) {
      if (c == '\n') result.erase(result.find_last_not_of(' ') + 1);
      result += c;
    }
    return result;
  }

  const Unit& unit_;
  const std::vector<Declaration>& declarations_;
  Language language_;
  std::unordered_map<std::string, std::vector<const Declaration*>> by_name_;
  bool uses_std_ = false;
  const Declaration* kernel_ = nullptr;

  DeviceCode code_;
  std::set<const Declaration*> kept_;
  std::vector<TokenSpan> host_members_;
  std::set<std::string> words_;  ///< that the kept code uses and the file does not declare
};

}  // namespace

DeviceCode device_code(const Unit& unit, const std::vector<Declaration>& declarations, const Declaration& kernel,
                       TokenSpan arguments, Language language) {
  return Selector(unit, declarations, language).select(kernel, arguments);
}

}  // namespace gridstride::workbench
