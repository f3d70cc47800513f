// The exact operations and the casts. Each is written for one element with no branch, in a loop that the compiler
// turns into SIMD. Highway builds the file once for each instruction set, and picks one at run time.

#include "backends/cpu/map/loops.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "core/visit.hpp"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/map/loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// An element depends on no other, even where the output is an operand's own memory.
#if HWY_COMPILER_CLANG
#define INDEPENDENT_ELEMENTS
#else
#define INDEPENDENT_ELEMENTS _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

HWY_BEFORE_NAMESPACE();
namespace gridstride::cpu::HWY_NAMESPACE {
namespace {

using expr::Op;
using Bool = std::uint8_t;

/// Arithmetic in this type wraps where T's would be undefined.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T,
                                    std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>;

// clang-format off
template <class T> HWY_INLINE T add(T a, T b) { return static_cast<T>(Wrapping<T>(a) + Wrapping<T>(b)); }
template <class T> HWY_INLINE T subtract(T a, T b) { return static_cast<T>(Wrapping<T>(a) - Wrapping<T>(b)); }
template <class T> HWY_INLINE T multiply(T a, T b) { return static_cast<T>(Wrapping<T>(a) * Wrapping<T>(b)); }
template <class T> HWY_INLINE T negative(T a) { return static_cast<T>(-Wrapping<T>(a)); }
template <class T> HWY_INLINE T minimum(T a, T b) { return a != a ? a : a < b ? a : b; }  // NOLINT(misc-redundant-expression)
template <class T> HWY_INLINE T maximum(T a, T b) { return a != a ? a : a > b ? a : b; }  // NOLINT(misc-redundant-expression)
template <class T> HWY_INLINE T sign(T a) { return a > 0 ? T{1} : a == 0 ? T{0} : a < T{0} ? T(-1) : a; }
template <class T> HWY_INLINE T where(Bool test, T a, T b) { return test != 0 ? a : b; }
template <class T> HWY_INLINE Bool equal(T a, T b) { return a == b; }
template <class T> HWY_INLINE Bool not_equal(T a, T b) { return a != b; }
template <class T> HWY_INLINE Bool less(T a, T b) { return a < b; }
template <class T> HWY_INLINE Bool less_equal(T a, T b) { return a <= b; }

template <class T> HWY_INLINE T bitwise_and(T a, T b) { return a & b; }
template <class T> HWY_INLINE T bitwise_or(T a, T b) { return a | b; }
template <class T> HWY_INLINE T bitwise_xor(T a, T b) { return a ^ b; }
template <class T> HWY_INLINE T invert(T a) { return static_cast<T>(~a); }

template <class T> HWY_INLINE T divide(T a, T b) { return a / b; }
template <class T> HWY_INLINE T copysign(T a, T b) { return std::copysign(a, b); }
template <class T> HWY_INLINE T sqrt(T a) { return std::sqrt(a); }
template <class T> HWY_INLINE T floor(T a) { return std::floor(a); }
template <class T> HWY_INLINE T ceil(T a) { return std::ceil(a); }
template <class T> HWY_INLINE T trunc(T a) { return std::trunc(a); }
template <class T> HWY_INLINE T rint(T a) { return std::nearbyint(a); }
// clang-format on

template <class T, int part>
void take_part(const void* pairs, const void* /*second*/, const void* /*third*/, void* out, std::int64_t count) {
  for (std::int64_t group = 0; group < count; group += loop_group) {
    INDEPENDENT_ELEMENTS
    for (std::int64_t k = 0; k < loop_group; ++k) {
      static_cast<T*>(out)[group + k] = static_cast<const T*>(pairs)[2 * (group + k) + part];
    }
  }
}

template <class T>
void interleave(const void* re, const void* im, const void* /*third*/, void* out, std::int64_t count) {
  for (std::int64_t group = 0; group < count; group += loop_group) {
    INDEPENDENT_ELEMENTS
    for (std::int64_t k = 0; k < loop_group; ++k) {
      static_cast<T*>(out)[2 * (group + k)] = static_cast<const T*>(re)[group + k];
      static_cast<T*>(out)[2 * (group + k) + 1] = static_cast<const T*>(im)[group + k];
    }
  }
}

template <class T>
HWY_INLINE T absolute(T a) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(a);
  return a < T{0} ? negative(a) : a;
}

template <class T>
HWY_INLINE T left_shift(T a, T count) {
  return Wrapping<T>(count) < 8 * sizeof(T) ? static_cast<T>(Wrapping<T>(a) << count) : T{0};
}

template <class T>
HWY_INLINE T right_shift(T a, T count) {
  return static_cast<T>(Wrapping<T>(count) < 8 * sizeof(T) ? a >> count : a < T{0} ? T(-1) : T{0});
}

template <class T>
HWY_INLINE T power(T base, T exponent) {
  if (exponent < T{0} && base != 1 && base != T(-1)) return 0;
  T result = 1;
  for (auto bits = static_cast<std::make_unsigned_t<T>>(exponent); bits != 0; bits >>= 1) {
    if (bits % 2 == 1) result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
}

template <class T>
HWY_INLINE T fmod(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    // The C library's fmod is slow. A small quotient is right or one too large, and either way the rest is exact.
    const T quotient = std::trunc(std::abs(a / b));
    if (!(quotient < 1 / std::numeric_limits<T>::epsilon()) || std::isinf(b)) return std::fmod(a, b);
    const T rest = std::fma(-quotient, std::abs(b), std::abs(a));
    return std::copysign(rest < 0 ? rest + std::abs(b) : rest, a);
  } else {
    return b == 0 || b == T(-1) ? T{0} : static_cast<T>(a % b);
  }
}

template <class T>
HWY_INLINE T floor_divide(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (b == 0) return a / b;
    const T rest = fmod(a, b);
    const T nearly_whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
    const T whole = std::floor(nearly_whole);
    return nearly_whole == 0 ? std::copysign(T{0}, a / b) : nearly_whole - whole > T{0.5} ? whole + 1 : whole;
  } else {
    // Processors divide floats in SIMD and integers slowly. With a bit to spare, the float's floor is exact.
    using Real = std::conditional_t<sizeof(T) <= 2, float, double>;
    using Whole = std::conditional_t<sizeof(T) <= 2, std::int32_t, std::int64_t>;
    if (sizeof(T) == 8 && std::abs(static_cast<double>(a)) >= 0x1p52 && b != 0) {
      if (std::is_signed_v<T> && b == T(-1)) return negative(a);
      return static_cast<T>(a / b - ((a < T{0}) != (b < T{0}) && a % b != 0 ? 1 : 0));
    }
    const Real quotient = std::floor(static_cast<Real>(a) / static_cast<Real>(b));
    return static_cast<T>(static_cast<Whole>(b == 0 ? Real{0} : quotient));
  }
}

template <class T>
HWY_INLINE T remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    const T rest = fmod(a, b);
    return rest == 0 ? std::copysign(T{0}, b) : (rest < 0) != (b < 0) ? rest + b : rest;
  } else {
    return b == 0 ? T{0} : subtract(a, multiply(floor_divide(a, b), b));
  }
}

HWY_INLINE float from_f16(std::uint16_t half) {
  const std::uint32_t magnitude = half & 0x7fffU;
  const std::uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 255U - 31 : 127U - 15) << 23);
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(half & 0x3ff) * 0x1p-24F);
  return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | (half & 0x8000U) << 16);
}

HWY_INLINE std::uint16_t to_f16(float x) {
  const auto magnitude = std::bit_cast<std::uint32_t>(std::abs(x));
  const std::uint32_t normal = (magnitude - ((127U - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Beside 0.5 a float has the spacing of f16's subnormals, so the addition does the rounding.
  const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(std::abs(x) + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
  const std::uint32_t beyond = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  const std::uint32_t half = magnitude < (127U - 14) << 23   ? subnormal
                             : magnitude < (127U + 16) << 23 ? normal
                                                             : beyond;
  return static_cast<std::uint16_t>(half | (std::bit_cast<std::uint32_t>(x) >> 16 & 0x8000));
}

/// Rounding twice to nearest could cross a tie. So the first rounding goes to the odd neighbour, which is never one.
HWY_INLINE std::uint16_t f64_to_f16(double x) {
  constexpr std::uint64_t lost_in_f32 = (1U << 29) - 1;
  const auto bits = std::bit_cast<std::uint64_t>(x);
  return to_f16(
      static_cast<float>(std::bit_cast<double>((bits | ((bits & lost_in_f32) + lost_in_f32)) & ~lost_in_f32)));
}

HWY_INLINE float from_bf16(std::uint16_t x) { return std::bit_cast<float>(std::uint32_t{x} << 16); }

HWY_INLINE std::uint16_t to_bf16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return static_cast<std::uint16_t>((std::isnan(x) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/// A float outside the range of a signed integer becomes the least one, as in NumPy on x86.
template <class To, class From>
HWY_INLINE To convert(From x) {
  if constexpr (std::is_integral_v<From> || std::is_floating_point_v<To>) {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): i8 is a number.
  } else if constexpr (std::is_signed_v<To>) {
    constexpr auto least = static_cast<From>(std::numeric_limits<To>::min());
    return static_cast<To>(std::abs(x) < -least ? x : least);
  } else {
    return x >= 0 && x < From{0x1p64} ? static_cast<To>(x) : static_cast<To>(convert<std::int64_t>(x));
  }
}

template <auto function, class Out, class... In>
HWY_INLINE void apply(std::int64_t count, Out* out, const In*... in) {
  for (std::int64_t group = 0; group < count; group += loop_group) {
    INDEPENDENT_ELEMENTS
    for (std::int64_t k = 0; k < loop_group; ++k) out[group + k] = function(in[group + k]...);
  }
}

template <auto function, class Out, class A, class B = void, class C = void>
HWY_INLINE void run(const void* a, const void* b, const void* c, void* out, std::int64_t count) {
  const auto* const first = static_cast<const A*>(a);
  if constexpr (std::is_void_v<B>) {
    apply<function>(count, static_cast<Out*>(out), first);
  } else if constexpr (std::is_void_v<C>) {
    apply<function>(count, static_cast<Out*>(out), first, static_cast<const B*>(b));
  } else {
    apply<function>(count, static_cast<Out*>(out), first, static_cast<const B*>(b), static_cast<const C*>(c));
  }
}

template <auto function, class Out, class... In>
constexpr Loop deduce(Out (* /*signature*/)(In...)) {
  return run<function, Out, In...>;
}

template <auto function>
constexpr Loop loop = deduce<function>(function);

/// Signed and unsigned integers share the loops in which the sign makes no difference.
template <class T>
using Signless = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

// NOLINTBEGIN(bugprone-macro-parentheses): these are template arguments.
#define CASE(name, T) \
  case Op::name: return loop<name<T>>
// NOLINTEND(bugprone-macro-parentheses)

template <class T>
Loop loop_for(Op op) {
  switch (op) {
    CASE(add, Signless<T>);
    CASE(subtract, Signless<T>);
    CASE(multiply, Signless<T>);
    CASE(negative, Signless<T>);
    CASE(equal, Signless<T>);
    CASE(not_equal, Signless<T>);
    CASE(where, Signless<T>);
    CASE(less, T);
    CASE(less_equal, T);
    CASE(minimum, T);
    CASE(maximum, T);
    CASE(absolute, T);
    CASE(sign, T);
    CASE(floor_divide, T);
    CASE(remainder, T);
    CASE(fmod, T);
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (op) {
      CASE(bitwise_and, Signless<T>);
      CASE(bitwise_or, Signless<T>);
      CASE(bitwise_xor, Signless<T>);
      CASE(invert, Signless<T>);
      CASE(left_shift, Signless<T>);
      CASE(right_shift, T);
      CASE(power, T);
      default: return nullptr;
    }
  } else {
    switch (op) {
      CASE(divide, T);
      CASE(copysign, T);
      CASE(sqrt, T);
      CASE(floor, T);
      CASE(ceil, T);
      CASE(trunc, T);
      CASE(rint, T);
      case Op::real: return take_part<T, 0>;
      case Op::imag: return take_part<T, 1>;
      case Op::complex: return interleave<T>;
      default: return nullptr;
    }
  }
}

#undef CASE

template <class From>
Loop cast_from(DType to) {
  if (to == DType::f32) return loop<convert<float, From>>;
  if (to == DType::f64) return loop<convert<double, From>>;
  if constexpr (std::is_floating_point_v<From>) {
    if (to == DType::i32) return loop<convert<std::int32_t, From>>;
    return to == DType::i64 ? loop<convert<std::int64_t, From>> : loop<convert<std::uint64_t, From>>;
  } else {
    if (size_of(to) <= 2)
      return size_of(to) == 1 ? loop<convert<std::uint8_t, From>> : loop<convert<std::uint16_t, From>>;
    return size_of(to) == 4 ? loop<convert<std::uint32_t, From>> : loop<convert<std::uint64_t, From>>;
  }
}

/// Lowered steps never compute in bool or a 16-bit float.
template <class T>
using Working = std::conditional_t<ShortFloat<T> || std::is_same_v<T, bool>, std::uint8_t, T>;

Loop pick_arithmetic(Op op, DType operands) {
  return visit(real_type(operands), [&]<class T>() { return loop_for<Working<T>>(op); });
}

Loop pick_cast(DType from, DType to) {
  if (from == DType::f16) return loop<from_f16>;
  if (from == DType::bf16) return loop<from_bf16>;
  if (to == DType::f16) return from == DType::f64 ? loop<f64_to_f16> : loop<to_f16>;
  if (to == DType::bf16) return loop<to_bf16>;
  return visit(from, [&]<class T>() { return cast_from<Working<T>>(to); });
}

}  // namespace
}  // namespace gridstride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridstride::cpu {

HWY_EXPORT(pick_arithmetic);
HWY_EXPORT(pick_cast);

Loop arithmetic_loop(expr::Op op, DType operands) { return HWY_DYNAMIC_DISPATCH(pick_arithmetic)(op, operands); }
Loop cast_loop(DType from, DType to) { return HWY_DYNAMIC_DISPATCH(pick_cast)(from, to); }

}  // namespace gridstride::cpu
#endif
