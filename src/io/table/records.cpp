#include "io/table/records.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>

#include "core/numbers.hpp"
#include "io/table/cell.hpp"

namespace gridstride::io {
namespace {

constexpr std::size_t max_line_bytes = gib;
constexpr std::size_t none = std::string_view::npos;

bool is_blank(char c) { return c == ' ' || c == '\t'; }

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// A window at a time, since a file may hold only one kind of line end, and a search for the other would cross it all.
std::size_t find_line_end(std::string_view text, std::size_t from) {
  for (constexpr std::size_t window = 512; from < text.size(); from += window) {
    const std::string_view part = text.substr(from, window);
    const std::size_t feed = part.find('\n');
    const std::size_t end = std::min(feed, part.substr(0, feed).find('\r'));
    if (end != none) return from + end;
  }
  return none;
}

// Each of these returns where the number ends, or `at` for anything that the long way must look at.

const char* scan_integer(const char* at, const char* end, double& value) {
  constexpr std::ptrdiff_t exact_digits = 15;
  const bool negative = at != end && *at == '-';
  const char* const first = negative ? at + 1 : at;
  const char* const limit = first + std::min(end - first, exact_digits);
  const char* digit = first;
  std::int64_t size = 0;
  for (; digit != limit && *digit >= '0' && *digit <= '9'; ++digit) size = 10 * size + (*digit - '0');
  value = negative ? -static_cast<double>(size) : static_cast<double>(size);
  return digit == first ? at : digit;
}

const char* scan_number(const char* at, const char* end, char decimal, double& value) {
  const fast_float::parse_options options(fast_float::chars_format::general, decimal);
  const auto [after, error] = fast_float::from_chars_advanced(at, end, value, options);
  return error == std::errc() && std::abs(value) < exact_integer_limit ? after : at;
}

}  // namespace

std::optional<std::string_view> next_line(Input& input) {
  std::string_view text = input.peek(2);
  std::size_t end = find_line_end(text, 0);
  // A CR that is the last byte in sight may have its LF still to come.
  while (end == none || (end + 1 == text.size() && text[end] == '\r')) {
    const std::size_t seen = text.size();
    if (seen > max_line_bytes) input.fail("a line is longer than the limit of {}", format_bytes(max_line_bytes));
    text = input.peek(seen + seen / 2 + 1);
    if (text.size() == seen) break;
    if (end == none) end = find_line_end(text, seen);
  }
  if (text.empty()) return std::nullopt;
  input.skip(end == none ? text.size() : end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  return text.substr(0, end);
}

std::int64_t Record::filled() const {
  std::int64_t count = std::ssize(cells);
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

RecordReader::RecordReader(Input& input, char delimiter, std::int64_t lines_before)
    : input_(input), delimiter_(delimiter), line_(lines_before) {
  csv_init(&parser_, 0);
}

RecordReader::~RecordReader() { csv_free(&parser_); }

const Record* RecordReader::next() {
  while (auto line = next_line(input_)) {
    record_.line = ++line_;
    const std::string_view content = trimmed(*line);
    if (content.starts_with("```")) continue;  // The fence around a table copied from Markdown.
    record_.is_comment = content.starts_with('#') && !starts_with_spreadsheet_error(content);
    record_.is_tag = record_.is_comment && content.size() > 1 && !is_blank(content[1]);
    split(record_.is_comment ? content.substr(1) : *line);
    const auto is_quoted = [](std::string_view cell) { return cell.starts_with('"'); };
    if (!record_.is_comment && std::any_of(record_.cells.begin(), record_.cells.end(), is_quoted)) split_quoted(*line);
    // A table of one column has no other way than "" to tell an empty cell from an empty row.
    if (content == R"("")") record_.cells.assign(1, {});
    if (record_.filled() > 0 || content == R"("")") return &record_;
    if (!record_.is_comment && record_.cells.size() > 1) empty_rows_.add(record_.line);
  }
  return nullptr;
}

[[gnu::flatten]] bool RecordReader::next_plain(std::span<double> row, std::optional<char> decimal) {
  const bool integers = !decimal || decimal == delimiter_;
  const std::string_view text = input_.peek(1);
  const char* at = text.begin();
  const char* const end = text.end();
  const auto skip_blanks = [&] {
    while (at != end && (*at == ' ' || (*at == '\t' && delimiter_ != '\t'))) ++at;
  };

  skip_blanks();
  for (double& value : row) {
    const char* const after = integers ? scan_integer(at, end, value) : scan_number(at, end, *decimal, value);
    if (after == at) return false;
    at = after;
    skip_blanks();
    if (&value == &row.back()) break;
    if (delimiter_ == ' ' ? at == after : at == end || *at != delimiter_) return false;
    if (delimiter_ != ' ') ++at;
    skip_blanks();
  }
  if (end - at < 2 || (*at != '\n' && *at != '\r')) return false;
  input_.skip(at - text.begin() + (at[0] == '\r' && at[1] == '\n' ? 2 : 1));
  ++line_;
  return true;
}

void RecordReader::split(std::string_view line) {
  auto& cells = record_.cells;
  cells.clear();
  if (delimiter_ == ' ') {
    for (line = trimmed(line); !line.empty();) {
      const std::string_view cell(line.begin(), std::find_if(line.begin(), line.end(), is_blank));
      if (cell == "#" && !cells.empty()) return;  // A remark follows the numbers.
      cells.push_back(cell);
      line = trimmed(line.substr(cell.size()));
    }
    return;
  }
  for (std::size_t end = 0; end != none; line.remove_prefix(end + 1)) {
    end = line.find(delimiter_);
    cells.push_back(trimmed(line.substr(0, end)));
  }
}

// Quotes may hold separators and line ends, so such a row goes through libcsv.
void RecordReader::split_quoted(std::string_view line) {
  const auto on_cell = [](void* text, std::size_t size, void* reader) {
    // Null is an empty cell with no quotes, which a run of spaces does not hold.
    auto& self = *static_cast<RecordReader*>(reader);
    if (text == nullptr && self.delimiter_ == ' ') return;
    self.unquoted_.emplace_back(std::string_view(static_cast<char*>(text), size));
  };
  const auto on_row_end = [](int /*terminator*/, void* reader) {
    static_cast<RecordReader*>(reader)->row_ended_ = true;
  };
  csv_free(&parser_);
  csv_init(&parser_, CSV_STRICT | CSV_EMPTY_IS_NULL);
  csv_set_delim(&parser_, delimiter_);
  csv_set_blk_size(&parser_, line.size() + 1);
  unquoted_.clear();
  row_ended_ = false;

  for (std::string text(line);; ++line_) {
    if (delimiter_ == ' ') std::replace(text.begin(), text.end(), '\t', ' ');
    text += '\n';
    const bool well_formed = csv_parse(&parser_, text.data(), text.size(), on_cell, on_row_end, this) == text.size();
    if (row_ended_) break;
    if (!well_formed && line_ == record_.line) return;  // The quotes are part of the words: "A" to "B".
    const auto more = well_formed ? next_line(input_) : std::nullopt;
    if (!more) input_.fail("line {}: a quote opens there and is not closed", record_.line);
    text = *more;
    // libcsv grows its buffer by this step, which must keep pace with a long cell.
    csv_set_blk_size(&parser_, std::max(csv_get_buffer_size(&parser_), text.size() + 1));
  }
  record_.cells.clear();
  for (const std::string& cell : unquoted_) record_.cells.push_back(trimmed(cell));
}

}  // namespace gridstride::io
