#include "expr/constant.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <optional>

#include "core/fail.hpp"

namespace gridstride::expr {
namespace {

[[noreturn]] void too_large() {
  fail(ErrorKind::argument, "this integer needs more than 127 bits; write it as a float, such as 1e40 or 2.0**200");
}

[[noreturn]] void divides_by_zero() {
  fail(ErrorKind::argument, "a constant is divided by zero; write inf or nan if one of them is meant");
}

Wide sum(Wide a, Wide b) {
  if (__builtin_add_overflow(a, b, &a)) too_large();
  return a;
}

Wide product(Wide a, Wide b) {
  if (__builtin_mul_overflow(a, b, &a)) too_large();
  return a;
}

Wide raised(Wide base, Wide exponent) {
  if (exponent == 0) return 1;
  const Wide root = raised(base, exponent / 2);
  return product(product(root, root), exponent % 2 == 1 ? base : 1);
}

Wide floor_quotient(Wide a, Wide b) {
  if (b == 0) divides_by_zero();
  return b == -1 ? product(a, b) : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Wide shifted(std::string_view symbol, Wide a, Wide count) {
  if (count < 0) fail(ErrorKind::argument, "a constant is shifted by a negative count");
  if (symbol == ">>") return a >> std::min<Wide>(count, 127);
  return a == 0 ? 0 : product(a, raised(2, count));
}

template <class T>
std::optional<bool> compared(std::string_view symbol, T a, T b) {
  if (symbol == "==") return a == b;
  if (symbol == "!=") return a != b;
  if (symbol == "<") return a < b;
  if (symbol == "<=") return a <= b;
  if (symbol == ">") return a > b;
  if (symbol == ">=") return a >= b;
  return std::nullopt;
}

Wide fold_integers(std::string_view symbol, Wide a, Wide b) {
  if (symbol == "+") return sum(a, b);
  if (symbol == "-") return sum(a, product(b, -1));
  if (symbol == "*") return product(a, b);
  if (symbol == "//") return floor_quotient(a, b);
  if (symbol == "%") return sum(a, product(product(floor_quotient(a, b), b), -1));
  if (symbol == "**") return raised(a, b);
  if (symbol == "&") return a & b;
  if (symbol == "|") return a | b;
  if (symbol == "^") return a ^ b;
  return shifted(symbol, a, b);
}

double fold_reals(std::string_view symbol, double a, double b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "**") {
    if (a == 0 && b < 0 && std::isfinite(b)) divides_by_zero();
    const double power = std::pow(a, b);
    if (std::isnan(power) && a < 0 && !std::isnan(b)) fail(ErrorKind::argument, "({}) ** {} is not real", a, b);
    return power;
  }
  if (symbol != "/" && symbol != "//" && symbol != "%") {
    fail(ErrorKind::type, "'{}' takes integers, not floats{}", symbol, symbol == "^" ? "; a power is written **" : "");
  }
  if (b == 0) divides_by_zero();
  if (symbol == "/") return a / b;
  const double rest = std::fmod(a, b);
  const bool wrong_side = rest != 0 && (rest < 0) != (b < 0);
  if (symbol == "%") return std::copysign(wrong_side ? rest + b : rest, b);
  return std::copysign(std::round((a - rest) / b - (wrong_side ? 1 : 0)), a / b);
}

using Complex = std::complex<double>;

Complex fold_complex(std::string_view symbol, Complex a, Complex b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "/") {
    if (b == 0.0) divides_by_zero();
    return a / b;
  }
  if (symbol != "**") fail(ErrorKind::type, "'{}' takes real numbers, not complex ones", symbol);
  if (a == 0.0 && (b.real() < 0 || b.imag() != 0)) divides_by_zero();
  // Python multiplies small whole powers out, so that 1j**2 is exactly -1.
  if (b.imag() != 0 || b.real() != std::trunc(b.real()) || std::abs(b.real()) > 100) return std::pow(a, b);
  Complex power = 1;
  for (auto bits = static_cast<unsigned>(std::abs(b.real())); bits != 0; bits >>= 1, a *= a) {
    if (bits % 2 == 1) power *= a;
  }
  return b.real() < 0 ? 1.0 / power : power;
}

std::optional<Wide> read_digits(std::string_view digits, int base) {
  Wide value = 0;
  for (const char letter : digits) {
    const auto digit = std::string_view("0123456789abcdef").substr(0, base).find(static_cast<char>(letter | 0x20));
    if (digit == std::string_view::npos) return std::nullopt;
    value = sum(product(value, base), static_cast<Wide>(digit));
  }
  return digits.empty() ? std::nullopt : std::optional(value);
}

}  // namespace

Wide least_of(DType integer_type) { return is_signed_integer(integer_type) ? -greatest_of(integer_type) - 1 : 0; }

Wide greatest_of(DType integer_type) {
  return (Wide{1} << (8 * size_of(integer_type) - (is_signed_integer(integer_type) ? 1 : 0))) - 1;
}

bool Constant::fits(DType type) const { return integer >= least_of(type) && integer <= greatest_of(type); }

DType Constant::own_type() const {
  if (is_complex()) return DType::c128;
  if (kind != Kind::integer) return is_real() ? DType::f64 : DType::boolean;
  return integer > greatest_of(DType::i64) ? DType::u64 : DType::i64;
}

Constant parse_number(std::string_view text) {
  std::string plain(text);
  std::erase(plain, '_');
  const std::string_view digits = plain;
  if (digits.size() > 2 && digits[0] == '0') {
    const int prefix = digits[1] | 0x20;
    const int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 0;
    if (const auto value = read_digits(digits.substr(2), base)) return Constant::of_integer(*value);
  }
  if (digits.find_first_not_of("0123456789") == std::string_view::npos) {
    const Wide value = read_digits(digits, 10).value_or(0);
    if (digits[0] == '0' && value != 0) {
      fail(ErrorKind::argument, "'{}' starts with a zero; leave it out, or write 0o for octal", text);
    }
    return Constant::of_integer(value);
  }
  double value = 0;
  const auto read = fast_float::from_chars(digits.data(), digits.data() + digits.size(), value).ptr - digits.data();
  const auto number = digits.substr(0, read);
  const auto rest = digits.substr(read);
  if (rest.empty()) return Constant::of_real(value);
  if (rest == "j" || rest == "J") return Constant::of_complex(0, value);
  if (rest == "f") fail(ErrorKind::argument, "'{}' needs no suffix: a number takes the type of its array", text);
  if (rest[0] == '.' || rest.starts_with("e+") || rest.starts_with("e-") || number == "0") {
    fail(ErrorKind::argument, "'{}' is not a number", text);
  }
  fail(ErrorKind::argument, "'{}' is not a number; a product is written {}*{}", text, number, rest);
}

Constant fold(std::string_view symbol, const Constant& a) {
  if (a.is_complex()) {
    if (symbol == "~") fail(ErrorKind::type, "'~' takes an integer, not a complex number");
    return symbol == "-" ? Constant::of_complex(-a.real, -a.imag) : a;
  }
  if (symbol == "~" && a.is_real()) fail(ErrorKind::type, "'~' takes an integer, not a float");
  if (a.is_real()) return Constant::of_real(symbol == "-" ? -a.real : a.real);
  return Constant::of_integer(symbol == "~" ? ~a.integer : product(a.integer, symbol == "-" ? -1 : 1));
}

Constant fold(std::string_view symbol, const Constant& a, const Constant& b) {
  if (a.is_complex() || b.is_complex()) {
    const Complex value = fold_complex(symbol, {a.real, a.imag}, {b.real, b.imag});
    return Constant::of_complex(value.real(), value.imag());
  }
  const bool integers = !a.is_real() && !b.is_real();
  if (const auto answer = integers ? compared(symbol, a.integer, b.integer) : compared(symbol, a.real, b.real)) {
    return Constant::of_bool(*answer);
  }
  if (!integers || symbol == "/" || (symbol == "**" && b.integer < 0)) {
    return Constant::of_real(fold_reals(symbol, a.real, b.real));
  }
  const Wide value = fold_integers(symbol, a.integer, b.integer);
  const bool bools = a.kind == Constant::Kind::boolean && b.kind == Constant::Kind::boolean;
  const bool logical = symbol == "&" || symbol == "|" || symbol == "^";
  return bools && logical ? Constant::of_bool(value != 0) : Constant::of_integer(value);
}

}  // namespace gridstride::expr
