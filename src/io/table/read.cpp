// Reads a text table in one pass, after a look at its first lines. Only the values are held in memory.

#include <iconv.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/numbers.hpp"
#include "io/formats.hpp"
#include "io/memory.hpp"
#include "io/printable.hpp"
#include "io/table/columns.hpp"
#include "io/table/decimal.hpp"
#include "io/table/layout.hpp"

namespace gridstride::io {
namespace {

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

void skip_preamble(Input& input, std::int64_t lines) {
  if (const auto start = input.peek(2); start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    convert_from_utf16(input);
  }
  while (input.peek(3).starts_with("\ufeff")) input.skip(3);
  for (std::int64_t line = 0; line < lines; ++line) {
    if (!next_line(input)) input.fail("cannot skip {} lines: it has only {}", lines, line);
  }
}

/// Whole lines: 256 KiB of them, or more where they are so long that this would be only a few.
std::string first_lines(Input& input) {
  for (std::size_t bytes = 256 * kib;; bytes *= 2) {
    const std::string_view text = input.peek(bytes).substr(0, bytes);
    if (text.size() < bytes) return std::string(text);
    const auto lines = std::max(std::count(text.begin(), text.end(), '\n'), std::count(text.begin(), text.end(), '\r'));
    if (lines >= 8 || (lines > 0 && bytes >= gib)) return std::string(text.substr(0, text.find_last_of("\r\n")));
    if (bytes >= gib) input.fail("a line is longer than the limit of {}", format_bytes(gib));
  }
}

void check_options(const TableOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail(ErrorKind::argument, "the decimal mark must be '.' or ',', not {}", quoted({&*options.decimal, 1}));
  }
  if (const auto c = options.delimiter;
      c && (std::isalnum(static_cast<unsigned char>(*c)) != 0 || std::strchr("\"\r\n.+-#", *c) != nullptr)) {
    fail(ErrorKind::argument, "{} has a meaning in a table, so it cannot be the delimiter", quoted({&*c, 1}));
  }
  if (options.skip_lines < 0) fail(ErrorKind::argument, "cannot skip {} lines", options.skip_lines);
}

/// Counts the places of one kind, for a single warning that names the first.
struct Tally {
  std::int64_t count = 0;
  std::int64_t first_line = 0;

  void add(std::int64_t line) {
    if (count++ == 0) first_line = line;
  }
};

/// Course data sets often give their length first. A short list, or a countdown, may do so by chance.
bool starts_with_count(std::span<const double> values) {
  constexpr std::size_t fewest = 8;
  return values.size() > fewest && values[0] == static_cast<double>(values.size() - 1) && values[1] != values[0] - 1;
}

class TableReader {
 public:
  TableReader(Input& input, const TableOptions& options) : input_(input), options_(options), decimal_(options.decimal) {
    skip_preamble(input, options.skip_lines);
    std::string sample = first_lines(input);
    layout_ = infer_layout(input, sample, options);
    study(Input::of_bytes(input.name(), std::move(sample)));
  }

  Table read() {
    GrowingBuffer values(input_);
    const std::int64_t row_bytes = std::ssize(columns_) * size_of(DType::f64);
    const auto add_row = [&](const auto& value_in) {
      auto* row = static_cast<double*>(values.extend(row_bytes));
      for (const std::int64_t column : columns_) *row++ = value_in(column);
    };
    std::vector<double> plain(layout_.width);
    RecordReader records(input_, layout_.delimiter, options_.skip_lines);
    while (const Record* record = records.next()) {
      if (record->is_comment) {
        if (record->is_tag && is_row_in_comment(*record)) commented_.add(record->line);
      } else if (record->line >= layout_.first_data_line && (layout_.width == 1 || record->filled() > 0)) {
        if (!fits(*record)) fail_ragged(*record);
        if (is_total(record->cells[0])) totals_.add(record->line);
        add_row([&](std::int64_t column) { return value_of(*record, column); });
        while (records.next_plain(plain, decimal_.fixed_mark()))
          add_row([&](std::int64_t column) { return plain[column]; });
      }
    }
    report_doubts();

    const std::int64_t rows = values.size() / row_bytes;
    if (rows == 0) refuse_header_alone(input_, layout_.header_line);
    Table table{values.release(columns_.size() == 1 ? Shape{rows} : Shape{rows, std::ssize(columns_)}, DType::f64)};
    if (layout_.width == 1 && headers_.empty() && starts_with_count(table.values.values<double>())) {
      input_.warn(fmt::format("line {}: the first value is also the number of values after it; if it is a count, say ",
                              layout_.first_data_line) +
                  Advice{Option::skip_lines, layout_.first_data_line});
    }
    if (!headers_.empty()) {
      for (const std::int64_t column : columns_) table.names.push_back(headers_[0][column]);
    }
    return table;
  }

 private:
  bool fits(const Record& record) const { return io::fits(std::ssize(record.cells), record.filled(), layout_.width); }

  /// Takes the names and the decimal mark from the first lines.
  void study(Input sample) {
    RecordReader records(sample, layout_.delimiter, options_.skip_lines);
    std::vector<std::string> comment;
    const Record* record = records.next();
    for (; record->line < layout_.first_data_line; record = records.next()) {
      below_one_word_ = !record->is_comment && record->cells.size() == 1;
      if (!fits(*record)) continue;
      std::vector<std::string> names(record->cells.begin(), record->cells.begin() + layout_.width);
      if (record->is_comment) {
        comment = std::move(names);
      } else if (layout_.header_line > 0) {
        // Units and group names may be what the user knows a column by, but the header comes first.
        headers_.push_back(std::move(names));
        if (record->line == layout_.header_line) std::swap(headers_.front(), headers_.back());
      }
    }
    // numpy.savetxt writes the header as a comment.
    if (headers_.empty() && !comment.empty() && options_.header != false) headers_.push_back(std::move(comment));
    columns_ = pick_columns(input_, options_.columns, headers_, layout_.width);

    const bool told = options_.delimiter || options_.decimal || !headers_.empty() || !options_.columns.empty();
    if (!told && layout_.delimiter == ',' && layout_.width == 2) pairs_.emplace();
    for (; record != nullptr; record = record->line < layout_.last_sampled_line ? records.next() : nullptr) {
      if (record->is_comment || !fits(*record)) continue;
      for (const std::int64_t column : columns_) decimal_.observe(record->cells[column], record->line);
      if (pairs_) pairs_->observe(*record);
    }
  }

  bool is_row_in_comment(const Record& record) const {
    const auto is_number = [&](std::int64_t column) { return classify(record.cells[column]) == CellKind::number; };
    return fits(record) && std::all_of(columns_.begin(), columns_.end(), is_number);
  }

  double value_of(const Record& record, std::int64_t column) {
    const std::string_view cell = record.cells[column];
    if (const auto value = decimal_.parse(cell, record.line)) {
      if (std::abs(*value) >= exact_integer_limit && is_rounded_integer(cell, *value)) rounded_.add(record.line);
      return *value;
    }
    if (!is_missing(cell)) fail_not_a_number(record, column);
    missing_.add(record.line);
    return std::numeric_limits<double>::quiet_NaN();
  }

  static bool is_rounded_integer(std::string_view cell, double value) {
    return cell.find_first_not_of("-0123456789") == std::string_view::npos && cell != fmt::format("{:.0f}", value);
  }

  [[noreturn]] void fail_ragged(const Record& record) const {
    const bool first = record.line == layout_.first_data_line;
    const std::int64_t cells = std::ssize(record.cells) < layout_.width ? std::ssize(record.cells) : record.filled();
    Message advice;
    if (layout_.delimiter == ',' && !options_.decimal && classify(record.cells[0]) == CellKind::number &&
        std::max(cells, layout_.width) == 2) {
      advice = "; if the commas are decimal marks, say " + Advice{Option::decimal, ","};
    } else if (first) {
      advice = "; if the table starts below it, say " + Advice{Option::skip_lines, record.line};
    }
    input_.fail(fmt::format("line {} has {} {}, starting with {}, but the table has {}", record.line, cells,
                            cells == 1 ? "cell" : "cells", quoted(record.cells[0]), layout_.width) +
                advice);
  }

  [[noreturn]] void fail_not_a_number(const Record& record, std::int64_t column) const {
    const std::string_view cell = record.cells[column];
    Message advice;
    if (classify(cell) == CellKind::number) {
      advice =
          fmt::format(" with '{}' as the decimal mark; ", decimal_.mark()) + Advice{Option::decimal} + " sets the mark";
    } else if (record.line == layout_.first_data_line && layout_.header_line == 0 && options_.header != false) {
      advice = "; if this line names the columns say " + Advice{Option::header, true} +
               ", or else pick those with numbers by " + Advice{Option::column};
    } else if (options_.columns.empty() && layout_.width > 1) {
      advice = "; correct it, or pick the columns to read with " + Advice{Option::column};
    }
    input_.fail(fmt::format("line {}, ", record.line) + describe_column(headers_, column) +
                fmt::format(": {} is not a number", quoted(cell)) + advice);
  }

  void report_doubts() const {
    decimal_.report_doubt(input_, layout_.delimiter);
    if (pairs_) pairs_->report_doubt(input_, below_one_word_);
    const auto report = [&](const Tally& tally, std::string_view one, std::string_view many, std::string_view fate) {
      if (tally.count == 1) input_.warn("line {}: {} was {}", tally.first_line, one, fate);
      if (tally.count > 1)
        input_.warn("{} {} were {}, the first on line {}", tally.count, many, fate, tally.first_line);
    };
    report(missing_, "a cell with no value", "cells with no value", "read as NaN");
    report(rounded_, "an integer past 2^53", "integers past 2^53", "rounded to fit f64");
    report(commented_, "a row that starts with #", "rows that start with #",
           "skipped as comment (quotes keep such a cell)");
    report(totals_, "a row labelled as a total", "rows labelled as totals", "read as data");
  }

  Input& input_;
  const TableOptions& options_;
  TableLayout layout_;
  Headers headers_;
  std::vector<std::int64_t> columns_;
  DecimalMark decimal_;
  std::optional<CommaPairs> pairs_;
  bool below_one_word_ = false;
  Tally missing_;
  Tally rounded_;
  Tally commented_;
  Tally totals_;
};

}  // namespace

Table read_table(Input& input, const TableOptions& options) {
  check_options(options);
  return TableReader(input, options).read();
}

}  // namespace gridstride::io
