#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What one cell of a table says.
namespace gridstride::io {

/// From here on, f64 cannot hold every integer.
inline constexpr double exact_integer_limit = 0x1p53;

/// Reads a number with this decimal mark. With `grouped`, the other mark may part thousands, as in 1,234.5.
std::optional<double> parse_number(std::string_view cell, char decimal, bool grouped);

/// The same number as digits alone, after any minus, if it is an integer, as "12.0" and "1.2e1" are.
std::optional<std::string> integer_digits(std::string_view cell, char decimal);

/// True or False, as Python, R and JSON write them.
std::optional<bool> parse_truth(std::string_view cell);

/// Empty, or a word for "no value" such as NA.
bool is_missing(std::string_view cell);

/// #N/A, #DIV/0! and the like, which are cells and not comments.
bool starts_with_spreadsheet_error(std::string_view text);

/// The label of a row that sums up the others.
bool is_total(std::string_view cell);

/// A word that may be a value gone wrong, and is a poor name for a column: "12 kg", "$5", "about 1.5", "#REF!".
bool resembles_value(std::string_view word);

enum class CellKind : std::uint8_t { empty, missing, number, truth, word };

/// A cell is a number if it is one with either decimal mark.
CellKind classify(std::string_view cell);

bool equal_ignoring_case(std::string_view a, std::string_view b);

}  // namespace gridstride::io
