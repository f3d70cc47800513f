#include "io/table/columns.hpp"

#include <charconv>
#include <numeric>

#include "io/printable.hpp"
#include "io/table/cell.hpp"

namespace gridstride::io {
namespace {

Advice numbered(std::int64_t position) { return {Option::column_number, position}; }

std::optional<std::int64_t> find_by_name(const Input& input, const std::string& name, const Headers& headers,
                                         bool exactly) {
  for (const auto& header : headers) {
    std::optional<std::int64_t> found;
    for (std::int64_t i = 0; i < std::ssize(header); ++i) {
      if (exactly ? header[i] != name : !equal_ignoring_case(header[i], name)) continue;
      if (found) {
        input.fail("columns " + numbered(*found) + " and " + numbered(i) + " are both named " + quoted(name) +
                   "; pick one by number");
      }
      found = i;
    }
    if (found) return found;
  }
  return std::nullopt;
}

std::int64_t find_column(const Input& input, const std::string& name, const Headers& headers, std::int64_t width) {
  for (const bool exactly : {true, false}) {
    if (const auto position = find_by_name(input, name, headers, exactly)) return *position;
  }
  int number = 0;
  const char* const end = name.data() + name.size();
  const bool is_number = std::from_chars(name.data(), end, number) == std::from_chars_result{end, {}};
  if (is_number && number >= 1 && number <= width) return number - 1;

  const Message missing =
      "it has no column " + (is_number ? "'" + numbered(std::int64_t{number} - 1) + "'" : Message(quoted(name)));
  if (headers.empty()) {
    input.fail(missing + ": they are numbered " + numbered(0) + " to " + numbered(width - 1) +
               fmt::format(", and no row of {} names heads them; if the first row does, say ", width) +
               Advice{Option::header, true});
  }
  constexpr std::int64_t most_listed = 30;
  Message list;
  for (std::int64_t i = 0; i < std::min(width, most_listed); ++i) {
    list += (i > 0 ? ", " : "") + numbered(i) + " " + quoted(headers[0][i]);
  }
  input.fail(missing + "; its columns are " + list + (width > most_listed ? ", ..." : ""));
}

}  // namespace

std::vector<std::int64_t> pick_columns(const Input& input, const std::vector<std::string>& wanted,
                                       const Headers& headers, std::int64_t width) {
  std::vector<std::int64_t> positions(wanted.empty() ? width : 0);
  std::iota(positions.begin(), positions.end(), 0);
  for (const std::string& name : wanted) positions.push_back(find_column(input, name, headers, width));
  return positions;
}

Message describe_column(const Headers& headers, std::int64_t position) {
  if (headers.empty() || headers[0][position].empty()) return "column " + numbered(position);
  return "column " + numbered(position) + " " + quoted(headers[0][position]);
}

}  // namespace gridstride::io
