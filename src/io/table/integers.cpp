#include "io/table/integers.hpp"

#include <charconv>
#include <cmath>

#include "io/table/cell.hpp"

namespace gridstride::io {
namespace {

template <class T>
std::optional<std::uint64_t> bits_as(const std::string& digits) {
  T value = 0;
  const bool fits = std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc();
  return fits ? std::optional(static_cast<std::uint64_t>(value)) : std::nullopt;
}

}  // namespace

IntegerKeeper::IntegerKeeper(const TableOptions& options)
    : options_(options),
      wanted_(options.dtype.value_or(DType::f64)),
      checks_values_(options.cast != TableOptions::Cast::always && (is_integer(wanted_) || wanted_ == DType::boolean)) {
}

void IntegerKeeper::note_long(std::string_view cell, char decimal, double value, std::int64_t position,
                              std::int64_t line) {
  // A number with an exponent is meant as a float, unless the caller asks for integers.
  const bool wants_integers = is_integer(wanted_) && options_.cast != TableOptions::Cast::if_needed;
  if (!wants_integers && cell.find_first_of("eED") != std::string_view::npos) return;
  const std::optional<std::string> digits = integer_digits(cell, decimal);
  if (!digits || *digits == fmt::format("{:.0f}", value)) return;
  rounded_.add(line);
  const std::optional<std::uint64_t> bits = wanted_ == DType::i64   ? bits_as<std::int64_t>(*digits)
                                            : wanted_ == DType::u64 ? bits_as<std::uint64_t>(*digits)
                                                                    : std::nullopt;
  if (bits) return kept_.push_back({position, *bits});
  lost_.add(line);
}

bool IntegerKeeper::holds(double value, std::int64_t position) {
  const int bits = wanted_ == DType::boolean ? 1 : 8 * static_cast<int>(size_of(wanted_));
  const double end = std::ldexp(1, is_signed_integer(wanted_) ? bits - 1 : bits);
  const bool is_kept = !kept_.empty() && kept_.back().position == position;
  const bool is_held = is_kept || (lost_.count == 0 && value == std::trunc(value) && value < end &&
                                   value >= (is_signed_integer(wanted_) ? -end : 0));
  holds_all_ = holds_all_ && is_held;
  return is_held;
}

Tally IntegerKeeper::finish(Table& table) {
  if (options_.cast == TableOptions::Cast::if_needed && (kept_.empty() || !holds_all_)) return rounded_;
  table.dtype = wanted_;
  table.long_integers = std::move(kept_);
  return lost_;
}

}  // namespace gridstride::io
