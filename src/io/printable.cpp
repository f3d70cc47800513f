#include "io/printable.hpp"

#include <bit>

#include "gridstride/plot.hpp"

namespace gridstride {
namespace {

bool continues(char byte) { return (byte & 0xc0) == 0x80; }

/// The bytes of the first character, or 0 if it is malformed, a control character or barred from XML.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const std::size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!continues(byte)) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 3> least{0xa0, 0x800, 0x10000};
  const bool barred = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code < least[length - 2] || barred ? 0 : length;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    const bool is_blank = text[0] == '\t' || text[0] == '\n' || text[0] == '\r';
    out += length > 0 ? text.substr(0, length) : is_blank ? " " : "\ufffd";
    text.remove_prefix(length > 0 ? length : 1);
  }
  return out;
}

std::string printable_lines(std::string_view text) {
  std::string out;
  for (std::size_t end = 0; (end = text.find_first_of("\n\t")) != std::string_view::npos; text.remove_prefix(end + 1)) {
    out += printable(text.substr(0, end)) + text[end];
  }
  return out + printable(text);
}

namespace io {

std::int64_t count_characters(std::string_view utf8) {
  std::int64_t count = 0;
  for (const char byte : utf8) count += continues(byte) ? 0 : 1;
  return count;
}

std::string shortened(std::string_view text, std::int64_t most) {
  std::string out = printable(text.substr(0, 4 * (most + 1)));
  if (count_characters(out) <= most) return out;
  while (!out.empty() && count_characters(out) > most - 3) {
    while (continues(out.back())) out.pop_back();
    out.pop_back();
  }
  return out + "...";
}

std::string quoted(std::string_view text) { return "'" + shortened(text, 40) + "'"; }

}  // namespace io
}  // namespace gridstride
