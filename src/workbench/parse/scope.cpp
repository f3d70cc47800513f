#include "workbench/parse/scope.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "core/numbers.hpp"

namespace gridstride::workbench {
namespace {

using Kind = Declaration::Kind;

constexpr std::string_view ignored_words =
    "volatile restrict __restrict __restrict__ global __global local __local private __private struct class enum "
    "union typename typedef static extern inline mutable register __device__ __constant__ __managed__ "
    "__grid_constant__ ( ) ::";
constexpr std::int64_t largest_type = 1024 * gib;
constexpr int deepest_nesting = 32;

Tokens copy_of(TokenSpan tokens) { return {tokens.begin(), tokens.end()}; }
void append(Tokens& tokens, TokenSpan more) { tokens.insert(tokens.end(), more.begin(), more.end()); }

Tokens typed(std::string_view text) {
  std::string with_powers;
  for (const char c : text) with_powers += c == '^' ? "**" : std::string(1, c);
  return tokenize(with_powers);
}

bool is_structure(const Declaration& item) {
  return item.kind == Kind::type && item.has_body && !holds(item.head, "enum");
}

/// Unions and base classes are not laid out.
bool has_plain_layout(const Declaration& structure) {
  return !holds(structure.head, "union") && !holds(structure.head, ":");
}

/// Of an enumeration, from what precedes its brace.
Tokens underlying_type(TokenSpan head) {
  return holds(head, ":") ? copy_of(head.subspan(find(head, ":") + 1)) : tokenize("int");
}

// `unsigned long long` and its kin, as the one word that names the same type.
std::string plain_type_name(TokenSpan words) {
  const std::string sign = holds(words, "unsigned") ? "u" : "";
  if (holds(words, "double")) return "double";
  for (const char* width : {"char", "short", "long"}) {
    if (holds(words, width)) return sign + width;
  }
  return sign + "int";
}

}  // namespace

/// One question's walk through the definitions, which must end however they refer to each other.
class Scope::Resolver {
 public:
  explicit Resolver(const Scope& scope) : scope_(scope) {}

  Number value(TokenSpan tokens) {
    const auto type_of = [this](TokenSpan name) -> std::optional<Number> {
      const bool is_constant = name.size() == 1 && scope_.constants_.contains(name[0].text);
      const Type found = is_constant ? Type() : type(name);
      if (found.bytes == 0) return std::nullopt;
      return Number{static_cast<long double>(found.bytes), !found.dtype || !is_float(*found.dtype)};
    };
    return workbench::evaluate(tokens, {[this](const Token& name) { return constant(name); }, type_of});
  }

  Type type(TokenSpan tokens) {
    Tokens plain_words;
    std::optional<Type> base;
    bool is_const = false;
    std::size_t at = 0;
    for (; at < tokens.size() && !among(tokens[at], "* ["); ++at) {
      if (among(tokens[at], "const constexpr constant __constant")) {
        is_const = true;
      } else if (among(tokens[at], "signed unsigned char short int long double")) {
        plain_words.push_back(tokens[at]);
      } else if (!among(tokens[at], ignored_words)) {
        if (!tokens[at].is_word()) return {};
        const bool has_arguments = peek(tokens, at + 1) == "<";
        base = named(tokens[at].text, has_arguments ? inside(tokens, at + 1) : TokenSpan());
        if (has_arguments) at = closing(tokens, at + 1);
      }
    }
    Type result =
        plain_words.empty() ? base.value_or(Type()) : *built_in_type(plain_type_name(plain_words), language());
    result.is_const = result.is_const || is_const;
    return at < tokens.size() ? derived(std::move(result), tokens.subspan(at)) : result;
  }

  /// 0 for what cannot be worked out.
  std::int64_t extent(TokenSpan tokens) {
    try {
      const long double number = value(tokens).value;
      return number > 0 && number < largest_type ? static_cast<std::int64_t>(number) : 0;
    } catch (const Error&) {
      return 0;
    }
  }

 private:
  /// Marks a definition as being worked out while it lives.
  class Visit {
   public:
    Visit(Resolver& resolver, const Definition& definition) : open_(resolver.open_) {
      constexpr std::size_t deepest = 64;
      constexpr int most_steps = 100'000;
      may_go_on =
          std::ranges::count(open_, &definition) == 0 && open_.size() < deepest && ++resolver.steps_ < most_steps;
      open_.push_back(&definition);
    }
    ~Visit() { open_.pop_back(); }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

    bool may_go_on;

   private:
    std::vector<const Definition*>& open_;
  };

  Language language() const { return scope_.language_; }

  Number constant(const Token& name) {
    if (among(name, "inf infinity")) return {HUGE_VALL, false};
    if (name == "nan") return {std::nanl(""), false};
    const auto found = scope_.constants_.find(name.text);
    if (found == scope_.constants_.end()) {
      fail(ErrorKind::argument, "{} is neither a number nor one of the file's constants", name.text);
    }
    const Visit visit(*this, found->second);
    if (!visit.may_go_on) fail(ErrorKind::argument, "the constant {} depends on itself", name.text);
    const Number number = value(found->second.tokens);
    const auto dtype = type(found->second.type).dtype;
    if (!dtype) return number;
    return is_float(*dtype) ? Number{number.value, false} : Number{std::trunc(number.value)};
  }

  /// Applies `*` and `[N]`. In `(*p)[N]`, the extents are those of what is pointed to.
  Type derived(Type type, TokenSpan tokens) {
    const bool points_to_array = peek(tokens, find(tokens, "[") - 1) == ")";
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      if (tokens[at] == "*") {
        type = {.bytes = 8, .alignment = 8, .target = std::make_shared<Type>(std::move(type))};
      } else if (tokens[at] == "[") {
        std::int64_t count = points_to_array ? 1 : extent(inside(tokens, at));
        if (type.bytes > 0 && count > largest_type / type.bytes) count = 0;
        if (!points_to_array) {
          const std::int64_t each = type.dtype ? type.bytes / size_of(*type.dtype) : 0;
          type = {type.bytes * count, type.alignment, type.dtype, each * count, type.is_const};
        }
        at = closing(tokens, at);
      } else if (!among(tokens[at], ignored_words) && tokens[at] != "const") {
        return {};
      }
    }
    return type;
  }

  Type named(const std::string& name, TokenSpan arguments) {
    const auto nested = std::find_if(nested_.rbegin(), nested_.rend(), [&](auto& each) { return each.first == name; });
    if (nested != nested_.rend()) return nested->second;
    const auto found = scope_.types_.find(name);
    if (found == scope_.types_.end()) return built_in_type(name, language()).value_or(Type());
    const Definition& definition = found->second;
    const Visit visit(*this, definition);
    if (!visit.may_go_on) return {};
    const Tokens tokens = instantiate(definition.tokens, definition.template_parameters, split(arguments, ","));
    // The types nested in the structure that led here mean nothing in this definition.
    auto outer = std::exchange(nested_, {});
    Type result =
        definition.is_structure ? structure(tokens, definition.attributes, definition.packing, 0) : type(tokens);
    nested_ = std::move(outer);
    return result;
  }

  Type structure(TokenSpan body, const Attributes& attributes, std::int64_t packing, int depth) {
    if (holds(body, "virtual") || depth > deepest_nesting) return {};
    Type whole{.alignment = std::max<std::int64_t>(extent(attributes.alignment), 1)};
    for (const Declaration& member : declarations_of(body, language())) {
      Attributes own = member.kind == Kind::type ? Attributes() : attributes_of(member);
      own.is_packed = own.is_packed || attributes.is_packed;
      for (Field& field : fields_of(member, packing, depth)) {
        if (field.type.bytes == 0 || whole.bytes > largest_type) return {};
        std::int64_t alignment = std::max(own.is_packed ? 1 : field.type.alignment, extent(own.alignment));
        if (packing > 0) alignment = std::min(alignment, packing);
        field.offset = round_up(whole.bytes, alignment);
        whole.dtype = whole.fields.empty() || whole.dtype == field.type.dtype ? field.type.dtype : std::nullopt;
        whole.bytes = field.offset + field.type.bytes;
        whole.alignment = std::max(whole.alignment, alignment);
        whole.fields.push_back(std::move(field));
      }
    }
    whole.bytes = round_up(std::max<std::int64_t>(whole.bytes, 1), whole.alignment);
    if (whole.dtype) whole.count = whole.bytes / size_of(*whole.dtype);
    return whole;
  }

  /// What one declaration in a structure adds to it, with no offsets yet. An anonymous structure has no name.
  std::vector<Field> fields_of(const Declaration& member, std::int64_t packing, int depth) {
    Tokens declaration = member.head;
    std::string spelling;
    if (member.kind == Kind::type && member.has_body) {
      const std::size_t brace = find(member.head, "{");
      const TokenSpan head = TokenSpan(member.head).first(brace);
      const std::size_t outer = nested_.size();
      const Type defined = !is_structure(member) ? type(underlying_type(head))
                           : has_plain_layout(member)
                               ? structure(member.body, attributes_of(member), packing, depth + 1)
                               : Type();
      nested_.resize(outer);
      const bool has_tag = !member.names.empty() && holds(head, member.names[0]);
      spelling = has_tag ? member.names[0] : "struct_";
      nested_.emplace_back(spelling, defined);
      if (brace + 2 == member.head.size() && !has_tag && is_structure(member)) return {{.type = defined}};
      declaration = tokenize(brace + 2 < member.head.size() ? spelling : "");
      append(declaration, TokenSpan(member.head).subspan(brace + 2));
    } else if (member.kind == Kind::type && member.head[0] == "using") {
      nested_.emplace_back(member.names[0], type(TokenSpan(member.head).subspan(find(member.head, "=") + 1)));
      return {};
    } else if (member.kind != Kind::variable && member.kind != Kind::constant && !holds(member.head, "typedef")) {
      return {};
    }
    if (holds(member.head, "static")) return {};
    if (holds(declaration, ":")) return {Field()};  // A bit-field.
    std::vector<Field> fields;
    for (const Declarator& field : declarators_of(declaration))
      fields.push_back({field.name, spell(field.type), 0, type(field.type)});
    if (!holds(member.head, "typedef")) return fields;
    for (Field& alias : fields) nested_.emplace_back(alias.name, std::move(alias.type));
    return {};
  }

  std::vector<std::pair<std::string, Type>> nested_;  ///< the types declared so far in the structures being laid out
  const Scope& scope_;
  std::vector<const Definition*> open_;
  int steps_ = 0;
};

std::vector<Declarator> declarators_of(TokenSpan head) {
  std::vector<Declarator> declarators;
  Tokens base;
  for (const TokenSpan part : split(head, ",")) {
    const std::size_t end = find_outside(part, "= {");
    const std::size_t name = std::min(declared_name(part), end);
    Declarator& next = declarators.emplace_back(name < end ? part[name].text : "", base);
    append(next.type, part.first(name));
    if (name < end) append(next.type, part.subspan(name + 1, end - name - 1));
    if (peek(part, end) == "=") next.value = copy_of(part.subspan(end + 1));
    if (declarators.size() == 1) base = copy_of(part.first(std::min(name, find_outside(part, "* & ("))));
  }
  return declarators;
}

Tokens instantiate(TokenSpan tokens, TokenSpan parameters, const std::vector<TokenSpan>& arguments) {
  Macros replacements;
  for (const TokenSpan parameter : split(parameters, ",")) {
    const std::size_t equals = find(parameter, "=");
    const std::size_t index = replacements.size();
    const TokenSpan fallback = parameter.subspan(std::min(equals + 1, parameter.size()));
    replacements[peek(parameter, equals - 1).text].body =
        copy_of(index < arguments.size() ? arguments[index] : fallback);
  }
  return expand(tokens, replacements);
}

Scope::Scope(Language language, Macros macros, const std::vector<const Declaration*>& declarations)
    : language_(language), macros_(std::move(macros)) {
  for (const Declaration* item : declarations) declare(*item);
  for (const Declaration* item : declarations) declare_members(*item, 0);
}

/// So that `Outer::Inner` and a structure's constants are known, where the file's own names do not hide them.
void Scope::declare_members(const Declaration& item, int depth) {
  if (!is_structure(item) || item.is_template || depth > deepest_nesting) return;
  for (Declaration& member : declarations_of(item.body, language_)) {
    member.packing = item.packing;
    if (member.kind == Kind::type || holds(member.head, "static")) declare(member);
    declare_members(member, depth + 1);
  }
}

Scope::Attributes Scope::attributes_of(const Declaration& item) {
  const TokenSpan tokens = item.tokens;
  Attributes attributes;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at] == "{") {
      at = closing(tokens, at);
    } else if (among(tokens[at], "__align__ alignas aligned __aligned__") && peek(tokens, at + 1) == "(") {
      attributes.alignment = copy_of(inside(tokens, at + 1));
    } else if (among(tokens[at], "packed __packed__") && among(peek(tokens, at + 1), ") ] ,")) {
      attributes.is_packed =
          attributes.is_packed || among(peek(tokens, at - 1), "( ::") || holds(tokens, "__attribute__");
    }
  }
  return attributes;
}

void Scope::declare(const Declaration& item) {
  if (item.kind == Kind::constant) {
    for (Declarator& constant : declarators_of(item.head)) {
      if (item.has_body) constant.value = copy_of(item.body);
      constants_.insert({constant.name, {.tokens = constant.value, .type = constant.type}});
    }
  }
  if (item.kind != Kind::type) return;
  if (item.head[0] == "using") {
    const TokenSpan target = TokenSpan(item.head).subspan(find(item.head, "=") + 1);
    types_.insert({item.names[0], {copy_of(target), copy_of(item.template_parameters)}});
  } else if (item.has_body) {
    holds(item.head, "enum") ? declare_enumeration(item) : declare_structure(item);
  } else if (holds(item.head, "typedef")) {
    for (const Declarator& alias : declarators_of(item.head)) {
      // `typedef struct Body Body` adds nothing.
      if (!holds(alias.type, alias.name)) types_.insert({alias.name, {alias.type}});
    }
  }
}

void Scope::declare_structure(const Declaration& item) {
  Definition definition{copy_of(item.body), copy_of(item.template_parameters), {}, true, attributes_of(item),
                        item.packing};
  if (!has_plain_layout(item)) definition = {};
  for (const std::string& name : item.names) {
    const bool is_pointer = peek(item.head, find(item.head, name) - 1) == "*";
    types_.insert({name, is_pointer ? Definition{tokenize(item.names[0] + "*")} : definition});
  }
}

void Scope::declare_enumeration(const Declaration& item) {
  const Tokens underlying = underlying_type(TokenSpan(item.head).first(find(item.head, "{")));
  std::string base = "0";
  int steps = 0;
  for (const TokenSpan enumerator : split(item.body, ",")) {
    if (enumerator.empty()) continue;
    if (peek(enumerator, 1) == "=") {
      base = spell(enumerator.subspan(2));
      steps = 0;
    }
    constants_.insert({enumerator[0].text, {tokenize(fmt::format("({}) + {}", base, steps++))}});
  }
  for (const std::string& name : item.names) {
    if (holds(item.head, name)) types_.insert({name, {underlying}});
  }
}

bool Scope::names_type(const std::string& name) const {
  return types_.contains(name) || built_in_type(name, language_);
}

Type Scope::type(TokenSpan tokens) const { return Resolver(*this).type(tokens); }

std::int64_t Scope::extent(TokenSpan tokens) const { return Resolver(*this).extent(tokens); }

Number Scope::evaluate(std::string_view text, const Definitions& names) const {
  Macros given;
  for (const auto& [name, value] : names) given[name].body = typed("(" + value + ")");
  return Resolver(*this).value(expand(expand(typed(text), given), macros_));
}

}  // namespace gridstride::workbench
