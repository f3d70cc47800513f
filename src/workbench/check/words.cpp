#include "workbench/check/words.hpp"

#include <algorithm>
#include <cctype>

namespace gridstride::workbench {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_part(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0; }

}  // namespace

std::size_t name_length(std::string_view text) {
  std::size_t length = 0;
  for (std::size_t part = 0; part < text.size() && is_name_part(text[part]) && !is_digit(text[part]);) {
    length = std::find_if_not(text.begin() + part, text.end(), is_name_part) - text.begin();
    part = length + (text.substr(length).starts_with("::") ? 2 : text.substr(length).starts_with('.') ? 1 : 0);
  }
  return length;
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    // In `tiled<16,2>` the angle is a bracket, and in `1<<20,1<<21` it is not.
    const bool is_angle = text[at] == '<' && at > 0 && text.find('>', at) != std::string_view::npos;
    if (text[at] == '(' || is_angle) ++depth;
    if ((text[at] == ')' || text[at] == '>') && depth > 0) --depth;
    if (text[at] == ',' && depth == 0) {
      parts.emplace_back();
    } else if (text[at] != ' ' || !parts.back().empty()) {
      parts.back() += text[at];
    }
  }
  for (std::string& part : parts) part.erase(part.find_last_not_of(' ') + 1);
  return parts;
}

std::size_t closing_bracket(const std::string& text, std::size_t open) {
  int depth = 0;
  for (std::size_t at = open; text[open] == '(' && at < text.size(); ++at) {
    depth += static_cast<int>(text[at] == '(') - static_cast<int>(text[at] == ')');
    if (depth == 0) return at;
  }
  return std::string::npos;
}

std::string replace_words(std::string_view text, const std::function<std::string(const std::string&)>& replacement) {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const bool in_number = at > 0 && (is_name_part(text[at - 1]) || text[at - 1] == '.');
    const std::size_t length = in_number ? 0 : name_length(text.substr(at));
    const std::string word(text.substr(at, std::max<std::size_t>(length, 1)));
    at += word.size();
    result += length > 0 && !text.substr(at).starts_with('(') ? replacement(word) : word;
  }
  return result;
}

}  // namespace gridstride::workbench
