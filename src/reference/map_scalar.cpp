#include "reference/map_scalar.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/visit.hpp"

namespace gridstride::reference {
namespace {

using expr::Op;
using Whole = __int128;
using Modular = unsigned __int128;

Scalar wrapped(Whole value, DType type) {
  if (type == DType::boolean) return {.whole = value & 1};
  const Whole modulus = Whole{1} << (8 * size_of(type));
  const Whole low = value & (modulus - 1);
  return {.whole = is_signed_integer(type) && low >= modulus / 2 ? low - modulus : low};
}

Scalar rounded(double value, DType type) {
  switch (type) {
    case DType::f16: return {.real = widen(Half(value))};
    case DType::bf16: return {.real = widen(BFloat16(static_cast<float>(value)))};
    case DType::f32: return {.real = static_cast<float>(value)};
    default: return {.real = value};
  }
}

/// Through i32 for the narrow types and i64 for the rest; what those cannot hold becomes their least value.
Whole truncated(double value, DType to) {
  const double reach = size_of(to) < 4 || to == DType::i32 ? 0x1p31 : 0x1p63;
  const bool fits = value > -reach && value < (to == DType::u64 ? 2 * reach : reach);
  return static_cast<Whole>(fits ? value : -reach);
}

Scalar cast(const Scalar& x, DType from, DType to) {
  if (to == DType::boolean) return {.whole = x.whole != 0 || x.real != 0 ? 1 : 0};
  if (is_integer(to)) return wrapped(is_float(from) ? truncated(x.real, to) : x.whole, to);
  if (is_float(from)) return rounded(x.real, to);
  return rounded(to == DType::f64 ? static_cast<double>(x.whole) : static_cast<float>(x.whole), to);
}

template <class T>
bool holds(Op op, T a, T b) {
  return op == Op::equal ? a == b : op == Op::not_equal ? a != b : op == Op::less ? a < b : a <= b;
}

Whole product(Whole a, Whole b) { return static_cast<Whole>(static_cast<Modular>(a) * static_cast<Modular>(b)); }

Whole raised(Whole base, Whole exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? raised(base, -exponent) : 0;
  if (exponent == 0) return 1;
  return product(raised(product(base, base), exponent / 2), exponent % 2 == 1 ? base : 1);
}

Whole on_integers(Op op, Whole a, Whole b, std::int64_t width) {
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return product(a, b);
    case Op::floor_divide: return b == 0 ? 0 : (a - on_integers(Op::remainder, a, b, width)) / b;
    case Op::remainder: return b == 0 ? 0 : (a % b + b) % b;
    case Op::fmod: return b == 0 ? 0 : a % b;
    case Op::power: return raised(a, b);
    case Op::negative: return -a;
    case Op::absolute: return std::max(a, -a);
    case Op::sign: return std::clamp<Whole>(a, -1, 1);
    case Op::minimum: return std::min(a, b);
    case Op::maximum: return std::max(a, b);
    case Op::bitwise_and: return a & b;
    case Op::bitwise_or: return a | b;
    case Op::bitwise_xor: return a ^ b;
    case Op::invert: return ~a;
    case Op::left_shift: return b < 0 || b >= width ? 0 : product(a, Whole{1} << b);
    default: return a >> (b < 0 || b >= width ? width : b);
  }
}

/// Python's divmod, which NumPy's // and % follow.
template <class T>
std::pair<T, T> divmod(T a, T b) {
  T rest = std::fmod(a, b);
  if (b == 0) return {a / b, rest};
  T quotient = (a - rest) / b;
  if (rest != 0 && (rest < 0) != (b < 0)) {
    rest += b;
    quotient -= 1;
  }
  T whole = std::floor(quotient);
  if (quotient - whole > T{0.5}) whole += 1;
  return {quotient == 0 ? std::copysign(T{0}, a / b) : whole, rest == 0 ? std::copysign(T{0}, b) : rest};
}

template <class T>
T on_floats(Op op, T a, T b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::floor_divide: return divmod(a, b).first;
    case Op::remainder: return divmod(a, b).second;
    case Op::fmod: return std::fmod(a, b);
    case Op::negative: return -a;
    case Op::absolute: return std::abs(a);
    case Op::sign: return std::isnan(a) ? a : a == 0 ? 0 : std::copysign(T{1}, a);
    case Op::minimum: return std::isnan(a) || std::isnan(b) ? a + b : std::min(b, a);
    case Op::maximum: return std::isnan(a) || std::isnan(b) ? a + b : std::max(b, a);
    case Op::copysign: return std::copysign(a, b);
    case Op::sqrt: return std::sqrt(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::trunc: return std::trunc(a);
    default: return std::nearbyint(a);
  }
}

double function_of(Op op, double a, double b) {
#define OPERANDS_1 a
#define OPERANDS_2 a, b
#define CASE(name, operands) \
  case Op::name: return std::name(OPERANDS_##operands);
  switch (op) {
    GRIDSTRIDE_APPROXIMATE_OPERATIONS(CASE)
    default: return 0;
  }
}

}  // namespace

Scalar read_scalar(const void* address, DType type) {
  if (is_complex(type)) {
    const DType part = real_type(type);
    return {.real = read_scalar(address, part).real,
            .imag = read_scalar(static_cast<const char*>(address) + size_of(part), part).real};
  }
  if (type == DType::boolean) return {.whole = *static_cast<const std::uint8_t*>(address) != 0 ? 1 : 0};
  return visit(type, [&]<class T>() {
    T value{};
    std::memcpy(&value, address, sizeof value);
    if constexpr (std::is_integral_v<T>) {
      return Scalar{.whole = value};
    } else {
      return Scalar{.real = widen(value)};
    }
  });
}

Scalar compute(Op op, DType from, DType to, const Scalar& a, const Scalar& b, const Scalar& c) {
  if (op == Op::cast) return cast(a, from, to);
  if (op == Op::where) return a.whole != 0 ? b : c;
  if (op == Op::real || op == Op::imag) return {.real = op == Op::real ? a.real : a.imag};
  if (op == Op::complex) return {.real = a.real, .imag = b.real};
  if (is_comparison(op))
    return {.whole = (is_float(from) ? holds(op, a.real, b.real) : holds(op, a.whole, b.whole)) ? 1 : 0};
  if (!is_float(to)) return wrapped(on_integers(op, a.whole, b.whole, 8 * size_of(to)), to);
  if (is_approximate(op)) return rounded(function_of(op, a.real, b.real), to);
  if (to == DType::f64) return {.real = on_floats(op, a.real, b.real)};
  return rounded(on_floats(op, static_cast<float>(a.real), static_cast<float>(b.real)), to);
}

}  // namespace gridstride::reference
