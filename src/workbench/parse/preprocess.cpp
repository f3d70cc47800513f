#include "workbench/parse/preprocess.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "core/program.hpp"
#include "gridstride/plot.hpp"
#include "workbench/parse/arithmetic.hpp"
#include "workbench/parse/overrides.hpp"
#include "workbench/parse/text.hpp"

namespace gridstride::workbench {
namespace {

constexpr int deepest_include = 64;
constexpr std::size_t largest_unit = 32 * mib;

// Stand-ins for headers that many programs include and few machines have.
constexpr std::string_view vector_math_headers = "helper_math.h cutil_math.h";

std::string line_marker(int line, std::string_view path) {
  std::string marker = fmt::format("#line {} \"", line);
  // Compilers refuse a carriage return there, and bytes that are not UTF-8.
  for (const char c : printable(path)) {
    if (c == '"' || c == '\\') marker += '\\';
    marker += c;
  }
  return marker + "\"\n";
}

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

bool depends_on_device(TokenSpan condition) {
  for (std::size_t at = 0; at < condition.size(); ++at) {
    const bool is_tested =
        among(peek(condition, at - 1), "defined ifdef ifndef") || peek(condition, at - 2) == "defined";
    if (condition[at] == "__CUDA_ARCH__" && !is_tested) return true;
    const std::string& word = condition[at].text;
    if (word.starts_with("__CUDA_ARCH_") && word != "__CUDA_ARCH__") return true;
    if (word.starts_with("cl_") || word.starts_with("__OPENCL_C_") || word.starts_with("__opencl_c_")) return true;
  }
  return false;
}

/// What the compiler defines for a name such as "sm_100a".
Definitions macros_of_architecture(const std::string& architecture) {
  const std::string number = std::to_string(std::strtol(&architecture[architecture.find('_') + 1], nullptr, 10));
  Definitions macros{{"__CUDA_ARCH__", number + "0"}};
  if (architecture.ends_with('a') || architecture.ends_with('f'))
    macros.emplace_back("__CUDA_ARCH_FAMILY_SPECIFIC__", number + "0");
  if (architecture.ends_with('a'))
    macros.insert(macros.end(),
                  {{"__CUDA_ARCH_SPECIFIC__", number + "0"}, {"__CUDA_ARCH_FEAT_SM" + number + "_ALL", "1"}});
  return macros;
}

class Preprocessor {
 public:
  explicit Preprocessor(const KernelOptions& options) : options_(options) {
    for (const auto& [name, value] : options.defines) {
      macros_[name] = unit_.macros[name] = {.body = tokenize(value)};
      overrides_[name] = value;
    }
  }

  Unit run(SourceFile file, const std::string& code, Language language) {
    const std::string path = file.path;
    unit_.files.push_back(std::move(file));
    // What the compiler defines by itself is read here, and left out of the text.
    read_stand_in(language == Language::cuda ? "predefined.cuh" : "predefined.cl");
    for (const auto& [name, value] :
         options_.architecture.empty() ? Definitions() : macros_of_architecture(options_.architecture))
      macros_[name] = unit_.macros[name] = {.body = tokenize(value)};
    unit_.text.clear();
    unit_.directives.clear();
    stand_in_macros_.clear();
    if (language == Language::cuda) read_stand_in("stand_ins.cuh");

    std::map<std::string, TextRange> written;
    for (const auto& [name, value] : overrides_) {
      retire_stand_in(name);
      written[name] = add_directive(fmt::format("#define {} {}\n", name, value));
    }
    read(code, path, 0, 0);
    for (const std::string& name : not_macros_) blank(unit_.text, written[name].begin, written[name].end);
    return std::move(unit_);
  }

 private:
  struct Conditional {
    bool outer_active = true;
    bool taken = false;
    bool active = false;
    bool undecided = false;
    Tokens decider;                  ///< the directive of the branch taken, or else of the latest
    std::vector<TextRange> lines;    ///< its own directives
    std::vector<TextRange> skipped;  ///< the branches not taken
  };

  /// One file while it is being read.
  struct Reading {
    std::string path;
    int depth = 0;
    std::vector<Conditional> conditionals;

    bool active() const { return conditionals.empty() || conditionals.back().active; }
  };

  TextRange add_directive(const std::string& line) {
    unit_.text += line;
    return unit_.directives.emplace_back(TextRange{unit_.text.size() - line.size(), unit_.text.size()});
  }

  void erase(TextRange range) { blank(unit_.text, range.begin, range.end); }

  void read_stand_in(const std::string& name) {
    if (included_once_.insert(name).second)
      read(as_code(embedded_file("workbench/parse/kernels/" + std::string(name))), name, stand_in_file, 0);
  }

  void apply_overrides(std::string& code) {
    for (const auto& [name, value] : overrides_) {
      if (override_constant(code, name, value) || is_template_parameter(tokenize(code), name)) {
        not_macros_.insert(name);
        macros_.erase(name);
      }
    }
  }

  void read(std::string code, const std::string& path, int file, int depth) {
    if (file != stand_in_file) apply_overrides(code);
    Tokens tokens = tokenize(code, file);
    Reading reading{.path = path, .depth = depth};
    add_directive(line_marker(1, path));
    std::size_t copied = 0;
    for (std::size_t at = 0, end = 0; at < tokens.size(); at = end) {
      const auto starts_directive = [&](std::size_t i) { return tokens[i].starts_line && tokens[i] == "#"; };
      const bool is_directive = starts_directive(at);
      for (end = at + 1; end < tokens.size() && !(is_directive ? tokens[end].starts_line : starts_directive(end));)
        ++end;

      const std::size_t upto = code.find('\n', tokens[end - 1].site.end) + 1;
      const std::size_t shift = unit_.text.size() - copied;
      unit_.text.append(code, copied, upto - copied);
      copied = upto;
      for (std::size_t i = at; i < end; ++i) {
        tokens[i].site = {tokens[i].site.begin + shift, tokens[i].site.end + shift};
        if (file != stand_in_file && tokens[i].is_word()) unit_.words.insert(tokens[i].text);
      }

      const TokenSpan run = TokenSpan(tokens).subspan(at, end - at);
      if (is_directive) {
        directive(run, {run[0].site.begin, unit_.text.size()}, reading);
      } else if (reading.active()) {
        const Tokens expanded = expand(run, macros_);
        unit_.code.insert(unit_.code.end(), expanded.begin(), expanded.end());
      } else if (file != stand_in_file) {
        const Conditional& closed = *std::ranges::find(reading.conditionals, false, &Conditional::active);
        unit_.skipped.push_back({{run.begin(), run.end()}, closed.decider, closed.taken});
      }
    }
    while (!reading.conditionals.empty()) {
      unit_.text += "#endif\n";
      branch(tokenize("endif"), {unit_.text.size() - 7, unit_.text.size()}, reading);
    }
  }

  void directive(TokenSpan tokens, TextRange line, Reading& reading) {
    const Token& name = peek(tokens, 1);
    const TokenSpan rest = tokens.subspan(std::min<std::size_t>(2, tokens.size()));
    if (among(name, "if ifdef ifndef elif else endif")) return branch(tokens.subspan(1), line, reading);
    if (name == "include") erase(line);  // Even where it is not taken: some device may take that branch.
    if (!reading.active()) return;
    if (name == "include") {
      include(rest, tokens.back(), reading);
    } else if (name == "define" || name == "undef") {
      define(rest, name == "define", line);
    } else if (name == "error" ||
               (name == "pragma" && among(peek(rest, 0), "OPENCL pack nv_diag_suppress nv_diag_default"))) {
      unit_.directives.push_back(line);
      if (name == "pragma" && rest[0] == "pack") pack(expand(inside(rest, 1), macros_), line.begin);
    } else if (name == "pragma" && peek(rest, 0) == "once") {
      included_once_.insert(identity(reading.path));
      erase(line);
    } else if (name != "pragma") {
      erase(line);
    }
  }

  /// `#pragma pack(1)`, `pack(push, 1)`, `pack(pop)` or `pack()`.
  void pack(const Tokens& arguments, std::size_t offset) {
    std::int64_t packing = arguments.empty() ? 0 : unit_.packing.rbegin()->second;
    if (holds(arguments, "push")) pushed_packing_.push_back(packing);
    if (holds(arguments, "pop") && !pushed_packing_.empty()) {
      packing = pushed_packing_.back();
      pushed_packing_.pop_back();
    }
    if (!arguments.empty() && arguments.back().kind == Token::Kind::number)
      packing = static_cast<int>(std::strtol(arguments.back().text.c_str(), nullptr, 0));
    unit_.packing[offset] = packing;
  }

  void retire_stand_in(const std::string& macro) {
    if (const auto own = stand_in_macros_.extract(macro)) erase(own.mapped());
  }

  void define(TokenSpan rest, bool defines, TextRange line) {
    const auto macro = read_macro(rest);
    if (!macro || overrides_.contains(rest[0].text)) return erase(line);
    const std::string& name = rest[0].text;
    if (defines) {
      retire_stand_in(name);
      if (rest[0].file == stand_in_file) stand_in_macros_[name] = line;
      macros_[name] = unit_.macros[name] = *macro;
      if (rest[0].file != stand_in_file) unit_.definitions.push_back({line.begin, name, *macro});
    } else {
      macros_.erase(name);
      stand_in_macros_.erase(name);
    }
    unit_.directives.push_back(line);
  }

  bool is_true(TokenSpan directive) const {
    if (directive[0] == "else") return true;
    if (among(directive[0], "ifdef ifndef"))
      return macros_.contains(peek(directive, 1).text) == (directive[0] == "ifdef");
    Tokens condition;
    for (std::size_t at = 1; at < directive.size(); ++at) {
      condition.push_back(directive[at]);
      if (directive[at] != "defined") continue;
      const bool bracketed = peek(directive, at + 1) == "(";
      condition.back() = tokenize(macros_.contains(peek(directive, at + (bracketed ? 2 : 1)).text) ? "1" : "0")[0];
      at += bracketed ? 3 : 1;
    }
    try {
      const Names names{[](const Token&) { return Number(); }, [](TokenSpan) { return std::nullopt; }};
      return evaluate(expand(condition, macros_), names).value != 0;
    } catch (const Error&) {
      return false;  // It asks about the host's compiler, with `__has_include` or the like.
    }
  }

  void branch(TokenSpan directive, TextRange line, Reading& reading) {
    if (directive[0].text.starts_with("if")) reading.conditionals.push_back({.outer_active = reading.active()});
    if (reading.conditionals.empty()) return erase(line);
    Conditional& open = reading.conditionals.back();
    if (!open.active && !open.lines.empty()) open.skipped.push_back({open.lines.back().end, line.begin});
    open.lines.push_back(line);
    if (directive[0] != "endif") {
      open.undecided = open.undecided || depends_on_device(directive);
      if (!open.taken) open.decider.assign(directive.begin(), directive.end());
      open.active = open.outer_active && !open.taken && is_true(directive);
      open.taken = open.taken || open.active;
      return;
    }
    if (open.outer_active && open.undecided) {
      unit_.directives.insert(unit_.directives.end(), open.lines.begin(), open.lines.end());
      unit_.undecided.insert(unit_.undecided.end(), open.skipped.begin(), open.skipped.end());
    } else if (open.outer_active) {
      for (const TextRange range : open.lines) erase(range);
      for (const TextRange range : open.skipped) erase(range);
    }
    reading.conditionals.pop_back();
  }

  /// Tells files apart however their paths are spelt. Empty for what is not a plain file.
  static std::string identity(const std::string& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
    return fmt::format("{}:{}", status.st_dev, status.st_ino);
  }

  std::string locate(const std::string& name, const std::string& includer) const {
    std::vector<std::string> candidates{name.starts_with('/') ? name : std::string(folder_of(includer)) + name};
    for (const std::string& folder : options_.include_dirs) candidates.push_back(fmt::format("{}/{}", folder, name));
    const auto found = std::ranges::find_if(candidates, [](const auto& path) { return !identity(path).empty(); });
    return found == candidates.end() ? std::string() : *found;
  }

  void include(TokenSpan rest, const Token& last, const Reading& reading) {
    std::string name = spell(peek(rest, 0).is_word() ? expand(rest, macros_) : rest);
    const bool is_quoted = name.starts_with('"');
    name = name.substr(0, name.find_first_of("\">", 1));
    name.erase(0, name.find_first_not_of("\"< "));
    name.erase(name.find_last_not_of(' ') + 1);
    std::ranges::replace(name, '\\', '/');
    if (name.empty()) return;

    const std::string path = locate(name, reading.path);
    if (!path.empty()) {
      if (included_once_.contains(identity(path))) return;
      read_header(path, last, reading.depth + 1);
    } else if (among(name.substr(folder_of(name).size()), vector_math_headers)) {
      read_stand_in("vector_math.cuh");
    } else {
      (is_quoted ? unit_.missing_headers : unit_.system_headers).push_back(name);
      return;
    }
    add_directive(line_marker(last.line + 1, reading.path));
  }

  void read_header(const std::string& path, const Token& include, int depth) {
    if (depth > deepest_include || unit_.text.size() > largest_unit) {
      fail(ErrorKind::compile, "{}: headers go over {} levels or {}; does {} include itself?", unit_.place(include),
           deepest_include, format_bytes(largest_unit), path);
    }
    const auto index = std::ranges::find(unit_.files, path, &SourceFile::path) - unit_.files.begin();
    if (index == std::ssize(unit_.files)) unit_.files.push_back({path, with_plain_lines(read_source_file(path))});
    read(as_code(unit_.files[index].text), path, static_cast<int>(index), depth);
  }

  const KernelOptions& options_;
  Unit unit_;
  Macros macros_;
  std::map<std::string, std::string> overrides_;
  std::set<std::string> not_macros_;
  std::map<std::string, TextRange> stand_in_macros_;
  std::set<std::string> included_once_;
  std::vector<std::int64_t> pushed_packing_;
};

}  // namespace

Macros Unit::macros_at(std::size_t offset) const {
  Macros then = macros;
  for (const Definition& definition : definitions) {
    if (definition.offset < offset) then[definition.name] = definition.macro;
  }
  return then;
}

std::string Unit::place(const Token& token) const {
  return fmt::format("{}:{}", token.file == stand_in_file ? "<built in>" : files[token.file].path, token.line);
}

Unit preprocess(SourceFile file, const std::string& code, Language language, const KernelOptions& options) {
  return Preprocessor(options).run(std::move(file), code, language);
}

}  // namespace gridstride::workbench
