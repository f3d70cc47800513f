#include <algorithm>

#include "core/fail.hpp"
#include "workbench/parse/signature.hpp"
#include "workbench/source.hpp"

namespace gridstride::workbench {
namespace {

using Kernels = std::vector<const Declaration*>;

std::string full_name(const Declaration& kernel) { return kernel.space + kernel.names[0]; }

/// Template arguments to suggest: those of the program's own first launch if they can stand alone, or else a guess.
std::string sample_arguments(const Unit& unit, const Declaration& kernel) {
  const TokenSpan code = unit.code;
  const auto stands_alone = [](const Token& t) {
    return !t.is_word() || among(t, "true false unsigned") || built_in_type(t.text, Language::cuda);
  };
  for (std::size_t at = find(code, kernel.names[0]); at < code.size(); at = find(code, kernel.names[0], at + 1)) {
    if (peek(code, at + 1) != "<" || closing(code, at + 1) == code.size()) continue;
    if (std::ranges::all_of(inside(code, at + 1), stands_alone)) return spell(inside(code, at + 1));
  }
  std::string guess;
  for (const TokenSpan parameter : split(kernel.template_parameters, ",")) {
    if (holds(parameter, "=")) break;
    const Token& kind = peek(parameter, 0);
    guess += guess.empty() ? "" : ", ";
    guess += among(kind, "class typename") ? "float" : kind == "bool" ? "true" : "32";
  }
  return guess;
}

Message listing(const Unit& unit, const Kernels& kernels) {
  Message lines;
  for (const Declaration* kernel : kernels) {
    std::string choice = full_name(*kernel);
    const auto namesakes = std::ranges::count(kernels, choice, [](auto* other) { return full_name(*other); });
    if (kernel->is_template) choice += "<" + sample_arguments(unit, *kernel) + ">";
    if (namesakes > 1) choice += fmt::format(":{}", kernel->tokens[0].line);
    lines += choice_line(choice, "(" + spell(kernel->parameters()) + ")");
  }
  return lines;
}

/// A line for each kernel that an `#if` hides, or for those called `name` if that is not empty.
Message hidden_kernels(const Unit& unit, Language language, const std::string& name) {
  Message lines;
  for (const Unit::Skipped& skipped : unit.skipped) {
    const Tokens code = expand(skipped.tokens, unit.macros);
    for (const Declaration& item : declarations_of(code, language)) {
      if (item.kind != Declaration::Kind::kernel || !item.has_body) continue;
      if (!name.empty() && !("::" + name).ends_with("::" + item.names[0])) continue;
      lines += fmt::format("\n  {} ({}) is hidden because `#{}` is {}", item.names[0], unit.place(item.tokens[0]),
                           spell(skipped.condition), skipped.is_else ? "true" : "false");
      const auto macro = std::find_if(skipped.condition.begin() + 1, skipped.condition.end(),
                                      [](const Token& token) { return token.is_word() && token != "defined"; });
      if (macro == skipped.condition.end()) continue;
      if (macro->text.starts_with("__CUDA_ARCH_")) {
        lines += Message("; name an architecture that has it");
      } else if (!macro->text.starts_with("__")) {
        lines += fmt::format("; set {} with ", macro->text) + Advice{Option::define};
      }
    }
  }
  return lines;
}

/// With none given, each comes from a macro or an override of the parameter's name, or else is its default.
Tokens implied_arguments(const Unit& unit, const Declaration& kernel) {
  std::string arguments;
  for (const TokenSpan parameter : split(kernel.template_parameters, ",")) {
    const std::size_t equals = find(parameter, "=");
    const auto given = unit.macros.find(peek(parameter, equals - 1).text);
    if (given == unit.macros.end() && equals == parameter.size()) {
      fail(ErrorKind::argument,
           fmt::format("{} is a template over <{}>; give its arguments, as in ", kernel.names[0],
                       spell(kernel.template_parameters)) +
               Advice{Option::kernel, fmt::format("{}<{}>", kernel.names[0], sample_arguments(unit, kernel))});
    }
    const Tokens earlier = tokenize(arguments);
    arguments += arguments.empty() ? "" : ", ";
    arguments +=
        given != unit.macros.end()
            ? spell(given->second.body)
            : spell(instantiate(parameter.subspan(equals + 1), kernel.template_parameters, split(earlier, ",")));
  }
  return tokenize(arguments);
}

}  // namespace

ChosenKernel choose_kernel(const Unit& unit, const std::vector<Declaration>& declarations, const std::string& wanted,
                           Language language) {
  const std::string& path = unit.files[0].path;
  Kernels all;
  for (const Declaration& item : declarations) {
    const bool is_specialization = item.is_template && item.template_parameters.empty();
    if (item.kind == Declaration::Kind::kernel && item.has_body && !is_specialization) all.push_back(&item);
  }
  if (all.empty()) {
    Message hint = hidden_kernels(unit, language, "");
    for (const std::string& header : unit.missing_headers)
      hint += fmt::format("\n  \"{}\" was not found; add its folder with ", header) + Advice{Option::include_dir};
    fail(ErrorKind::argument,
         path + " defines no kernel: a function marked __global__ in CUDA, or kernel in OpenCL" + hint);
  }

  const Tokens request = tokenize(wanted);
  const std::size_t name_end = std::min(find(request, "<"), find(request, ":"));
  const std::string name = spell(TokenSpan(request).first(name_end));
  const std::string& line = peek(request, find(request, ":") + 1).text;
  Kernels matches = all;
  std::erase_if(matches, [&](const Declaration* kernel) {
    return (!name.empty() && !("::" + full_name(*kernel)).ends_with("::" + name)) ||
           (!line.empty() && line != std::to_string(kernel->tokens[0].line));
  });
  const bool has_arguments = peek(request, name_end) == "<";
  if (matches.size() > 1 && !name.empty()) {
    Kernels exact = matches;
    std::erase_if(exact,
                  [&](auto* kernel) { return full_name(*kernel) != name || kernel->is_template != has_arguments; });
    if (exact.size() == 1) matches = exact;
  }
  if (matches.empty()) {
    fail(ErrorKind::argument, fmt::format("{} has no kernel {}; it has", path, wanted) + listing(unit, all) +
                                  hidden_kernels(unit, language, name));
  }
  if (matches.size() > 1) {
    fail(ErrorKind::argument,
         fmt::format("{} has {} kernels{}; choose one:", path, matches.size(), name.empty() ? "" : " called " + name) +
             listing(unit, matches));
  }

  const Declaration& kernel = *matches[0];
  if (has_arguments && !kernel.is_template)
    fail(ErrorKind::argument, name + " is not a template; use " + Advice{Option::kernel, name});
  if (!kernel.is_template) return {&kernel, {}, full_name(kernel)};
  Tokens arguments = expand(has_arguments ? Tokens(inside(request, name_end).begin(), inside(request, name_end).end())
                                          : implied_arguments(unit, kernel),
                            unit.macros);
  const std::string instance = fmt::format("{}<{}>", full_name(kernel), spell(arguments));
  const auto parameters = split(kernel.template_parameters, ",");
  const std::size_t given = split(arguments, ",").size();
  if (given > parameters.size() || (given < parameters.size() && !holds(parameters[given], "="))) {
    fail(ErrorKind::argument, "{} does not fit the template's parameters, <{}>", instance,
         spell(kernel.template_parameters));
  }
  return {&kernel, std::move(arguments), instance};
}

}  // namespace gridstride::workbench
