#include "gridstride/message.hpp"

#include <fmt/core.h>

namespace gridstride {
namespace {

using enum Advice::Option;

const char* field_of(Advice::Option option) {
  switch (option) {
    case absolute_tolerance: return "absolute";
    case block: return "block";
    case column: return "columns";
    case decimal: return "decimal";
    case define: return "defines";
    case delimiter: return "delimiter";
    case device: return "device";
    case dtype: return "dtype";
    case format: return "format";
    case grid: return "grid";
    case header: return "header";
    case include_dir: return "include_dirs";
    case kernel: return "name";
    case normalize: return "normalize";
    case palette: return "palette";
    case raw: return "raw";
    case relative_tolerance: return "relative";
    case shared_bytes: return "shared_bytes";
    case size: return "size";
    case skip_lines: return "skip_lines";
    case timeout: return "timeout_seconds";
    case column_number:
    case help: break;
  }
  return "";
}

struct Literal {
  Advice::Option option;

  std::string operator()(std::monostate /*none*/) const { return ""; }
  std::string operator()(bool truth) const { return truth ? " = true" : " = false"; }
  std::string operator()(std::int64_t number) const { return fmt::format(" = {}", number); }
  std::string operator()(double number) const { return fmt::format(" = {:.2g}", number); }
  std::string operator()(const Dim3& extents) const {
    return fmt::format(" = {{{}, {}, {}}}", extents.x, extents.y, extents.z);
  }
  std::string operator()(const std::string& text) const {
    if (option == raw) return fmt::format(" = RawOptions{{DType::{}}}", text);
    if (option == dtype) return " = DType::" + text;
    if (option == palette) return " = Palette::" + text;
    return fmt::format(" = {0}{1}{0}", option == decimal || option == delimiter ? '\'' : '"', text);
  }
};

std::string as_field(const Advice& advice) {
  if (advice.option == column_number) return std::to_string(std::get<std::int64_t>(advice.value) + 1);
  if (advice.option == help) return fmt::format("docs/{}.md", std::get<std::string>(advice.value));
  return fmt::format(".{}{}", field_of(advice.option), std::visit(Literal{advice.option}, advice.value));
}

}  // namespace

const Spelling& cpp_spelling() {
  // Never freed, since a destructor that runs at exit may throw and catch an Error.
  static const auto* const spelling = new Spelling{as_field};
  return *spelling;
}

Message::Message(std::string text) {
  if (!text.empty()) parts_.emplace_back(std::move(text));
}

Message::Message(Advice advice) : parts_{std::move(advice)} {}

std::vector<Advice> Message::advice() const {
  std::vector<Advice> all;
  for (const Part& part : parts_) {
    if (const auto* advice = std::get_if<Advice>(&part)) all.push_back(*advice);
  }
  return all;
}

std::string Message::text(const Spelling& spelling) const {
  std::string text;
  bool follows_advice = false;
  for (const Part& part : parts_) {
    const auto* advice = std::get_if<Advice>(&part);
    if (advice != nullptr && follows_advice) text += spelling.separator;
    text += advice != nullptr ? spelling.spell(*advice) : std::get<std::string>(part);
    follows_advice = advice != nullptr;
  }
  return text;
}

Message& Message::operator+=(const Message& more) {
  for (const Part& part : std::vector(more.parts_)) {
    auto* const last = parts_.empty() ? nullptr : std::get_if<std::string>(&parts_.back());
    if (const auto* text = std::get_if<std::string>(&part); text != nullptr && last != nullptr) {
      *last += *text;
    } else {
      parts_.push_back(part);
    }
  }
  return *this;
}

Message operator+(Message first, const Message& second) { return std::move(first += second); }
Message operator+(Message first, const char* second) { return std::move(first += std::string(second)); }
Message operator+(const char* first, const Message& second) { return Message(std::string(first)) + second; }

}  // namespace gridstride
