#include "workbench/parse/signature.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace gridstride::workbench {
namespace {

using Kind = Parameter::Kind;

/// Reads one parameter. Unlike a variable it may have no name, and an array stands for a pointer to its elements.
Declarator read_parameter(TokenSpan tokens, const Scope& scope, int position) {
  Declarator parameter = declarators_of(tokens).at(0);
  const auto is_type_word = [](const Token& t) { return t.is_word() && !among(t, "const volatile struct"); };
  if (parameter.name.empty() ||
      (scope.names_type(parameter.name) && std::ranges::none_of(parameter.type, is_type_word))) {
    parameter = {fmt::format("arg{}", position), Tokens(tokens.begin(), tokens.end())};
  }
  const std::size_t bracket = find(parameter.type, "[");
  if (bracket < parameter.type.size() && peek(parameter.type, bracket - 1) != ")") {
    parameter.type.resize(bracket);
    parameter.type.push_back({.text = "*"});
  }
  return parameter;
}

/// Whether some function uses `name` and has not declared a `name` of its own first.
bool is_surely_used(const std::string& name, const std::vector<const Declaration*>& kept) {
  return std::ranges::any_of(kept, [&](const Declaration* item) {
    const std::size_t at = find(item->tokens, name);
    const Token& before = peek(item->tokens, at - 1);
    return item->has_body && at < item->tokens.size() && (!before.is_word() || among(before, "return else"));
  });
}

class SignatureReader {
 public:
  explicit SignatureReader(Source& source) : source_(source), scope_(*source.scope) {}

  void add_parameter(TokenSpan tokens) {
    const int position = static_cast<int>(source_.parameter_bytes.size());
    const Declarator parameter = read_parameter(tokens, scope_, position);
    const Type type = scope_.type(parameter.type);
    add({parameter.name, spell(parameter.type), 0, type}, position);
    source_.parameter_bytes.push_back(type.bytes);
    if (source_.language == Language::opencl && (holds(parameter.type, "local") || holds(parameter.type, "__local"))) {
      source_.signature.parameters.back().kind = Kind::local;
    }
  }

  void add_variables(const Declaration& item, const std::vector<const Declaration*>& kept) {
    const bool is_constant = holds(item.head, "__constant__");
    for (Declarator& variable : declarators_of(item.head)) {
      std::erase_if(variable.type, [](const Token& token) { return among(token, "static extern"); });
      const Type type = scope_.type(variable.type);
      const bool has_value = item.has_body || !variable.value.empty();
      const auto& known = source_.signature.parameters;
      if (type.target || std::ranges::count(known, item.space + variable.name, &Parameter::name) > 0) continue;
      source_.signature.parameters.push_back(
          {.name = item.space + variable.name,
           .type = spell(variable.type),
           .kind = Kind::variable,
           .dtype = type.dtype,
           .element_bytes = type.bytes,
           .count = type.count,
           .read_only = is_constant,
           .required = is_constant && !has_value && is_surely_used(variable.name, kept)});
      source_.placements.emplace_back();
    }
  }

  /// These come last, so that no argument without a name goes to one.
  void add_modes() {
    std::vector<Parameter>& parameters = source_.signature.parameters;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      if (!parameters[index].is_texture) continue;
      parameters.push_back(
          {.name = parameters[index].name + ".mode", .type = "words", .read_only = true, .required = false});
      source_.placements.emplace_back();
    }
  }

 private:
  void add_handle(const Field& field, int position) {
    const Handle handle = field.type.handle;
    const bool is_written = handle == Handle::surface || field.spelling.find("write") != std::string::npos;
    source_.signature.parameters.push_back({.name = field.name,
                                            .type = field.spelling,
                                            .kind = handle == Handle::sampler ? Kind::value : Kind::array,
                                            .read_only = !is_written,
                                            .required = handle != Handle::sampler,
                                            .is_texture = handle != Handle::sampler});
    source_.placements.push_back({position, field.offset, handle});
  }

  void add(const Field& field, int position) {
    const Type& type = field.type;
    if (type.handle != Handle::none) return add_handle(field, position);
    if (!type.fields.empty() || (type.bytes == 1 && !type.dtype)) {
      for (const Field& part : type.fields) {
        add({part.name.empty() ? field.name : field.name + "." + part.name, part.spelling, field.offset + part.offset,
             part.type},
            position);
      }
      return;
    }
    if (type.target ? type.target->target != nullptr : !type.dtype || type.bytes == 0) refuse(field);
    const Type& element = type.target ? *type.target : type;
    source_.signature.parameters.push_back({.name = field.name,
                                            .type = field.spelling,
                                            .kind = type.target ? Kind::array : Kind::value,
                                            .dtype = element.dtype,
                                            .element_bytes = element.bytes,
                                            .count = element.count,
                                            .read_only = !type.target || element.is_const});
    source_.placements.push_back({position, field.offset});
  }

  [[noreturn]] void refuse(const Field& field) const {
    std::string why = "only numbers, vectors, pointers and plain structures of them can be passed";
    if (field.type.target) {
      why = "an array holds no pointers; pass one flat array, and index it as [row * columns + column]";
    } else if (!source_.missing_headers.empty()) {
      why += fmt::format("; if \"{}\" defines the type, add its folder with -I", source_.missing_headers[0]);
    }
    fail(ErrorKind::type, "{} takes {} as {}, but {}", source_.signature.name, field.name, field.spelling, why);
  }

  Source& source_;
  const Scope& scope_;
};

void note_launch_shape(TokenSpan code, Signature& signature) {
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (among(code[at], "threadIdx blockIdx get_global_id get_local_id get_group_id")) {
      const Token& axis = peek(code, at + 2);
      signature.dimensions = std::max(signature.dimensions, among(axis, "z 2") ? 3 : among(axis, "y 1") ? 2 : 1);
    }
    if (code[at] == "__shared__" &&
        (peek(code, at - 1) == "extern" || peek(code, at - 2) == "extern" || peek(code, at + 1) == "extern")) {
      signature.uses_dynamic_shared = true;
    }
  }
}

/// The arguments of an attribute ahead of the kernel's body; none if it is absent or they cannot be worked out.
std::vector<std::int64_t> attribute(TokenSpan kernel, std::string_view name, const Scope& scope) {
  const std::size_t at = find(kernel, name);
  if (at >= find(kernel, "{") || peek(kernel, at + 1) != "(") return {};
  std::vector<std::int64_t> values;
  for (const TokenSpan argument : split(inside(kernel, at + 1), ",")) {
    const std::int64_t value = scope.extent(expand(argument, scope.macros()));
    if (value == 0) break;
    values.push_back(value);
  }
  return values;
}

void note_block_limits(TokenSpan code, Source& source) {
  if (const auto sizes = attribute(code, "reqd_work_group_size", *source.scope); sizes.size() == 3) {
    source.signature.required_block = Dim3{sizes[0], sizes[1], sizes[2]};
  }
  if (const auto bounds = attribute(code, "__launch_bounds__", *source.scope); !bounds.empty()) {
    source.signature.most_threads = bounds[0];
  }
}

}  // namespace

void read_signature(const ChosenKernel& kernel, const std::vector<const Declaration*>& kept, Source& source) {
  const Declaration& declaration = *kernel.declaration;
  const Tokens parameters =
      instantiate(declaration.parameters(), declaration.template_parameters, split(kernel.arguments, ","));
  source.signature.name = kernel.name;
  source.signature.text = fmt::format("{}({})", kernel.name, spell(parameters));

  note_block_limits(declaration.tokens, source);

  SignatureReader reader(source);
  for (const TokenSpan parameter : split(parameters, ",")) {
    if (!parameter.empty() && spell(parameter) != "void") reader.add_parameter(parameter);
  }
  for (const Declaration* item : kept) {
    note_launch_shape(item->tokens, source.signature);
    // OpenCL's host cannot reach a program's variables.
    if (item->kind == Declaration::Kind::variable && !holds(item->head, "__shared__") &&
        source.language == Language::cuda)
      reader.add_variables(*item, kept);
  }
  reader.add_modes();
}

}  // namespace gridstride::workbench
