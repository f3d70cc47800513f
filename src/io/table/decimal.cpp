#include "io/table/decimal.hpp"

#include <algorithm>

#include "io/printable.hpp"

namespace gridstride::io {
namespace {

bool has_mark(std::string_view cell) {
  return std::any_of(cell.begin(), cell.end(), [](char c) { return c == '.' || c == ','; });
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

void DecimalMark::observe(std::string_view cell, std::int64_t line) {
  if (certain_ || !has_mark(cell)) return;
  const bool with_point = parse_number(cell, '.', true).has_value();
  const bool with_comma = parse_number(cell, ',', true).has_value();
  if (with_point != with_comma) {
    const char shown = with_point ? '.' : ',';
    if (relied_on_ && shown != mark_) return;  // The cell is then refused, with the option that settles it.
    mark_ = shown;
    certain_ = true;
  } else if (with_point && doubtful_cell_.empty()) {
    mark_ = cell[cell.find_first_of(".,")];
    doubtful_cell_ = cell;
    doubtful_line_ = line;
  }
}

void DecimalMark::observe_in_order(std::string_view cell, std::int64_t line) {
  if (!has_mark(cell)) return;
  observe(cell, line);
  relied_on_ = true;
}

void DecimalMark::report_doubt(const Input& input, char delimiter) const {
  // Semicolons part the columns where commas are decimal marks, and points are the rule everywhere else.
  const char usual = delimiter == ';' ? ',' : '.';
  if (certain_ || doubtful_cell_.empty() || (mark_ == '.' && usual == '.')) return;
  const Message either = Advice{Option::decimal, ","} + " or " + Advice{Option::decimal, "."};
  if (mark_ != usual) {
    input.fail(fmt::format("line {}: the mark in {} may be decimal or part thousands; say ", doubtful_line_,
                           quoted(doubtful_cell_)) +
               either);
  }
  input.warn(fmt::format("line {}: the mark in {} was read as decimal, but may part thousands; ", doubtful_line_,
                         quoted(doubtful_cell_)) +
             either + " settles it");
}

void CommaPairs::observe(const Record& record) {
  const auto& cells = record.cells;
  const std::string_view whole = cells[0].substr(cells[0].starts_with('-') ? 1 : 0);
  // Adjacent views rule out quotes, and a space after the comma.
  const bool pair = cells.size() == 2 && is_digits(cells[1]) && cells[0].end() + 1 == cells[1].begin();
  possible_ = possible_ && is_digits(whole) && pair;
  if (!possible_ || unlike_columns_) return;
  unlike_columns_ = cells[0] == "-0" || (cells[1].size() > 1 && cells[1][0] == '0');
  if (line_ == 0 || unlike_columns_) {
    example_ = fmt::format("{},{}", cells[0], cells[1]);
    line_ = record.line;
  }
}

void CommaPairs::report_doubt(const Input& input, bool below_one_word) const {
  if (!possible_ || line_ == 0) return;
  if (unlike_columns_ || below_one_word) {
    input.fail(fmt::format("line {}: {} may be one number or two; say ", line_, quoted(example_)) +
               Advice{Option::decimal, ","} + " for one, or " + Advice{Option::delimiter, ","} + " for two");
  }
  input.warn(fmt::format("rows such as {} were read as two numbers; ", quoted(example_)) +
             Advice{Option::decimal, ","} + " reads one, and " + Advice{Option::delimiter, ","} + " confirms two");
}

}  // namespace gridstride::io
