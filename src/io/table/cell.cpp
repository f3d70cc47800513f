#include "io/table/cell.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

namespace gridstride::io {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::optional<double> parse_plain(std::string_view text, char decimal) {
  double value = 0;
  const fast_float::parse_options options(fast_float::chars_format::general, decimal);
  const auto [end, error] = fast_float::from_chars_advanced(text.begin(), text.end(), value, options);
  if (error == std::errc::invalid_argument || end != text.end()) return std::nullopt;
  return value;
}

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::find_if_not(text.begin(), text.end(), is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

/// Spells plainly a plus, a typographic minus, groups of thousands and Fortran's D exponent.
std::optional<std::string> undressed(std::string_view text, char decimal, bool grouped) {
  std::string plain;
  if (consume(text, "-") || consume(text, "\u2212")) {
    plain = "-";
  } else if (consume(text, "+") && text.starts_with('-')) {
    return std::nullopt;
  }
  const std::string_view leading = take_digits(text);
  plain += leading;
  if (!leading.empty() && leading.size() <= 3 && leading[0] != '0') {
    // No plain space: that parts columns.
    const std::string_view other_mark = decimal == '.' ? "," : ".";
    while ((grouped && consume(text, other_mark)) || consume(text, "'") || consume(text, "\u2019") ||
           consume(text, "\u00a0") || consume(text, "\u202f")) {
      const std::string_view group = take_digits(text);
      if (group.size() != 3) return std::nullopt;
      plain += group;
    }
  }
  plain += text;
  const std::size_t exponent = std::min(plain.find("D+"), plain.find("D-"));
  if (exponent != std::string::npos) plain[exponent] = 'e';
  return plain;
}

}  // namespace

std::optional<double> parse_number(std::string_view cell, char decimal, bool grouped) {
  if (const auto value = parse_plain(cell, decimal)) return value;
  const std::optional<std::string> plain = undressed(cell, decimal, grouped);
  return plain ? parse_plain(*plain, decimal) : std::nullopt;
}

std::optional<std::string> integer_digits(std::string_view cell, char decimal) {
  constexpr int most_digits = 310;
  const std::optional<std::string> plain = undressed(cell, decimal, true);
  if (!plain) return std::nullopt;
  std::string_view rest = *plain;
  const bool negative = consume(rest, "-");
  std::string digits(take_digits(rest));
  const std::string_view fraction = consume(rest, {&decimal, 1}) ? take_digits(rest) : "";
  int exponent = 0;
  if (consume(rest, "e") || consume(rest, "E")) {
    consume(rest, "+");
    if (std::from_chars(rest.begin(), rest.end(), exponent).ec != std::errc()) return std::nullopt;
  } else if (!rest.empty()) {
    return std::nullopt;
  }
  const std::int64_t length = std::ssize(digits) + exponent;
  digits += fraction;
  if (length < 1 || length > most_digits || digits.find_first_not_of('0', length) != std::string::npos)
    return std::nullopt;
  digits.resize(length, '0');
  return (negative ? "-" : "") + digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

std::optional<bool> parse_truth(std::string_view cell) {
  if (cell == "True" || cell == "TRUE" || cell == "true") return true;
  if (cell == "False" || cell == "FALSE" || cell == "false") return false;
  return std::nullopt;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [&](char x, char y) { return lower(x) == lower(y); });
}

bool is_missing(std::string_view cell) {
  // "Na" is sodium, so case counts.
  constexpr std::array<std::string_view, 9> words{"", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None"};
  return std::find(words.begin(), words.end(), cell) != words.end();
}

bool starts_with_spreadsheet_error(std::string_view text) {
  constexpr std::array errors{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};
  return std::any_of(errors.begin(), errors.end(), [&](const char* error) { return text.starts_with(error); });
}

bool is_total(std::string_view cell) {
  constexpr std::array<std::string_view, 8> labels{"total", "totals", "grand total", "sum",
                                                   "summe", "gesamt", "mean",        "average"};
  if (cell.ends_with(':')) cell.remove_suffix(1);
  return std::any_of(labels.begin(), labels.end(),
                     [&](std::string_view label) { return equal_ignoring_case(cell, label); });
}

bool resembles_value(std::string_view word) {
  if (starts_with_spreadsheet_error(word) || (word >= "\uff10" && word < "\uff1a")) return true;  // Wide digits.
  const std::string_view last = word.substr(word.rfind(' ') + 1);
  if (last.find('.') != std::string_view::npos && parse_plain(last, '.')) return true;
  for (const std::string_view sign : {"-", "+", "<", ">", "~", "(", "$", "€", "£"}) consume(word, sign);
  return !word.empty() && is_digit(word[0]);
}

CellKind classify(std::string_view cell) {
  if (cell.empty()) return CellKind::empty;
  if (parse_number(cell, '.', true) || parse_number(cell, ',', true)) return CellKind::number;
  if (parse_truth(cell).has_value()) return CellKind::truth;
  return is_missing(cell) ? CellKind::missing : CellKind::word;
}

}  // namespace gridstride::io
