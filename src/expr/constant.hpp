#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gridstride/dtype.hpp"

namespace gridstride::expr {

using Wide = __int128;

/// A Python scalar. It has a kind but no width, and takes the type of the array that it meets.
struct Constant {
  enum class Kind : std::uint8_t { boolean, integer, real, complex };

  static Constant of_bool(bool value) { return {Kind::boolean, value ? 1 : 0, value ? 1.0 : 0.0}; }
  static Constant of_integer(Wide value) { return {Kind::integer, value, static_cast<double>(value)}; }
  static Constant of_real(double value) { return {Kind::real, 0, value}; }
  static Constant of_complex(double real, double imag) { return {Kind::complex, 0, real, imag}; }

  bool is_real() const { return kind == Kind::real; }
  bool is_complex() const { return kind == Kind::complex; }
  /// Whether an integer lies in the range of an integer type.
  bool fits(DType type) const;
  /// The type that NumPy gives it when it stands alone.
  DType own_type() const;

  Kind kind = Kind::integer;
  Wide integer = 0;
  double real = 0;  ///< set for every kind
  double imag = 0;
};

Wide least_of(DType integer_type);
Wide greatest_of(DType integer_type);

/// Reads a number as Python writes it: 7, 1_000, 0xff, 0b101, 0o17, 2.5, 1e-3, 2j.
Constant parse_number(std::string_view text);

/// What Python makes of an operator such as "//". Throws where Python raises, and past 127 bits.
Constant fold(std::string_view symbol, const Constant& a);
Constant fold(std::string_view symbol, const Constant& a, const Constant& b);

}  // namespace gridstride::expr
