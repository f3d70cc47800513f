#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "common/arrays.hpp"
#include "common/terminal.hpp"

namespace gridstride::cli {
namespace {

constexpr std::int64_t gap = -1;

/// 0 to count - 1, with a gap in the middle if there are more than `most`.
std::vector<std::int64_t> ends_of(std::int64_t count, std::int64_t most) {
  std::vector<std::int64_t> kept(std::min(count, most));
  for (std::int64_t i = 0; i < std::ssize(kept); ++i) {
    kept[i] = count <= most || i < most / 2 ? i : i == most / 2 ? gap : count - most + i;
  }
  return kept;
}

/// Six digits of a long float are enough for a look.
std::string brief(const Array& array, std::int64_t flat) {
  const std::string exact = format_element(array, flat);
  if (is_complex(array.dtype())) {
    char* rest = nullptr;
    const double real = std::strtod(exact.c_str(), &rest);
    return fmt::format("{:.6g}{:+.6g}j", real, std::strtod(rest, nullptr));
  }
  return is_float(array.dtype()) && exact.size() > 9 ? fmt::format("{:.6g}", std::strtod(exact.c_str(), nullptr))
                                                     : exact;
}

/// The array as lines of `width` elements. One axis is wrapped, and more are stacked.
class Grid {
 public:
  Grid(const Array& array, std::int64_t most_rows, std::int64_t most_columns)
      : array_(array),
        width_(array.ndim() == 1 ? std::min(most_columns, array.size()) : array.shape(-1)),
        rows_(ends_of((array.size() + width_ - 1) / width_, most_rows)),
        columns_(ends_of(width_, most_columns)),
        label_width_(std::ssize(label(rows_.back()))) {
    for (const std::int64_t row : rows_) {
      for (const std::int64_t column : columns_) cell_width_ = std::max(cell_width_, std::ssize(cell(row, column)));
    }
  }

  std::int64_t characters() const { return label_width_ + std::ssize(columns_) * (cell_width_ + 2); }
  bool is_cut() const { return std::ranges::count(rows_, gap) + std::ranges::count(columns_, gap) > 0; }

  void print() const {
    for (const std::int64_t row : rows_) {
      std::string line = fmt::format("{:>{}}", label(row), label_width_);
      for (const std::int64_t column : columns_) line += fmt::format("  {:>{}}", cell(row, column), cell_width_);
      fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
    }
  }

 private:
  std::string label(std::int64_t row) const {
    if (row == gap) return "...";
    if (array_.ndim() == 1) return fmt::format("[{}]", row * width_);
    std::string index;
    for (int axis = array_.ndim() - 2; axis >= 0; row /= array_.shape(axis--)) {
      index = fmt::format("{}{}{}", row % array_.shape(axis), index.empty() ? "" : ",", index);
    }
    return "[" + index + "]";
  }

  std::string cell(std::int64_t row, std::int64_t column) const {
    if (row == gap || row * width_ + column >= array_.size()) return "";
    return column == gap ? "..." : brief(array_, row * width_ + column);
  }

  const Array& array_;
  std::int64_t width_;
  std::vector<std::int64_t> rows_;
  std::vector<std::int64_t> columns_;
  std::int64_t label_width_;
  std::int64_t cell_width_ = 1;
};

}  // namespace

bool print_excerpt(const Array& array, const Screen& screen) {
  if (array.size() == 0) return false;
  if (array.ndim() == 0) {
    fmt::print("{}\n", format_element(array, 0));
    return false;
  }
  const std::int64_t rows = std::clamp(screen.height - 4, 5, 21);
  // A wrapped axis is easiest to count along in tens or fives.
  std::int64_t columns = array.ndim() == 1 ? 10 : 33;
  while (columns > 3 && Grid(array, rows, columns).characters() > screen.width) {
    columns = array.ndim() == 1 && columns == 10 ? 5 : columns - 1;
  }
  const Grid grid(array, rows, columns);
  grid.print();
  return grid.is_cut();
}

void print_array(const Array& array) {
  if (const auto screen = terminal()) {
    fmt::print("{}\n", describe(array));
    if (print_excerpt(array, *screen)) fmt::print("for all {} values, add -o FILE or a pipe\n", array.size());
  } else {
    std::fflush(stdout);
    save("-", array, {.format = "tsv"});
  }
}

}  // namespace gridstride::cli
