#include "workbench/parse/ptx_source.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/fail.hpp"
#include "workbench/parse/scope.hpp"
#include "workbench/parse/text.hpp"

namespace gridstride::workbench {
namespace {

struct Entry {
  std::string name;
  std::string readable;  ///< "add(float*, int)"; empty if the name is not mangled
  std::vector<TokenSpan> parameters;
  TokenSpan body;

  std::string short_name() const {
    const std::size_t begin = readable.starts_with("void ") ? 5 : 0;
    return readable.empty() ? name : readable.substr(begin, readable.rfind('(') - begin);
  }
};

std::string demangled(const std::string& name) {
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                    std::free);
  return text && name.starts_with("_Z") ? text.get() : "";
}

std::vector<Entry> entries_of(TokenSpan ptx) {
  std::vector<Entry> entries;
  for (std::size_t at = find(ptx, "entry"); at < ptx.size(); at = find(ptx, "entry", at + 1)) {
    if (peek(ptx, at - 1) != ".") continue;
    const std::string& name = peek(ptx, at + 1).text;
    const TokenSpan parameters = peek(ptx, at + 2) == "(" ? inside(ptx, at + 2) : TokenSpan();
    entries.push_back({name, demangled(name), split(parameters, ","), inside(ptx, find(ptx, "{", at))});
  }
  return entries;
}

/// From `.param .u32 name` or `.param .align 8 .b8 name[24]`. Untyped bits count as a signed integer.
DType dtype_of_parameter(TokenSpan parameter) {
  for (const Token& token : parameter) {
    if (among(token, "f16 f32 f64")) return parse_dtype(token.text);
    if (among(token, "b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64")) return parse_dtype("i" + token.text.substr(1));
  }
  fail(ErrorKind::compile, "the PTX parameter '{}' has no type", spell(parameter));
}

std::int64_t bytes_of_parameter(TokenSpan parameter) {
  const std::size_t bracket = find(parameter, "[");
  const std::int64_t count =
      bracket < parameter.size() ? std::strtol(peek(parameter, bracket + 1).text.c_str(), nullptr, 10) : 1;
  return size_of(dtype_of_parameter(parameter)) * std::clamp<std::int64_t>(count, 1, 32768);
}

Parameter describe_parameter(TokenSpan declared, TokenSpan demangled_type, const Scope& scope) {
  const std::int64_t bytes = bytes_of_parameter(declared);
  const Type type = scope.type(demangled_type);
  const Type& element = type.target ? *type.target : type;
  if (type.bytes == bytes && (type.target || type.dtype)) {
    return {.type = spell(demangled_type),
            .kind = type.target ? Parameter::Kind::array : Parameter::Kind::value,
            .dtype = element.dtype,
            .element_bytes = element.bytes,
            .count = element.count,
            .read_only = !type.target || element.is_const};
  }
  const DType dtype = dtype_of_parameter(declared);
  if (dtype == DType::i64 && bytes == 8) return {.type = "pointer or i64", .kind = Parameter::Kind::array};
  return {.type = std::string(to_string(dtype)),
          .dtype = dtype,
          .element_bytes = bytes,
          .count = bytes / size_of(dtype),
          .read_only = true};
}

}  // namespace

std::vector<std::int64_t> ptx_parameter_bytes(std::string_view ptx, const std::string& entry) {
  const std::size_t begin = ptx.find(".entry " + entry + "(");
  if (begin == std::string_view::npos) return {};
  const Tokens head = tokenize(ptx.substr(begin, ptx.find(')', begin) + 1 - begin));
  std::vector<std::int64_t> sizes;
  for (const TokenSpan parameter : split(inside(head, find(head, "(")), ","))
    sizes.push_back(bytes_of_parameter(parameter));
  return sizes;
}

void read_ptx(const KernelOptions& options, Source& source) {
  const std::string& path = source.files[0].path;
  if (!options.defines.empty())
    fail(ErrorKind::argument, "{} is PTX, which has no {} to set", path, options.defines[0].first);
  source.text = source.files[0].text;
  source.scope = std::make_shared<Scope>(Language::cuda, Macros(), std::vector<const Declaration*>());
  const Tokens tokens = tokenize(as_code(source.text));
  std::vector<Entry> entries = entries_of(tokens);
  if (entries.empty()) fail(ErrorKind::argument, "{} defines no kernel: it has no .entry", path);

  Message choices;
  for (const Entry& entry : entries) choices += choice_line(entry.name, entry.readable);
  std::erase_if(entries, [&](const Entry& e) {
    return !options.name.empty() && options.name != e.name && options.name != e.short_name();
  });
  if (entries.empty())
    fail(ErrorKind::argument, fmt::format("{} has no kernel {}; it has", path, options.name) + choices);
  if (entries.size() > 1) fail(ErrorKind::argument, path + " has several kernels; choose one:" + choices);

  const Entry& entry = entries[0];
  const Tokens readable = tokenize(entry.readable.substr(std::min(entry.readable.rfind('('), entry.readable.size())));
  const auto types = split(inside(readable, 0), ",");
  std::string list;
  for (const TokenSpan declared : entry.parameters) {
    const std::size_t position = source.parameter_bytes.size();
    Parameter parameter =
        describe_parameter(declared, position < types.size() ? types[position] : TokenSpan(), *source.scope);
    parameter.name = fmt::format("arg{}", position);
    list += fmt::format("{}{} {}", position > 0 ? ", " : "", parameter.type, parameter.name);
    source.signature.parameters.push_back(std::move(parameter));
    source.placements.push_back({static_cast<int>(position)});
    source.parameter_bytes.push_back(bytes_of_parameter(declared));
  }
  source.signature.name = entry.name;
  source.signature.text = fmt::format("{}({})", entry.short_name(), list);
  for (std::size_t at = 0; at < entry.body.size(); ++at) {
    const Token& axis = among(entry.body[at], "tid ctaid") ? peek(entry.body, at + 2) : entry.body[0];
    source.signature.dimensions = std::max(source.signature.dimensions, axis == "z" ? 3 : axis == "y" ? 2 : 1);
  }
}

}  // namespace gridstride::workbench
