#include "common/spelling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "gridstride/plot.hpp"

namespace gridstride::cli {
namespace {

using enum Advice::Option;

const char* flag_of(Advice::Option option) {
  switch (option) {
    case absolute_tolerance: return "--atol";
    case block: return "--block";
    case column: return "--column";
    case decimal: return "--decimal";
    case define: return "-D NAME=VALUE";
    case delimiter: return "--delimiter";
    case device: return "--device";
    case dtype: return "--dtype";
    case format: return "--format";
    case grid: return "--grid";
    case header: return "--header";
    case include_dir: return "-I";
    case kernel: return "--kernel";
    case normalize: return "--normalize";
    case palette: return "--palette";
    case relative_tolerance: return "--rtol";
    case shared_bytes: return "--shared";
    case size: return "--size";
    case skip_lines: return "--skip-lines";
    case timeout: return "--timeout";
    case column_number:
    case help:
    case raw: break;
  }
  return "";
}

struct Word {
  std::string operator()(std::monostate /*none*/) const { return ""; }
  std::string operator()(bool truth) const { return truth ? " yes" : " no"; }
  std::string operator()(std::int64_t number) const { return fmt::format(" {}", number); }
  std::string operator()(double number) const { return fmt::format(" {:.2g}", number); }
  std::string operator()(const Dim3& extents) const { return " " + to_string(extents); }
  std::string operator()(const std::string& text) const { return " " + shell_word(text); }
};

std::string as_flag(const Advice& advice) {
  switch (advice.option) {
    case column_number: return std::to_string(std::get<std::int64_t>(advice.value) + 1);
    case help: return fmt::format("`gridstride {} --help`", std::get<std::string>(advice.value));
    case raw: return fmt::format("raw:{}:PATH", std::get<std::string>(advice.value));
    case normalize: return flag_of(normalize);
    default: return flag_of(advice.option) + std::visit(Word{}, advice.value);
  }
}

}  // namespace

const Spelling& flag_spelling() {
  static const Spelling spelling{as_flag, " "};
  return spelling;
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c >= 0x80 || std::string_view("_+-=:,./").find(c) != std::string::npos;
  };
  if (printable(word) != word) {
    // Bash's and zsh's own quotes, in which any byte can be written out.
    std::string escaped = "$'";
    for (const unsigned char c : word)
      escaped += c < 0x80 && is_plain(c) ? std::string(1, c) : fmt::format("\\x{:02x}", c);
    return escaped + "'";
  }
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string result = "'";
  for (const char c : word) result += c == '\'' ? "'\\''" : std::string(1, c);
  return result + "'";
}

}  // namespace gridstride::cli
