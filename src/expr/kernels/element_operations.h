// Each operation of an expression on one element, with NumPy's result for every operand, as op_NAME_TYPE.
// Written in the C that CUDA and OpenCL share.

#include "expr/kernels/element_types.h"

#define DEFINE_COMMON_OPERATIONS(T)                             \
  DEVICE boolean op_equal_##T(T a, T b) { return a == b; }      \
  DEVICE boolean op_not_equal_##T(T a, T b) { return a != b; }  \
  DEVICE boolean op_less_##T(T a, T b) { return a < b; }        \
  DEVICE boolean op_less_equal_##T(T a, T b) { return a <= b; } \
  DEVICE T op_where_##T(boolean test, T a, T b) { return test ? a : b; }

// NVIDIA's assembler (seen in CUDA 13.0) widens a 16-bit negation or abs without wrapping it, so that -(-32768)
// becomes 32768. Hiding the 32-bit result keeps the compiler from narrowing the arithmetic to those instructions.
DEVICE u32 kept_wide(u32 value) {
#if HAS_PTX
  asm("" : "+r"(value));
#endif
  return value;
}
#define WRAP(T, value) (sizeof(T) == 2 ? (T)kept_wide((u32)(value)) : (T)(value))

// U is unsigned and no narrower than T or int, so arithmetic in it wraps where T's would be undefined.
#define DEFINE_INTEGER_OPERATIONS(T, U)                                                      \
  DEFINE_COMMON_OPERATIONS(T)                                                                \
  DEVICE T op_add_##T(T a, T b) { return WRAP(T, (U)a + (U)b); }                             \
  DEVICE T op_subtract_##T(T a, T b) { return WRAP(T, (U)a - (U)b); }                        \
  DEVICE T op_multiply_##T(T a, T b) { return WRAP(T, (U)a * (U)b); }                        \
  DEVICE T op_negative_##T(T a) { return WRAP(T, 0 - (U)a); }                                \
  DEVICE T op_minimum_##T(T a, T b) { return a < b ? a : b; }                                \
  DEVICE T op_maximum_##T(T a, T b) { return a > b ? a : b; }                                \
  DEVICE T op_bitwise_and_##T(T a, T b) { return a & b; }                                    \
  DEVICE T op_bitwise_or_##T(T a, T b) { return a | b; }                                     \
  DEVICE T op_bitwise_xor_##T(T a, T b) { return a ^ b; }                                    \
  DEVICE T op_invert_##T(T a) { return (T)~a; }                                              \
  DEVICE T op_left_shift_##T(T a, T b) { return (U)b < 8 * sizeof(T) ? (T)((U)a << b) : 0; } \
  DEVICE T raise_##T(T base, U exponent) {                                                   \
    U result = 1;                                                                            \
    for (U square = base; exponent != 0; exponent >>= 1, square *= square) {                 \
      if (exponent & 1) result *= square;                                                    \
    }                                                                                        \
    return (T)result;                                                                        \
  }

#define DEFINE_UNSIGNED_OPERATIONS(T, U)                                           \
  DEFINE_INTEGER_OPERATIONS(T, U)                                                  \
  DEVICE T op_sign_##T(T a) { return a != 0; }                                     \
  DEVICE T op_floor_divide_##T(T a, T b) { return b == 0 ? 0 : a / b; }            \
  DEVICE T op_remainder_##T(T a, T b) { return b == 0 ? 0 : a % b; }               \
  DEVICE T op_right_shift_##T(T a, T b) { return b < 8 * sizeof(T) ? a >> b : 0; } \
  DEVICE T op_power_##T(T a, T b) { return raise_##T(a, b); }

// The least integer divided by -1 would trap on a CPU, so -1 is treated apart.
#define DEFINE_SIGNED_OPERATIONS(T, U)                                                             \
  DEFINE_INTEGER_OPERATIONS(T, U)                                                                  \
  DEVICE T op_absolute_##T(T a) { return a < 0 ? op_negative_##T(a) : a; }                         \
  DEVICE T op_sign_##T(T a) { return (a > 0) - (a < 0); }                                          \
  DEVICE T op_fmod_##T(T a, T b) { return b == 0 || b == -1 ? 0 : a % b; }                         \
  DEVICE T op_floor_divide_##T(T a, T b) {                                                         \
    return b == 0 || b == -1 ? op_multiply_##T(a, b) : a / b - (a % b != 0 && (a < 0) != (b < 0)); \
  }                                                                                                \
  DEVICE T op_remainder_##T(T a, T b) {                                                            \
    const T rest = op_fmod_##T(a, b);                                                              \
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;                                   \
  }                                                                                                \
  DEVICE T op_right_shift_##T(T a, T b) { return (U)b < 8 * sizeof(T) ? a >> b : -(a < 0); }       \
  DEVICE T op_power_##T(T a, T b) { return b >= 0 ? raise_##T(a, b) : a == 1 || a == -1 ? raise_##T(a, b & 1) : 0; }

// The functions that have the same name in C, such as sin and floor, are called directly.
#define DEFINE_FLOAT_OPERATIONS(T)                                                                  \
  DEFINE_COMMON_OPERATIONS(T)                                                                       \
  DEVICE T op_add_##T(T a, T b) { return a + b; }                                                   \
  DEVICE T op_subtract_##T(T a, T b) { return a - b; }                                              \
  DEVICE T op_multiply_##T(T a, T b) { return a * b; }                                              \
  DEVICE T op_divide_##T(T a, T b) { return a / b; }                                                \
  DEVICE T op_negative_##T(T a) { return -a; }                                                      \
  DEVICE T op_absolute_##T(T a) { return fabs(a); }                                                 \
  DEVICE T op_sign_##T(T a) { return a != a ? a : (T)((a > 0) - (a < 0)); }                         \
  DEVICE T op_minimum_##T(T a, T b) { return a < b || a != a ? a : b; }                             \
  DEVICE T op_maximum_##T(T a, T b) { return a > b || a != a ? a : b; }                             \
  DEVICE T op_remainder_##T(T a, T b) {                                                             \
    const T rest = fmod(a, b);                                                                      \
    return rest == 0 ? copysign((T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;                 \
  }                                                                                                 \
  DEVICE T op_floor_divide_##T(T a, T b) {                                                          \
    if (b == 0) return a / b;                                                                       \
    const T rest = fmod(a, b);                                                                      \
    const T nearly_whole = (a - rest) / b - (T)(rest != 0 && (rest < 0) != (b < 0));                \
    const T whole = floor(nearly_whole);                                                            \
    return nearly_whole == 0 ? copysign((T)0, a / b) : whole + (T)(nearly_whole - whole > (T)0.5f); \
  }

#define DEFINE_COMPLEX_OPERATIONS(C, T) \
  DEVICE T op_real_##C(C z) { return z.x; } \
  DEVICE T op_imag_##C(C z) { return z.y; } \
  DEVICE C op_complex_##T(T real, T imag) { \
    C z; \
    z.x = real; \
    z.y = imag; \
    return z; \
  }

DEFINE_UNSIGNED_OPERATIONS(u8, u32)
DEFINE_UNSIGNED_OPERATIONS(u16, u32)
DEFINE_UNSIGNED_OPERATIONS(u32, u32)
DEFINE_UNSIGNED_OPERATIONS(u64, u64)
DEFINE_SIGNED_OPERATIONS(i8, u32)
DEFINE_SIGNED_OPERATIONS(i16, u32)
DEFINE_SIGNED_OPERATIONS(i32, u32)
DEFINE_SIGNED_OPERATIONS(i64, u64)
DEFINE_FLOAT_OPERATIONS(f32)
DEFINE_COMPLEX_OPERATIONS(c64, f32)
#ifdef HAS_F64
DEFINE_FLOAT_OPERATIONS(f64)
DEFINE_COMPLEX_OPERATIONS(c128, f64)

// PoCL's exp overflows a little before the largest f64.
DEVICE f64 op_exp_f64(f64 x) { return !HAS_PTX && x > 709 ? exp(x - 1) * 2.718281828459045 : exp(x); }

// CUDA's hypot errs by an ulp or two, and so turns the largest number into infinity even beside a negligible one.
DEVICE f64 op_hypot_f64(f64 a, f64 b) {
  return fabs(b) <= 0x1p-27 * fabs(a) ? fabs(a) : fabs(a) <= 0x1p-27 * fabs(b) ? fabs(b) : hypot(a, b);
}
#endif
