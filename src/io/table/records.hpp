#pragma once

#include <csv.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/input.hpp"

namespace gridstride::io {

/// One row of text, cut into cells without their quotes and padding.
struct Record {
  std::int64_t line = 0;  ///< from 1, where it starts
  std::vector<std::string_view> cells;
  bool is_comment = false;  ///< then the cells are those after the #
  bool is_tag = false;      ///< a comment with no space after the #, which may be a name such as #12

  /// The cells up to the last that is not empty.
  std::int64_t filled() const;
};

/// Whether a row with `cells` cells belongs to a table of this width. Spreadsheets pad rows with separators.
constexpr bool fits(std::int64_t cells, std::int64_t filled, std::int64_t width) {
  return cells >= width && filled <= width;
}

/// Counts the places of one kind, for a single warning that names the first.
struct Tally {
  std::int64_t count = 0;
  std::int64_t first_line = 0;

  void add(std::int64_t line, std::int64_t places = 1) {
    if (count == 0) first_line = line;
    count += places;
  }
};

/// Reads rows, whatever ends their lines, and passes over those with nothing in them.
class RecordReader {
 public:
  /// A `delimiter` of ' ' is any run of spaces and tabs.
  RecordReader(Input& input, char delimiter, std::int64_t lines_before);
  ~RecordReader();
  RecordReader(const RecordReader&) = delete;
  RecordReader& operator=(const RecordReader&) = delete;

  /// Null at the end. The record lasts until the next call.
  const Record* next();

  /// The line last read.
  std::int64_t line() const { return line_; }

  /// The rows of only delimiters that were passed over since the last call.
  Tally take_empty_rows() { return std::exchange(empty_rows_, {}); }

  /// The short way through nearly every row: reads the next line if it is exactly `row.size()` plain numbers.
  /// Otherwise it leaves the line for `next`. With no `decimal` mark, only integers are plain.
  bool next_plain(std::span<double> row, std::optional<char> decimal);

 private:
  void split(std::string_view line);
  void split_quoted(std::string_view line);

  Input& input_;
  char delimiter_;
  std::int64_t line_;
  Record record_;
  Tally empty_rows_;
  csv_parser parser_{};
  std::vector<std::string> unquoted_;
  bool row_ended_ = false;
};

/// The next line without its ending; nothing at the end. It lasts until `input` is next used.
std::optional<std::string_view> next_line(Input& input);

}  // namespace gridstride::io
