// The delimiter is the one that turns the most text into numbers, in rows of one width. The data starts at the
// first row that has numbers where the others have them, and the header is the fullest row of words above it.

#include "io/table/layout.hpp"

#include <algorithm>
#include <map>

#include "io/printable.hpp"
#include "io/table/cell.hpp"
#include "io/table/records.hpp"

namespace gridstride::io {
namespace {

struct Row {
  std::int64_t line = 0;
  std::vector<CellKind> cells;
  std::int64_t filled = 0;
  bool resembles_values = false;

  std::int64_t count(CellKind kind) const { return std::count(cells.begin(), cells.end(), kind); }
  bool has_number() const { return count(CellKind::number) > 0; }
  bool fits(std::int64_t width) const { return io::fits(std::ssize(cells), filled, width); }
};

/// The sample as one delimiter cuts it.
struct Reading {
  char delimiter = ' ';
  std::vector<Row> rows;
  std::int64_t cells = 0;  ///< in the rows that hold most of the numbers
  std::int64_t score = 0;  ///< the bytes of those numbers
  std::string fault;

  /// Spaces also find the numbers inside "room 101,5", but they leave more words than the comma does.
  bool beats(const Reading& other) const {
    const auto [count, words] = rows_and_words();
    const auto [other_count, other_words] = other.rows_and_words();
    return score > other.score && (count > other_count || words < other_words || words == 0);
  }

  /// The rows of the usual width, and the words beside their numbers.
  std::pair<std::int64_t, std::int64_t> rows_and_words() const {
    std::pair<std::int64_t, std::int64_t> counts;
    for (const Row& row : rows) {
      if (std::ssize(row.cells) != cells) continue;
      ++counts.first;
      if (row.has_number()) counts.second += row.count(CellKind::word);
    }
    return counts;
  }
};

Reading read_with(char delimiter, const Input& input, const std::string& sample, const TableOptions& options) {
  Reading reading{.delimiter = delimiter};
  std::map<std::int64_t, std::int64_t> score_by_cells;
  Input text = Input::of_bytes(input.name(), sample);
  RecordReader records(text, delimiter, options.skip_lines);
  try {
    while (const Record* record = records.next()) {
      if (record->is_comment) continue;
      Row& row = reading.rows.emplace_back(Row{.line = record->line, .filled = record->filled()});
      for (const std::string_view cell : record->cells) {
        row.cells.push_back(classify(cell));
        if (row.cells.back() == CellKind::number) score_by_cells[std::ssize(record->cells)] += std::ssize(cell) + 1;
        if (row.cells.back() == CellKind::word && resembles_value(cell)) row.resembles_values = true;
      }
    }
  } catch (const Error& error) {
    reading.fault = error.what();  // The sample may end inside a quote, or this may be the wrong delimiter.
  }
  for (const auto& [cells, score] : score_by_cells) {
    if (score > reading.score) reading.cells = cells, reading.score = score;
  }
  return reading;
}

Reading best_reading(const Input& input, const std::string& sample, const TableOptions& options) {
  if (options.delimiter) return read_with(*options.delimiter, input, sample, options);
  Reading best;
  best.score = -1;
  // The earlier wins a tie.
  for (const char delimiter : std::string_view(options.decimal == ',' ? "\t;| ," : "\t;|, ")) {
    if (delimiter != ' ' && sample.find(delimiter) == std::string::npos) continue;
    Reading reading = read_with(delimiter, input, sample, options);
    // Uneven rows of two integers would pass for one column with decimal commas, and are better refused.
    if (reading.cells == 1 && best.cells > 1 && best.delimiter == ',' && !options.decimal) continue;
    if ((delimiter == ' ' || reading.cells > 1) && reading.beats(best)) best = std::move(reading);
  }
  if (best.cells != 1) return best;
  // Above a single column, spaces are part of its name.
  Reading unsplit = read_with('\t', input, sample, options);
  return unsplit.cells == 1 && unsplit.score >= best.score ? unsplit : best;
}

[[noreturn]] void fail_without_numbers(const Input& input, const std::string& sample, const Reading& reading,
                                       const TableOptions& options) {
  if (!reading.fault.empty()) throw Error(ErrorKind::file, reading.fault);
  if (reading.rows.empty()) input.fail("it holds nothing but blank lines and # comments");
  const std::int64_t example = reading.rows[std::min<std::size_t>(reading.rows.size() - 1, 1)].line;
  Input text = Input::of_bytes(input.name(), sample);
  for (std::int64_t line = options.skip_lines + 1; line < example; ++line) next_line(text);
  input.fail("found no numbers up to line {}{}; line {} reads {}", reading.rows.back().line,
             sample.find('#') != std::string::npos ? ", outside # comments" : "", example,
             quoted(next_line(text).value_or("")));
}

class RowJudge {
 public:
  RowJudge(const std::vector<Row>& rows, std::int64_t cells) : numbers_over_words_(cells) {
    for (const Row& row : rows) {
      if (std::ssize(row.cells) != cells) continue;
      width_ = std::max(width_, row.filled);  // Columns past this are the trace of a closing separator.
      if (!row.has_number()) continue;
      for (std::int64_t i = 0; i < cells; ++i) {
        numbers_over_words_[i] += row.cells[i] == CellKind::number ? 1 : row.cells[i] == CellKind::word ? -1 : 0;
      }
    }
  }

  std::int64_t width() const { return width_; }

  /// Whether the row has a word in a column of numbers.
  bool has_stray_word(const Row& row) const {
    for (std::int64_t i = 0; i < width_; ++i) {
      if (row.cells[i] == CellKind::word && numbers_over_words_[i] >= 0) return true;
    }
    return false;
  }

  /// A row of only numbers is data at any width, so that a short one is refused and not taken for a title.
  bool is_surely_data(const Row& row) const {
    return row.has_number() && (row.fits(width_) ? !has_stray_word(row) : row.count(CellKind::word) == 0);
  }
  bool may_be_data(const Row& row) const { return row.fits(width_) && (row.has_number() || !has_stray_word(row)); }
  bool may_be_header(const Row& row) const { return row.fits(width_) && !may_be_data(row); }

 private:
  std::vector<std::int64_t> numbers_over_words_;
  std::int64_t width_ = 0;
};

using Rows = std::span<const Row>;

/// The first of the fullest, since a row of units comes after the names.
const Row* find_header(Rows above_data, const RowJudge& judge) {
  const Row* header = nullptr;
  for (const Row& row : above_data) {
    if (!judge.may_be_header(row)) continue;
    if (header == nullptr || row.count(CellKind::word) > header->count(CellKind::word)) header = &row;
  }
  return header;
}

void warn_of_skipped_data(const Input& input, Rows skipped, const Row* header, std::int64_t first_data_line) {
  for (const Row& row : skipped) {
    if (&row == header && (row.resembles_values || row.has_number())) {
      input.warn(fmt::format("line {} was read as the header, though it looks like data; ", row.line) +
                 Advice{Option::header} + " and " + Advice{Option::skip_lines} + " settle it");
      return;
    }
    if (&row != header && (row.has_number() || row.resembles_values || (header != nullptr && &row > header))) {
      input.warn(fmt::format("line {} was read as part of the heading, and the data as starting on line {}; ", row.line,
                             first_data_line) +
                 Advice{Option::skip_lines} + " settles it");
      return;
    }
  }
}

}  // namespace

TableLayout infer_layout(const Input& input, const std::string& sample, const TableOptions& options) {
  const Reading reading = best_reading(input, sample, options);
  if (reading.score == 0) fail_without_numbers(input, sample, reading, options);
  const Rows rows = reading.rows;
  const RowJudge judge(reading.rows, reading.cells);
  TableLayout layout{.delimiter = reading.delimiter,
                     .width = judge.width(),
                     .first_data_line = rows.front().line,
                     .last_sampled_line = rows.back().line};
  if (options.header == false) return layout;

  const auto first_where = [&](const Row* from, const Row* to, auto test) {
    return std::find_if(from, to, [&](const Row& row) { return (judge.*test)(row); });
  };
  const Row* const end = rows.data() + rows.size();
  const Row* data = first_where(rows.data(), end, &RowJudge::is_surely_data);
  const Row* header = find_header({rows.data(), data}, judge);
  if (header == nullptr && options.header == true) {
    header = std::find_if(rows.data(), end, [&](const Row& row) { return row.fits(layout.width); });
    data = header + 1;
  }
  data = first_where(header != nullptr ? header + 1 : rows.data(), data, &RowJudge::may_be_data);
  if (data == end) {
    if (!reading.fault.empty()) throw Error(ErrorKind::file, reading.fault);
    refuse_header_alone(input, rows.back().line);
  }

  layout.first_data_line = data->line;
  if (header != nullptr) layout.header_line = header->line;
  const bool settled = header != nullptr && options.header == true && header == rows.data() && data == header + 1;
  if (!settled) warn_of_skipped_data(input, {rows.data(), data}, header, data->line);
  return layout;
}

void refuse_header_alone(const Input& input, std::int64_t header_line) {
  input.fail("it holds no rows of numbers below its header, which is line {}", header_line);
}

}  // namespace gridstride::io
