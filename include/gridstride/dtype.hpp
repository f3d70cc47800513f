#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace gridstride {

/// c64 is a pair of f32, the real part first, as std::complex<float> is. c128 is a pair of f64.
enum class DType : std::uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128 };

/// The properties of a type.
struct DTypeInfo {
  enum class Kind : std::uint8_t { boolean, signed_integer, unsigned_integer, floating, complex };

  std::string_view name;
  std::string_view numpy_name;
  Kind kind;
  int bytes;
};

inline constexpr std::array real_dtypes{DType::boolean, DType::i8,  DType::i16, DType::i32, DType::i64,
                                        DType::u8,      DType::u16, DType::u32, DType::u64, DType::f16,
                                        DType::bf16,    DType::f32, DType::f64};

inline constexpr std::array all_dtypes{DType::boolean, DType::i8,  DType::i16, DType::i32, DType::i64,
                                       DType::u8,      DType::u16, DType::u32, DType::u64, DType::f16,
                                       DType::bf16,    DType::f32, DType::f64, DType::c64, DType::c128};

/// In the order of the enumeration.
inline constexpr std::array<DTypeInfo, all_dtypes.size()> dtype_table{{
    {"bool", "bool", DTypeInfo::Kind::boolean, 1},
    {"i8", "int8", DTypeInfo::Kind::signed_integer, 1},
    {"i16", "int16", DTypeInfo::Kind::signed_integer, 2},
    {"i32", "int32", DTypeInfo::Kind::signed_integer, 4},
    {"i64", "int64", DTypeInfo::Kind::signed_integer, 8},
    {"u8", "uint8", DTypeInfo::Kind::unsigned_integer, 1},
    {"u16", "uint16", DTypeInfo::Kind::unsigned_integer, 2},
    {"u32", "uint32", DTypeInfo::Kind::unsigned_integer, 4},
    {"u64", "uint64", DTypeInfo::Kind::unsigned_integer, 8},
    {"f16", "float16", DTypeInfo::Kind::floating, 2},
    {"bf16", "bfloat16", DTypeInfo::Kind::floating, 2},
    {"f32", "float32", DTypeInfo::Kind::floating, 4},
    {"f64", "float64", DTypeInfo::Kind::floating, 8},
    {"c64", "complex64", DTypeInfo::Kind::complex, 8},
    {"c128", "complex128", DTypeInfo::Kind::complex, 16},
}};

constexpr const DTypeInfo& dtype_info(DType type) { return dtype_table[static_cast<std::size_t>(type)]; }

/// The real floating types. A complex type is not one of them.
constexpr bool is_float(DType type) { return dtype_info(type).kind == DTypeInfo::Kind::floating; }
constexpr bool is_complex(DType type) { return dtype_info(type).kind == DTypeInfo::Kind::complex; }
/// Floating or complex, as NumPy's `inexact`.
constexpr bool is_inexact(DType type) { return is_float(type) || is_complex(type); }
constexpr bool is_signed_integer(DType type) { return dtype_info(type).kind == DTypeInfo::Kind::signed_integer; }
constexpr bool is_unsigned_integer(DType type) { return dtype_info(type).kind == DTypeInfo::Kind::unsigned_integer; }
constexpr bool is_integer(DType type) { return is_signed_integer(type) || is_unsigned_integer(type); }

/// Bytes in one element.
constexpr std::int64_t size_of(DType type) { return dtype_info(type).bytes; }

/// The type of a complex type's two parts. Any other type is its own.
constexpr DType real_type(DType type) {
  return type == DType::c64 ? DType::f32 : type == DType::c128 ? DType::f64 : type;
}

/// Refuses a complex type, in the name of `what`, such as "histogram" or "a PNG file".
void require_real(DType type, std::string_view what);

/// "bool", "i8" ... "c128".
std::string_view to_string(DType type);

/// Reads gridstride's names ("f32") and NumPy's ("float32").
DType parse_dtype(std::string_view name);

/// The type that holds both, by NumPy 2's rules. bf16 follows f16's, and the two together give f32.
DType promote(DType a, DType b);

/// Storage for an IEEE binary16 value. Construction rounds once, to nearest even.
struct Half {
  std::uint16_t bits;

  Half() = default;
  explicit Half(double value);
  explicit operator float() const;
};

/// Storage for a bfloat16 value. Construction rounds once, to nearest even.
struct BFloat16 {
  std::uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(double value);
  explicit operator float() const;
};

template <class T>
consteval DType dtype_of() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<Plain>) {
    constexpr int step = sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T)) / 2;
    return static_cast<DType>(static_cast<int>(std::is_signed_v<Plain> ? DType::i8 : DType::u8) + step);
  } else if constexpr (std::is_same_v<Plain, Half>) {
    return DType::f16;
  } else if constexpr (std::is_same_v<Plain, BFloat16>) {
    return DType::bf16;
  } else if constexpr (std::is_same_v<Plain, float>) {
    return DType::f32;
  } else if constexpr (requires(Plain z) { z.imag(); }) {
    // std::complex is known by its members, so that this header need not include it.
    using Part = typename Plain::value_type;
    static_assert(sizeof(T) == 2 * sizeof(Part) && (std::is_same_v<Part, float> || std::is_same_v<Part, double>),
                  "an Array cannot hold this type");
    return std::is_same_v<Part, float> ? DType::c64 : DType::c128;
  } else {
    static_assert(std::is_same_v<Plain, double>, "an Array cannot hold this type");
    return DType::f64;
  }
}

}  // namespace gridstride
