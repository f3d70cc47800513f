#include "spelling.hpp"

#include <fmt/core.h>

#include "call.hpp"

namespace gridstride::python {
namespace {

using enum Advice::Option;

const char* keyword_of(Advice::Option option) {
  switch (option) {
    case absolute_tolerance: return "atol=";
    case block: return "block=";
    case column: return "columns=";
    case decimal: return "decimal=";
    case define: return R"(defines={"NAME": value})";
    case delimiter: return "delimiter=";
    case device: return "device=";
    case dtype: return "dtype=";
    case format: return "format=";
    case grid: return "grid=";
    case header: return "header=";
    case include_dir: return "include_dirs=";
    case kernel: return "name=";
    case normalize: return "normalize=";
    case palette: return "palette=";
    case raw: return "raw=";
    case relative_tolerance: return "rtol=";
    case shared_bytes: return "shared=";
    case size: return "size=";
    case skip_lines: return "skip_lines=";
    case timeout: return "timeout=";
    case column_number:
    case help: break;
  }
  return "";
}

struct Literal {
  std::string operator()(std::monostate /*none*/) const { return ""; }
  std::string operator()(bool truth) const { return truth ? "True" : "False"; }
  std::string operator()(std::int64_t number) const { return std::to_string(number); }
  std::string operator()(double number) const { return fmt::format("{:.2g}", number); }
  std::string operator()(const std::string& text) const { return '"' + text + '"'; }
  std::string operator()(const Dim3& extents) const {
    if (extents.z != 1) return fmt::format("({}, {}, {})", extents.x, extents.y, extents.z);
    return extents.y != 1 ? fmt::format("({}, {})", extents.x, extents.y) : std::to_string(extents.x);
  }
};

std::string as_keyword(const Advice& advice) {
  switch (advice.option) {
    case column_number: return std::visit(Literal{}, advice.value);
    case help: return cpp_spelling().spell(advice);
    case dtype:
    case raw:
      return keyword_of(advice.option) + Literal{}(numpy_name(parse_dtype(std::get<std::string>(advice.value))));
    default: return keyword_of(advice.option) + std::visit(Literal{}, advice.value);
  }
}

}  // namespace

const Spelling& keyword_spelling() {
  static const Spelling spelling{as_keyword};
  return spelling;
}

}  // namespace gridstride::python
