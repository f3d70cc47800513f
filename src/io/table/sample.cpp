#include "io/table/sample.hpp"

#include <iconv.h>

#include <algorithm>

#include "core/numbers.hpp"
#include "io/table/records.hpp"

namespace gridstride::io {
namespace {

constexpr std::size_t sample_bytes = 256 * kib;

void convert_from_utf16(Input& input) {
  const std::string_view wide = input.peek_all();
  std::string text(wide.size() / 2 * 3, '\0');
  char* from = const_cast<char*>(wide.data());
  char* to = text.data();
  std::size_t unread = wide.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter == reinterpret_cast<iconv_t>(-1)) input.fail("this system cannot read UTF-16; save it as UTF-8");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) input.fail("byte {}: it starts as UTF-16 text, but does not go on as such", wide.size() - unread);
  text.resize(text.size() - room);
  input.replace(std::move(text));
}

/// Whether these whole lines have enough that are neither comments nor empty.
bool has_enough_rows(std::string_view text) {
  std::size_t rows = 0;
  std::size_t bytes = 0;
  for (auto line = text.begin(); line < text.end(); ++line) {
    const std::string_view rest(line, text.end());
    line = std::find_if(line, text.end() - 1, [](char c) { return c == '\n' || c == '\r'; });
    const std::string_view row(rest.begin(), line);
    const std::size_t first = row.find_first_not_of(" \t,;|");
    if (first == std::string_view::npos || row[first] == '#') continue;
    ++rows;
    bytes += row.size() + 1;
  }
  return rows >= 8 && bytes >= sample_bytes / 4;
}

}  // namespace

void skip_preamble(Input& input, std::int64_t lines) {
  if (const auto start = input.peek(2); start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    convert_from_utf16(input);
  }
  while (input.peek(3).starts_with("\ufeff")) input.skip(3);
  for (std::int64_t line = 0; line < lines; ++line) {
    if (!next_line(input)) input.fail("cannot skip {} lines: it has only {}", lines, line);
  }
}

std::string first_lines(Input& input) {
  for (std::size_t bytes = sample_bytes;; bytes *= 2) {
    const std::string_view text = input.peek(bytes).substr(0, bytes);
    if (text.size() < bytes) return std::string(text);
    const std::string_view lines = text.substr(0, text.find_last_of("\r\n") + 1);
    if (!lines.empty() && (bytes >= gib || has_enough_rows(lines))) return std::string(lines);
    if (bytes >= gib) input.fail("a line is longer than the limit of {}", format_bytes(gib));
  }
}

}  // namespace gridstride::io
