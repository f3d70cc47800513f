#include "common/list.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "common/command.hpp"
#include "gridstride/error.hpp"

namespace gridstride::cli {
namespace {

[[noreturn]] void refuse(const std::string& message) { throw Error(ErrorKind::argument, message); }

/// Nothing unless T holds every word.
template <class T>
std::optional<Array> as_integers(const std::vector<std::string_view>& words) {
  std::vector<T> values;
  for (const std::string_view word : words) {
    const auto read = std::from_chars(word.begin(), word.end(), values.emplace_back());
    if (read != std::from_chars_result{word.end(), {}}) return std::nullopt;
  }
  return Array::of(values);
}

Array typed(const std::vector<double>& values, const std::vector<std::string_view>& words,
            const TableOptions& options) {
  const auto rounded = std::ranges::mismatch(words, values, [](std::string_view word, double value) {
                         const bool is_integer = word.find_first_not_of("-0123456789") == std::string_view::npos;
                         return !is_integer || std::abs(value) < 0x1p53 || word == fmt::format("{:.0f}", value);
                       }).in1;
  const DType wanted = options.dtype.value_or(DType::f64);
  if (is_integer(wanted) && (rounded != words.end() || options.cast == TableOptions::Cast::exact)) {
    if (auto exact = wanted == DType::u64 ? as_integers<std::uint64_t>(words) : as_integers<std::int64_t>(words))
      return *exact;
  }
  if (rounded != words.end()) warn(fmt::format("the integer {} is past 2^53, and was rounded to fit f64", *rounded));
  return Array::of(values);
}

}  // namespace

bool is_list(const std::string& word) {
  const bool has_form = word.starts_with('[') || word.find(',') != std::string::npos;
  return has_form && word.find_first_not_of("0123456789+-.,[] eEinfa") == std::string::npos &&
         word.find_first_of("0123456789") != std::string::npos && access(word.c_str(), F_OK) != 0;
}

Array parse_list(const std::string& text, const TableOptions& options) {
  const std::string bracketed = text.starts_with('[') ? text : "[" + text + "]";
  const auto depth = bracketed.find_first_not_of("[ ");
  const std::size_t axes = std::ranges::count(bracketed.substr(0, depth), '[');
  if (std::cmp_greater(axes, max_dimensions)) refuse(fmt::format("an array has at most {} axes", max_dimensions));
  std::vector<double> values;
  std::vector<std::string_view> words;
  Shape shape(axes);
  std::vector<std::int64_t> open;  // the items so far in each list that has not closed
  bool wants_item = true;
  for (const char *at = bracketed.c_str(), *const end = at + bracketed.size(); at < end;) {
    bool fits = true;
    if (*at == ' ') {
      ++at;
    } else if (*at == '[') {
      fits = wants_item && open.size() < axes;
      open.push_back(0);
      ++at;
    } else if (wants_item) {
      at += *at == '+' ? 1 : 0;
      const auto [stop, error] = std::from_chars(at, end, values.emplace_back());
      words.emplace_back(at, stop);
      fits = error == std::errc() && open.size() == axes;
      if (fits) ++open.back();
      at = stop;
      wants_item = false;
    } else if (*at == ']' && !open.empty()) {
      std::int64_t& extent = shape[open.size() - 1];
      if (extent != 0 && extent != open.back())
        refuse(fmt::format("one row has {} items and another {}", extent, open.back()));
      extent = open.back();
      open.pop_back();
      if (!open.empty()) ++open.back();
      ++at;
    } else {
      fits = *at++ == ',' && !open.empty();
      wants_item = true;
    }
    if (!fits || (at == end && !open.empty())) refuse("write a list as 1,2,3 or as [[1,2],[3,4]]");
  }
  return typed(values, words, options).reshape(shape);
}

}  // namespace gridstride::cli
