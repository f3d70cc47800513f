#pragma once

#include <cstdint>
#include <string_view>

/// The operations of a typed expression, under NumPy's names. Each is F(name, operands).
// clang-format off
#define GRIDSTRIDE_EXACT_OPERATIONS(F)                                                                             \
  F(cast, 1) F(where, 3) F(real, 1) F(imag, 1) F(complex, 2)                                                       \
  F(add, 2) F(subtract, 2) F(multiply, 2) F(divide, 2) F(floor_divide, 2) F(remainder, 2) F(fmod, 2) F(power, 2)   \
  F(negative, 1) F(absolute, 1) F(sign, 1) F(minimum, 2) F(maximum, 2) F(copysign, 2)                              \
  F(equal, 2) F(not_equal, 2) F(less, 2) F(less_equal, 2)                                                          \
  F(bitwise_and, 2) F(bitwise_or, 2) F(bitwise_xor, 2) F(invert, 1) F(left_shift, 2) F(right_shift, 2)             \
  F(sqrt, 1) F(floor, 1) F(ceil, 1) F(trunc, 1) F(rint, 1)

/// These come from each device's own math library, and have the same name in all of them.
#define GRIDSTRIDE_APPROXIMATE_OPERATIONS(F)                                                                       \
  F(exp, 1) F(exp2, 1) F(expm1, 1) F(log, 1) F(log2, 1) F(log10, 1) F(log1p, 1) F(cbrt, 1) F(erf, 1)               \
  F(sin, 1) F(cos, 1) F(tan, 1) F(asin, 1) F(acos, 1) F(atan, 1)                                                   \
  F(sinh, 1) F(cosh, 1) F(tanh, 1) F(asinh, 1) F(acosh, 1) F(atanh, 1)                                             \
  F(pow, 2) F(atan2, 2) F(hypot, 2)

#define GRIDSTRIDE_OPERATIONS(F)                                                                                   \
  F(input, 0) F(coordinate, 0) F(literal, 0) GRIDSTRIDE_EXACT_OPERATIONS(F) GRIDSTRIDE_APPROXIMATE_OPERATIONS(F)
// clang-format on

namespace gridstride::expr {

/// `power` is for integers, and `pow` for floats. `real` and `imag` take a complex value apart, and `complex` makes
/// one: no other operation sees a complex type.
enum class Op : std::uint8_t {
#define GRIDSTRIDE_ENUMERATOR(name, operands) name,
  GRIDSTRIDE_OPERATIONS(GRIDSTRIDE_ENUMERATOR)
#undef GRIDSTRIDE_ENUMERATOR
};

struct OpInfo {
  std::string_view name;
  int operands;
};

inline constexpr OpInfo op_table[] = {
#define GRIDSTRIDE_ROW(name, operands) {#name, operands},
    GRIDSTRIDE_OPERATIONS(GRIDSTRIDE_ROW)
#undef GRIDSTRIDE_ROW
};

constexpr const OpInfo& info(Op op) { return op_table[static_cast<int>(op)]; }
constexpr bool is_approximate(Op op) { return op >= Op::exp; }
constexpr bool is_comparison(Op op) { return op >= Op::equal && op <= Op::less_equal; }

}  // namespace gridstride::expr
