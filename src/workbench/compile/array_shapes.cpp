#include <algorithm>

#include "workbench/compile/sim.hpp"
#include "workbench/parse/scope.hpp"

// NVRTC describes `float tile[32][33]` as 1056 floats, or not at all. Messages should say tile[3][0], so the type and
// shape are read back from the declaration, and believed only if they come to the right size.
namespace gridstride::workbench {
namespace {

constexpr std::int64_t largest_guess = 256;

/// Empty unless the extents can be worked out, and multiply to `count`.
std::vector<std::int64_t> evaluate(const Scope& scope, const std::vector<std::string>& texts, const Definitions& names,
                                   std::int64_t count) {
  std::vector<std::int64_t> extents;
  for (const std::string& text : texts) {
    const long double extent = scope.evaluate(text, names).value;
    const bool fits = extent >= 1 && extent <= static_cast<long double>(count);
    if (!fits || count % static_cast<std::int64_t>(extent) != 0) return {};
    count /= extents.emplace_back(static_cast<std::int64_t>(extent));
  }
  return count == 1 ? extents : std::vector<std::int64_t>();
}

/// One name that the file's scope lacks, such as a template's parameter, is found by trying values for it.
std::vector<std::int64_t> solve(const Scope& scope, const std::vector<std::string>& texts, const Tokens& words,
                                std::int64_t count) {
  std::string unknown;
  for (const Token& word : words) {
    try {
      scope.evaluate(word.text);
    } catch (const Error&) {
      unknown = word.text;
    }
  }
  try {
    if (unknown.empty()) return evaluate(scope, texts, {}, count);
    for (std::int64_t guess = 0; guess <= largest_guess; ++guess) {
      auto extents = evaluate(scope, texts, {{unknown, std::to_string(guess)}}, count);
      if (!extents.empty()) return extents;
    }
  } catch (const Error&) {
    return {};
  }
  return {};
}

/// The type in the declaration of a shared or constant variable whose name is at `at`; empty if it is none.
Tokens declared_type(const Tokens& tokens, std::size_t at) {
  std::size_t start = at;
  while (start > 0 && !among(tokens[start - 1], "; { } ) = __shared__ __constant__ __local local")) --start;
  if (start == 0 || !tokens[start - 1].is_word()) return {};
  Tokens type;
  for (; start < at && !among(tokens[start + 1], "[ ,"); ++start) {
    if (!among(tokens[start], "static volatile const __device__")) type.push_back(tokens[start]);
  }
  return type;
}

void restore_type(sim::Region& region, const Tokens& words, bool is_array, const Scope& scope) {
  const Type type = scope.type(expand(words, scope.macros()));
  sim::Layout& layout = region.layout;
  layout.is_array = is_array;
  if (type.bytes == 0 || region.bytes % type.bytes != 0) return;
  layout.type = spell(words);
  layout.element_bytes = type.bytes;
  layout.element = element_kind(type.dtype, type.bytes);
}

void restore_shape(sim::Region& region, const Tokens& tokens, const Scope& scope) {
  sim::Layout& layout = region.layout;
  for (std::size_t at = 1; at < tokens.size() && layout.extents.size() < 2; ++at) {
    if (tokens[at].text != layout.name || !(tokens[at - 1].is_word() || tokens[at - 1] == ",")) continue;
    std::vector<std::string> texts;
    Tokens words;
    for (std::size_t open = at + 1; peek(tokens, open) == "["; open = closing(tokens, open) + 1) {
      const TokenSpan extent = inside(tokens, open);
      texts.push_back(spell(extent));
      std::copy_if(extent.begin(), extent.end(), std::back_inserter(words),
                   [](const Token& token) { return token.is_word(); });
    }
    if (const Tokens type = declared_type(tokens, at); layout.element_bytes == 0 && !type.empty()) {
      restore_type(region, type, !texts.empty(), scope);
    }
    if (texts.size() > 1 && layout.element_bytes > 0)
      layout.extents = solve(scope, texts, words, region.bytes / layout.element_bytes);
  }
}

}  // namespace

sim::Layout::Element element_kind(std::optional<DType> dtype, std::int64_t element_bytes) {
  using enum sim::Layout::Element;
  if (!dtype || size_of(*dtype) != element_bytes) return aggregate;
  return is_float(*dtype) ? real : is_signed_integer(*dtype) ? signed_integer : unsigned_integer;
}

void restore_shapes(sim::Code& code, const Source& source) {
  const Tokens tokens = tokenize(source.text);
  for (sim::Region& region : code.regions) {
    if (region.layout.is_array && !region.is_internal) restore_shape(region, tokens, *source.scope);
  }
}

}  // namespace gridstride::workbench
