#include "workbench/source.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>

#include "core/fail.hpp"
#include "expr/functions.hpp"
#include "workbench/parse/attributes.hpp"
#include "workbench/parse/device_code.hpp"
#include "workbench/parse/ptx_source.hpp"
#include "workbench/parse/quoted_code.hpp"
#include "workbench/parse/signature.hpp"
#include "workbench/parse/text.hpp"

namespace gridstride::workbench {
namespace {

constexpr auto none = std::string_view::npos;

Language language_of(std::string_view path, std::string_view code) {
  if (path.ends_with(".cl")) return Language::opencl;
  if (path.ends_with(".cu") || path.ends_with(".cuh") || code.find("__global__") != none) return Language::cuda;
  return path.ends_with(".ptx") || code.find(".entry ") != none ? Language::ptx : Language::opencl;
}

void check_define_syntax(const KernelOptions& options) {
  for (const auto& [name, value] : options.defines) {
    const Tokens tokens = tokenize(name);
    if (tokens.size() != 1 || !tokens[0].is_word() || tokens[0] != name) {
      fail(ErrorKind::argument, "cannot define '{}': a name is letters, digits and underscores", name);
    }
    if (value.find_first_of("\n\r") != none || value.ends_with('\\') || value.find("/*") != none) {
      fail(ErrorKind::argument, "cannot define {}: its value must be one line of code, with no comment", name);
    }
  }
}

void check_architecture(const std::string& name, Language language) {
  if (name.empty()) return;
  std::string_view number = name;
  number.remove_prefix(name.starts_with("sm_") ? 3 : name.starts_with("compute_") ? 8 : name.size());
  if (number.ends_with('a') || number.ends_with('f')) number.remove_suffix(1);
  if (number.size() < 2 || number.size() > 3 || number.find_first_not_of("0123456789") != none) {
    fail(ErrorKind::argument, "'{}' is not an architecture; write one as sm_86, sm_100a or compute_90", name);
  }
  if (language != Language::cuda) {
    fail(ErrorKind::argument, "only CUDA is compiled for an architecture such as {}; {}", name,
         language == Language::ptx ? "PTX names its own in .target" : "an OpenCL driver chooses its own");
  }
}

void check_defines_are_used(const Unit& unit, const KernelOptions& options) {
  for (const auto& [name, value] : options.defines) {
    if (unit.words.contains(name) || holds(tokenize(options.name), name) || name == "NDEBUG") continue;
    std::string known;
    for (const std::string& word : unit.words) {
      const auto macro = unit.macros.find(word);
      const bool is_setting =
          macro != unit.macros.end() && macro->second.body.size() == 1 && macro->second.body[0].file >= 0;
      if (is_setting && known.size() < 100) known += (known.empty() ? "; it defines " : ", ") + word;
    }
    fail(ErrorKind::argument, "{} never uses {}, so setting it would change nothing{}", unit.files[0].path, name,
         known);
  }
}

/// The macros in force at the kernel, and its template's parameters, so that a launch may be written in them.
Macros constants_for(const Unit& unit, const ChosenKernel& kernel) {
  Macros macros = unit.macros_at(kernel.declaration->tokens.back().site.end);
  const TokenSpan parameters = kernel.declaration->template_parameters;
  for (const TokenSpan parameter : split(parameters, ",")) {
    const Token& name = peek(parameter, find(parameter, "=") - 1);
    if (!name.is_word() || parameter.size() < 2) continue;
    const std::string value = spell(instantiate({&name, 1}, parameters, split(kernel.arguments, ",")));
    const bool is_type = among(parameter[0], "class typename");
    macros[name.text] = {.body = tokenize(is_type ? value : "(" + value + ")")};
  }
  return macros;
}

/// The first name that a compiler's log says it does not know.
std::string unknown_name(std::string_view log) {
  for (const std::string_view lead : {"error: identifier \"", "undeclared identifier '", "unknown type name '",
                                      "implicit declaration of function '"}) {
    if (const std::size_t at = log.find(lead); at != none) {
      const std::string_view rest = log.substr(at + lead.size());
      return std::string(rest.substr(0, rest.find(lead.back())));
    }
  }
  return "";
}

Message advice_on_unknown(const std::string& name, const Source& source) {
  if (name.starts_with("work_group_") || name.starts_with("sub_group_") || name.starts_with("atomic_fetch_")) {
    return fmt::format("{} is newer than OpenCL C 1.2, and this device lacks it", name);
  }
  const bool is_cuda = source.language == Language::cuda;
  const std::vector<std::string_view> cuda{"threadIdx",     "blockIdx",   "blockDim", "gridDim",
                                           "__syncthreads", "__shared__", "atomicAdd"};
  const std::vector<std::string_view> opencl{"get_global_id",   "get_local_id", "get_group_id",       "get_local_size",
                                             "get_global_size", "barrier",      "CLK_LOCAL_MEM_FENCE"};
  if (std::ranges::count(is_cuda ? opencl : cuda, name) > 0) {
    return fmt::format("{} is {}, and this file is read as {}", name, is_cuda ? "OpenCL" : "CUDA",
                       is_cuda ? "CUDA" : "OpenCL");
  }
  if (const std::string_view meant = expr::closest(name, is_cuda ? cuda : opencl); !meant.empty()) {
    return fmt::format("did you mean {}?", meant);
  }
  return "a size that the program's build defines can be set with " + Advice{Option::define};
}

/// NVRTC's "add.cu(3): error" and PoCL's "error: add.cl:3:8:" as the "add.cu:3: error" that editors follow.
std::string with_colon_place(std::string_view line) {
  if (const std::size_t end = line.find(": ", 7);
      line.starts_with("error: ") && end != none && std::isdigit(line[end - 1] & 0xff) != 0) {
    return fmt::format("{}: error{}", line.substr(7, end - 7), line.substr(end));
  }
  const std::size_t close = line.find("): ");
  const std::size_t open = line.rfind('(', close);
  if (close == none || open == none || line.starts_with(' ') ||
      line.find_first_not_of("0123456789", open + 1) != close) {
    return std::string(line);
  }
  return fmt::format("{}:{}{}", line.substr(0, open), line.substr(open + 1, close - open - 1), line.substr(close + 1));
}

/// NVIDIA's OpenCL ignores `#line`, and writes "<kernel>:17:..." for the seventeenth line that it was given.
std::string with_users_place(std::string_view message, std::string_view text) {
  constexpr std::string_view anonymous = "<kernel>:";
  constexpr std::string_view marker = "#line ";
  if (!message.starts_with(anonymous)) return std::string(message);
  int given = 0;
  const char* rest = std::from_chars(message.data() + anonymous.size(), message.data() + message.size(), given).ptr;
  std::string_view file = "<kernel>";
  int number = 1;
  for (; given > 1 && !text.empty(); --given) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    ++number;
    if (!line.starts_with(marker) || !line.ends_with('"')) continue;
    std::from_chars(line.data() + marker.size(), line.data() + line.size(), number);
    file = line.substr(line.find('"') + 1, line.size() - line.find('"') - 2);
  }
  return fmt::format("{}:{}{}", file, number, message.substr(rest - message.data()));
}

std::string with_users_places(std::string_view log, std::string_view text) {
  std::string placed;
  while (!log.empty()) {
    const std::size_t length = std::min(log.find('\n'), log.size() - 1) + 1;
    placed += with_users_place(log.substr(0, length), text);
    log.remove_prefix(length);
  }
  return placed;
}

}  // namespace

Source prepare(std::string_view text, const std::string& path, const KernelOptions& options) {
  check_define_syntax(options);
  const SourceFile file{path, with_plain_lines(text)};
  const std::string code = as_code(file.text);
  std::error_code removed;
  Source source{.language = language_of(path, code),
                .files = {file},
                .recipe = {std::string(text), path, options, std::filesystem::current_path(removed)}};
  check_architecture(options.architecture, source.language);
  if (source.language == Language::ptx) {
    read_ptx(options, source);
    return source;
  }

  Unit unit = preprocess(file, code, source.language, options);
  std::vector<Declaration> declarations = declarations_of(unit.code, source.language);
  const auto is_kernel = [](const Declaration& item) {
    return item.kind == Declaration::Kind::kernel && item.has_body;
  };
  if (source.language == Language::opencl && std::ranges::none_of(declarations, is_kernel)) {
    if (const std::string quoted = quoted_opencl(unit.code); !quoted.empty()) {
      source.has_host_code = true;
      unit = preprocess(file, as_code(quoted), source.language, options);
      declarations = declarations_of(unit.code, source.language);
    }
  }

  for (Declaration& item : declarations) {
    const Token& first = item.tokens[0];
    item.packing = std::prev(unit.packing.upper_bound(first.site.begin))->second;
    if (item.kind == Declaration::Kind::function && item.is_host && item.has_body && first.file != stand_in_file)
      source.has_host_code = true;
  }

  const ChosenKernel kernel = choose_kernel(unit, declarations, options.name, source.language);
  check_defines_are_used(unit, options);
  DeviceCode device = device_code(unit, declarations, *kernel.declaration, kernel.arguments, source.language);
  source.files = unit.files;
  source.text = std::move(device.text);
  if (source.language == Language::cuda) source.text = with_leading_attributes(std::move(source.text), unit.macros);
  source.missing_headers = unit.missing_headers;
  source.host_names = std::move(device.host_names);
  // Of two declarations of one name, the kernel's own must win.
  std::vector<const Declaration*> visible = device.kept;
  for (const Declaration& item : declarations) visible.push_back(&item);
  source.scope = std::make_shared<Scope>(source.language, constants_for(unit, kernel), visible);
  read_signature(kernel, device.kept, source);
  return source;
}

Message choice_line(const std::string& name, const std::string& description) {
  constexpr std::int64_t column = 24;
  const std::string gap(std::max<std::int64_t>(column - std::ssize(name), 0) + 1, ' ');
  return "\n  " + Advice{Option::kernel, name} + gap + description;
}

std::string tidy_log(std::string_view log) {
  constexpr int most_lines = 40;
  std::string tidy;
  int count = 0;
  const bool has_error = log.find(" error: ") != none;
  bool in_warning = false;
  while (!log.empty() && count < most_lines) {
    const std::string_view line = log.substr(0, log.find('\n'));
    log.remove_prefix(std::min(line.size() + 1, log.size()));
    const bool is_noise = line.starts_with("Remark:") || line.ends_with("failed to build the program") ||
                          line.find("detected in the compilation of") != none ||
                          line.find_first_not_of(std::string_view(" \0", 2)) == none;
    if (!line.starts_with(' ')) in_warning = line.find(": warning") != none;
    if (!is_noise && !(has_error && in_warning)) tidy += (count++ > 0 ? "\n" : "") + with_colon_place(line);
  }
  return log.empty() ? tidy : tidy + "\n...";
}

void fail_to_compile(const Source& source, std::string_view log) {
  Message hints;
  const bool lacks_a_name = log.find("undefined") != none || log.find("undeclared") != none ||
                            log.find("unknown type") != none || log.find("implicit declaration") != none;
  for (const auto& [name, place] : source.host_names) {
    if (log.find('"' + name + '"') == none && log.find('\'' + name + '\'') == none) continue;
    hints += fmt::format("\nnote: {} ({}) is host code, which a kernel cannot use; {}", name, place,
                         source.language == Language::cuda ? "mark it __device__, or pass it as an argument"
                                                           : "mark it constant, or pass it as an argument");
  }
  if (source.text.find("texture<") != none || log.find("function template \"tex") != none) {
    hints = Message("\nnote: texture references are gone from CUDA; take a cudaTextureObject_t parameter instead");
  }
  if (log.find("not supported on .target") != none) {
    hints += Message("\nnote: name an architecture that has it; a GPU's own instructions need a suffix, as in sm_100a");
  }
  if (lacks_a_name && hints.empty()) {
    for (const std::string& header : source.missing_headers) {
      hints += fmt::format("\nnote: \"{}\" was not found and was left out; add its folder with ", header) +
               Advice{Option::include_dir};
    }
    hints += "\nnote: " + advice_on_unknown(unknown_name(log), source);
  }
  fail(ErrorKind::compile,
       fmt::format("{} does not compile:\n{}", source.files[0].path, tidy_log(with_users_places(log, source.text))) +
           hints);
}

}  // namespace gridstride::workbench
