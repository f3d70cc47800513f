// The delimiter is the one that turns the most text into numbers, in rows of one width. The data starts at the
// first row that has numbers where the others have them, and the header is the fullest row of words above it.

#include "io/table/layout.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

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
  bool resembles_names = false;
  std::string label;  ///< the first cell, if it could name the row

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

/// Whether a row's numbers are such as head columns: years, or three or more integers that rise in even steps.
bool numbers_resemble_names(const Record& record, const Row& row) {
  if (row.cells.size() < 2) return false;
  std::vector<std::int64_t> numbers;
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    if (row.cells[i] != CellKind::number) continue;
    const std::string_view cell = record.cells[i];
    int number = 0;
    if (std::from_chars(cell.begin(), cell.end(), number) != std::from_chars_result{cell.end(), {}}) return false;
    numbers.push_back(number);
  }
  if (numbers.empty()) return false;
  const auto is_year = [](std::int64_t number) { return number >= 1900 && number <= 2100; };
  if (std::all_of(numbers.begin(), numbers.end(), is_year)) return true;
  const auto is_uneven = [&](std::int64_t a, std::int64_t b) { return b <= a || b - a != numbers[1] - numbers[0]; };
  return numbers.size() >= 3 && std::adjacent_find(numbers.begin(), numbers.end(), is_uneven) == numbers.end();
}

/// True and False are numbers in a column that ends with one of them. Elsewhere they are names, as in "true,predicted".
void settle_truths(Reading& reading) {
  std::vector<CellKind> last(reading.cells, CellKind::empty);
  for (const Row& row : reading.rows) {
    for (std::int64_t i = 0; i < reading.cells && std::ssize(row.cells) == reading.cells; ++i) {
      if (row.cells[i] != CellKind::empty && row.cells[i] != CellKind::missing) last[i] = row.cells[i];
    }
  }
  for (Row& row : reading.rows) {
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      if (row.cells[i] != CellKind::truth) continue;
      row.cells[i] = i < last.size() && last[i] == CellKind::truth ? CellKind::number : CellKind::word;
    }
  }
}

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
        // In "1, 5" the comma is far likelier a delimiter than the decimal mark of "1,".
        const std::int64_t bytes = std::ssize(cell) + (cell.ends_with(',') ? 0 : 1);
        if (row.cells.back() == CellKind::number) score_by_cells[std::ssize(record->cells)] += bytes;
        if (row.cells.back() == CellKind::truth) score_by_cells[std::ssize(record->cells)] += 2;  // As for 0 or 1.
        if (row.cells.back() == CellKind::word && resembles_value(cell)) row.resembles_values = true;
      }
      row.resembles_names = numbers_resemble_names(*record, row);
      const std::string_view first = record->cells[0];
      if (row.cells[0] == CellKind::word || first.find_first_not_of("0123456789") == std::string_view::npos)
        row.label = first;
    }
  } catch (const Error& error) {
    reading.fault = error.what();  // The sample may end inside a quote, or this may be the wrong delimiter.
  }
  for (const auto& [cells, score] : score_by_cells) {
    if (score > reading.score) reading.cells = cells, reading.score = score;
  }
  settle_truths(reading);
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

/// R heads the columns but the first, which gives each row a name of its own.
bool is_short_header(const Row& row, Rows data, std::int64_t width) {
  if (row.cells.size() + 1 != data[0].cells.size() || row.filled != width - 1 || row.count(CellKind::word) != width - 1)
    return false;
  std::set<std::string_view> labels{""};
  return std::all_of(data.begin(), data.end(), [&](const Row& each) { return labels.insert(each.label).second; });
}

/// Whether the first of these rows, unlike the next, has numbers that resemble names.
bool starts_with_numeric_names(Rows rows) {
  return rows.size() > 1 && rows[0].resembles_names && !rows[1].resembles_names;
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
  // A spreadsheet pads a title to the table's width, so the real header may still follow one.
  if (header == nullptr || header->filled < layout.width) {
    const Row* const first = first_where(header != nullptr ? header + 1 : rows.data(), data, &RowJudge::may_be_data);
    const Row* const numeric = std::find_if(first, end, [](const Row& row) { return row.has_number(); });
    const bool is_readable = numeric != end && first->fits(layout.width) && numeric->fits(layout.width);
    const bool has_stray_word = is_readable && judge.has_stray_word(*numeric);
    const bool has_numeric_names = is_readable && starts_with_numeric_names({numeric, end});
    // One word above two columns is as likely a title.
    layout.header_is_short = is_readable && first != rows.data() && !has_numeric_names &&
                             (layout.width > 2 || !options.header) &&
                             is_short_header(first[-1], {first, end}, layout.width);
    if (layout.header_is_short) {
      header = first - 1;
    } else if (has_numeric_names && (has_stray_word || options.header == true) &&
               (numeric == first || first->filled == 1)) {
      header = numeric;  // As in "day,2019,2020" above rows of numbers.
      data = std::max(data, numeric + 1);
    } else if (header == nullptr && options.header == true) {
      header = std::find_if(rows.data(), end, [&](const Row& row) { return row.fits(layout.width); });
      data = header + 1;
    } else if (has_numeric_names || (has_stray_word && header == nullptr)) {
      layout.doubtful_line = numeric->line;
    }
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
