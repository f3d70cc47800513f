// Reads a text table in one pass, after a look at its first lines. Only the values are held in memory.

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>
#include <limits>

#include "io/formats.hpp"
#include "io/memory.hpp"
#include "io/printable.hpp"
#include "io/table/columns.hpp"
#include "io/table/decimal.hpp"
#include "io/table/integers.hpp"
#include "io/table/layout.hpp"
#include "io/table/sample.hpp"

namespace gridstride::io {
namespace {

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

/// Course data sets often give their length first. A short list, or a countdown, may do so by chance.
bool starts_with_count(std::span<const double> values) {
  constexpr std::size_t fewest = 8;
  return values.size() > fewest && values[0] == static_cast<double>(values.size() - 1) && values[1] != values[0] - 1;
}

/// The columns with more words than numbers. One word among numbers is a mistake, which should be named.
std::vector<std::int64_t> find_text_columns(const Input& input, const std::string& sample, const TableLayout& layout,
                                            const TableOptions& options) {
  Input text = Input::of_bytes(input.name(), sample);
  RecordReader records(text, layout.delimiter, options.skip_lines);
  std::vector<std::int64_t> words_over_numbers(layout.width);
  while (records.line() < layout.last_sampled_line) {
    const Record* record = records.next();
    if (record == nullptr) break;
    if (record->is_comment || record->line < layout.first_data_line) continue;
    for (std::int64_t i = 0; i < std::min(layout.width, std::ssize(record->cells)); ++i) {
      const CellKind kind = classify(record->cells[i]);
      words_over_numbers[i] += kind == CellKind::word                                ? 1
                               : kind == CellKind::number || kind == CellKind::truth ? -1
                                                                                     : 0;
    }
  }
  std::vector<std::int64_t> columns;
  for (std::int64_t i = 0; i < layout.width; ++i) {
    if (words_over_numbers[i] > 0) columns.push_back(i);
  }
  if (std::ssize(columns) == layout.width) columns.clear();
  return columns;
}

class TableReader {
 public:
  TableReader(Input& input, const TableOptions& options)
      : input_(input), options_(options), decimal_(options.decimal), integers_(options) {
    skip_preamble(input, options.skip_lines);
    std::string sample = first_lines(input);
    layout_ = infer_layout(input, sample, options);
    if (options.skip_text_columns && options.columns.empty())
      text_columns_ = find_text_columns(input, sample, layout_, options);
    study(Input::of_bytes(input.name(), std::move(sample)));
  }

  Table read() {
    GrowingBuffer values(input_);
    const std::int64_t row_bytes = std::ssize(columns_) * size_of(DType::f64);
    read_rows(values);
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
    for (const std::int64_t column : text_columns_)
      table.text_columns[column] = headers_.empty() ? "" : headers_[0][column];
    report(integers_.finish(table), "an integer past 2^53", "integers past 2^53", "rounded to fit f64",
           options_.dtype ? Message() : "; " + Advice{Option::dtype, "i64"} + " reads such integers exactly");
    return table;
  }

 private:
  bool fits(const Record& record) const { return io::fits(std::ssize(record.cells), record.filled(), layout_.width); }

  void read_rows(GrowingBuffer& values) {
    RecordReader records(input_, layout_.delimiter, options_.skip_lines);
    std::vector<double> plain(layout_.width);
    while (const Record* record = records.next()) {
      if (record->is_comment) {
        if (record->is_tag && is_row_in_comment(*record)) commented_.add(record->line);
      } else if (record->line < layout_.first_data_line) {
        records.take_empty_rows();
      } else if (layout_.width > 1 && record->filled() == 0) {
        empty_.add(record->line);
      } else {
        if (!fits(*record)) fail_ragged(*record);
        // Spreadsheets pad a table with empty rows, but inside it one may be pandas' row of NaNs.
        const Tally empty = records.take_empty_rows();
        if (values.size() > 0 || (layout_.header_line > 0 && !headers_[0].back().empty()))
          empty_.add(empty.first_line, empty.count);
        if (is_total(record->cells[0])) totals_.add(record->line);
        add_row(*record, values);
        add_plain_rows(records, plain, values);
      }
    }
  }

  void add_row(const Record& record, GrowingBuffer& values) {
    std::int64_t position = values.size() / size_of(DType::f64);
    auto* value = static_cast<double*>(values.extend(std::ssize(columns_) * size_of(DType::f64)));
    for (const std::int64_t column : columns_) {
      *value = value_of(record, column, position);
      if (integers_.checks_values()) check_held(*value, position, record.line, column);
      ++value, ++position;
    }
  }

  /// Takes the lines that follow, for as long as they are nothing but plain numbers. `plain` is room for one.
  void add_plain_rows(RecordReader& records, std::span<double> plain, GrowingBuffer& values) {
    const std::span<const std::int64_t> columns = columns_;
    const std::optional<char> mark = decimal_.fixed_mark();
    const bool checks_values = integers_.checks_values();
    while (records.next_plain(plain, mark)) {
      auto* value = static_cast<double*>(values.extend(std::ssize(columns) * size_of(DType::f64)));
      for (const std::int64_t column : columns) *value++ = plain[column];
      if (!checks_values) continue;
      std::int64_t position = values.size() / size_of(DType::f64) - std::ssize(columns);
      for (const std::int64_t column : columns) check_held(plain[column], position++, records.line(), column);
    }
  }

  /// Takes the names and the decimal mark from the first lines.
  void study(Input sample) {
    RecordReader records(sample, layout_.delimiter, options_.skip_lines);
    std::vector<std::string> comment;
    std::vector<std::string> short_header;
    const Record* record = records.next();
    for (; record->line < layout_.first_data_line; record = records.next()) {
      below_one_word_ = !record->is_comment && record->cells.size() == 1;
      if (layout_.header_is_short && record->line == layout_.header_line) {
        short_header.emplace_back();
        short_header.insert(short_header.end(), record->cells.begin(), record->cells.begin() + layout_.width - 1);
      }
      if (!fits(*record)) continue;
      std::vector<std::string> names(record->cells.begin(), record->cells.begin() + layout_.width);
      if (record->is_comment) {
        comment = std::move(names);
      } else if (layout_.header_line > 0 && !layout_.header_is_short) {
        // Units and group names may be what the user knows a column by, but the header comes first.
        headers_.push_back(std::move(names));
        if (record->line == layout_.header_line) std::swap(headers_.front(), headers_.back());
      }
    }
    // numpy.savetxt writes the header as a comment.
    if (headers_.empty() && !comment.empty() && options_.header != false) headers_.push_back(std::move(comment));
    // A single word above two columns may as well head one column with decimal commas.
    const bool told = options_.delimiter || options_.decimal || !headers_.empty() || !options_.columns.empty();
    if (!short_header.empty()) headers_.push_back(std::move(short_header));
    columns_ = pick_columns(input_, options_.columns, headers_, layout_.width);
    std::erase_if(columns_, [&](std::int64_t column) { return std::ranges::binary_search(text_columns_, column); });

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

  double value_of(const Record& record, std::int64_t column, std::int64_t position) {
    const std::string_view cell = record.cells[column];
    if (const auto value = decimal_.parse(cell, record.line)) {
      if (std::abs(*value) >= exact_integer_limit)
        integers_.note_long(cell, decimal_.mark(), *value, position, record.line);
      return *value;
    }
    if (const std::optional<bool> truth = parse_truth(cell)) return *truth ? 1 : 0;
    if (!is_missing(cell)) fail_not_a_number(record, column);
    missing_.add(record.line);
    return std::numeric_limits<double>::quiet_NaN();
  }

  void check_held(double value, std::int64_t position, std::int64_t line, std::int64_t column) {
    if (integers_.holds(value, position) || options_.cast != TableOptions::Cast::exact) return;
    input_.fail(
        fmt::format("line {}, ", line) + describe_column(headers_, column) +
        fmt::format(": whole numbers that fit {} are needed, and {} is not one", to_string(*options_.dtype), value));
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

  void report(const Tally& tally, std::string_view one, std::string_view many, std::string_view fate,
              const Message& advice = {}) const {
    if (tally.count == 1) input_.warn(fmt::format("line {}: {} was {}", tally.first_line, one, fate) + advice);
    if (tally.count > 1) {
      input_.warn(fmt::format("{} {} were {}, the first on line {}", tally.count, many, fate, tally.first_line) +
                  advice);
    }
  }

  void report_doubts() const {
    decimal_.report_doubt(input_, layout_.delimiter);
    if (pairs_) pairs_->report_doubt(input_, below_one_word_);
    if (layout_.doubtful_line > 0 && (headers_.empty() || layout_.header_line > 0)) {
      input_.warn(fmt::format("line {} was read as data, though it may name the columns; ", layout_.doubtful_line) +
                  Advice{Option::header, true} + " or " + Advice{Option::header, false} + " settles it");
    }
    const bool stays_nan =
        !options_.dtype || options_.cast != TableOptions::Cast::always || is_inexact(*options_.dtype);
    report(missing_, "a cell with no value", "cells with no value",
           stays_nan ? "read as NaN" : "read as NaN, and then cast");
    report(empty_, "a row with no values", "rows with no values", "skipped");
    report(commented_, "a row that starts with #", "rows that start with #",
           "skipped as comment (quotes keep such a cell)");
    report(totals_, "a row labelled as a total", "rows labelled as totals", "read as data");
  }

  Input& input_;
  const TableOptions& options_;
  TableLayout layout_;
  Headers headers_;
  std::vector<std::int64_t> columns_;
  std::vector<std::int64_t> text_columns_;
  DecimalMark decimal_;
  IntegerKeeper integers_;
  std::optional<CommaPairs> pairs_;
  bool below_one_word_ = false;
  Tally missing_;
  Tally empty_;
  Tally commented_;
  Tally totals_;
};

}  // namespace

Table read_table(Input& input, const TableOptions& options) {
  check_options(options);
  return TableReader(input, options).read();
}

}  // namespace gridstride::io
