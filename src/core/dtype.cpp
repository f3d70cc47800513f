#include "gridstride/dtype.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/fail.hpp"

namespace gridstride {
namespace {

DType wider(DType a, DType b) { return size_of(a) >= size_of(b) ? a : b; }

/// The narrowest float that holds every value of an integer type, or else f64.
DType float_for(DType integer) {
  if (size_of(integer) == 1) return DType::f16;
  return size_of(integer) == 2 ? DType::f32 : DType::f64;
}

/// The narrowest signed type that holds every value of an unsigned one, or else f64.
DType signed_for(DType type) {
  if (type == DType::u8) return DType::i16;
  if (type == DType::u16) return DType::i32;
  return type == DType::u32 ? DType::i64 : DType::f64;
}

}  // namespace

std::string_view to_string(DType type) { return dtype_info(type).name; }

DType parse_dtype(std::string_view name) {
  std::string known;
  for (const DType type : all_dtypes) {
    if (name == dtype_info(type).name || name == dtype_info(type).numpy_name) return type;
    known += fmt::format("{}{}", known.empty() ? "" : type == all_dtypes.back() ? " and " : ", ", to_string(type));
  }
  fail(ErrorKind::type, "'{}' is not a type; the types are {}", name, known);
}

void require_real(DType type, std::string_view what) {
  if (!is_complex(type)) return;
  fail(ErrorKind::type, "{} takes real numbers, not {}; take abs, real, imag or angle with map first", what,
       to_string(type));
}

DType promote(DType a, DType b) {
  if (a > b) std::swap(a, b);  // The enumeration runs bool, signed, unsigned, float, complex.
  if (a == b || a == DType::boolean) return b;
  if (is_complex(b)) return promote(real_type(a), real_type(b)) == DType::f32 ? DType::c64 : DType::c128;
  if (a == DType::f16 && b == DType::bf16) return DType::f32;
  if (is_float(b)) return is_float(a) ? b : wider(b, float_for(a));
  if (is_signed_integer(a) && is_unsigned_integer(b)) return wider(signed_for(b), a);
  return b;
}

Half::Half(double value) : bits(std::bit_cast<std::uint16_t>(static_cast<_Float16>(value))) {}

Half::operator float() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

BFloat16::BFloat16(double value) {
  const auto narrow = static_cast<float>(value);
  auto word = std::bit_cast<std::uint32_t>(narrow);
  if (std::isnan(value)) {
    bits = (word >> 16) | 0x40;
    return;
  }
  // Rounding to odd on the way keeps the second rounding from landing on a false tie.
  if (narrow != value) word = (word - (std::abs(narrow) > std::abs(value) ? 1 : 0)) | 1;
  bits = (word + 0x7fff + ((word >> 16) & 1)) >> 16;
}

BFloat16::operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }

}  // namespace gridstride
