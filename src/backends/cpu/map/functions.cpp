// The transcendental functions: SLEEF's on AVX2 and AVX-512, and the C library's elsewhere. SLEEF's "finz" variants
// give each lane a result that does not depend on its neighbours, and the same one on both instruction sets.

#include <cmath>
#include <limits>

#include "backends/cpu/map/loops.hpp"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/map/functions.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// F(name, operands, SLEEF's accuracy class, the magnitudes up to which it is right in f32 and in f64).
// u10 is within 1 ulp. u35 is within 3.5, and is taken where it is several times as fast.
// clang-format off
#define FOR_EACH_FUNCTION(F)                                                                                          \
  F(exp, 1, u10, all, all)      F(exp2, 1, u10, all, all)      F(expm1, 1, u10, 88, 709)   F(erf, 1, u10, all, all)   \
  F(log, 1, u10, all, all)      F(log2, 1, u10, all, all)      F(log10, 1, u10, all, all)  F(log1p, 1, u10, 1e37, 1e306) \
  F(sin, 1, u35, all, all)      F(cos, 1, u35, all, all)       F(tan, 1, u35, all, all)    F(cbrt, 1, u10, all, all)  \
  F(asin, 1, u10, all, all)     F(acos, 1, u10, all, all)      F(atan, 1, u10, all, all)                              \
  F(sinh, 1, u10, 88, 709)      F(cosh, 1, u10, 88, 709)       F(tanh, 1, u35, all, all)                              \
  F(asinh, 1, u10, 1e19, 1e154) F(acosh, 1, u10, 1e19, 1e154)  F(atanh, 1, u10, all, all)                             \
  F(pow, 2, u10, all, all)      F(atan2, 2, u10, 1e37, 1e306)  F(hypot, 2, u05, all, all)
// clang-format on

#define OPERANDS_1(a, b) a
#define OPERANDS_2(a, b) a, b

#undef SLEEF_F32
#undef SLEEF_F64
#if HWY_COMPILER_CLANG
// Clang 19 passes wide vectors on the stack unless the whole file is built for AVX, and SLEEF wants them in registers.
#elif HWY_TARGET == HWY_AVX3
#define SLEEF_F32(name, accuracy) Sleef_finz_##name##f16_##accuracy##avx512f
#define SLEEF_F64(name, accuracy) Sleef_finz_##name##d8_##accuracy##avx512f
#elif HWY_TARGET == HWY_AVX2
#define SLEEF_F32(name, accuracy) Sleef_finz_##name##f8_##accuracy##avx2
#define SLEEF_F64(name, accuracy) Sleef_finz_##name##d4_##accuracy##avx2
#endif

HWY_BEFORE_NAMESPACE();
namespace gridstride::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#ifdef SLEEF_F32
// sleef.h declares these only when the whole file is compiled for their instruction set.
template <class T>
using Raw = decltype(hn::Vec<hn::ScalableTag<T>>::raw);
#define DECLARE(name, operands, accuracy, ...)                                                  \
  extern "C" Raw<float> SLEEF_F32(name, accuracy)(OPERANDS_##operands(Raw<float>, Raw<float>)); \
  extern "C" Raw<double> SLEEF_F64(name, accuracy)(OPERANDS_##operands(Raw<double>, Raw<double>));
FOR_EACH_FUNCTION(DECLARE)
#undef DECLARE
#endif

namespace {

[[maybe_unused]] constexpr double all = std::numeric_limits<double>::infinity();

template <class Function, class T>
void loop(const void* first, const void* second, const void* /*third*/, void* result, std::int64_t count) {
  const T* const a = static_cast<const T*>(first);
  const T* const b = Function::arity == 2 ? static_cast<const T*>(second) : a;
  T* const out = static_cast<T*>(result);
#ifdef SLEEF_F32
  const hn::ScalableTag<T> tag;
  constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(tag));
  constexpr auto limit = static_cast<T>(Function::limits[sizeof(T) / 8]);
  for (std::int64_t at = 0; at < count; at += lanes) {
    const auto x = hn::LoadU(tag, a + at);
    const auto y = hn::LoadU(tag, b + at);
    const hn::Vec<decltype(tag)> values{Function::wide(x, y)};
    const auto beyond = hn::Or(hn::Gt(hn::Abs(x), hn::Set(tag, limit)), hn::Gt(hn::Abs(y), hn::Set(tag, limit)));
    // SLEEF's exp and pow overflow a little too soon.
    const auto doubtful = hn::Or(beyond, hn::IsInf(values));
    if (hn::AllFalse(tag, Function::overflows ? doubtful : beyond)) {
      hn::StoreU(values, tag, out + at);
      continue;
    }
    T mended[lanes];
    hn::StoreU(values, tag, mended);
    for (std::int64_t k = 0; k < lanes; ++k) {
      const bool is_doubtful = std::abs(a[at + k]) > limit || std::abs(b[at + k]) > limit || std::isinf(mended[k]);
      out[at + k] = is_doubtful ? Function::single(a[at + k], b[at + k]) : mended[k];
    }
  }
#else
  for (std::int64_t at = 0; at < count; ++at) out[at] = Function::single(a[at], b[at]);
#endif
}

#define DEFINE(name, operands, accuracy, f32_limit, f64_limit)                  \
  struct name##_function {                                                      \
    [[maybe_unused]] static constexpr bool overflows =                          \
        expr::Op::name == expr::Op::exp || expr::Op::name == expr::Op::pow;     \
    static constexpr int arity = operands;                                      \
    [[maybe_unused]] static constexpr double limits[] = {f32_limit, f64_limit}; \
    template <class T>                                                          \
    static T single(T a, [[maybe_unused]] T b) {                                \
      return std::name(OPERANDS_##operands(a, b));                              \
    }                                                                           \
    WIDE(name, operands, accuracy)                                              \
  };

#ifdef SLEEF_F32
#define WIDE(name, operands, accuracy)                                       \
  template <class V>                                                         \
  static V wide(V a, [[maybe_unused]] V b) {                                 \
    if constexpr (sizeof(hn::TFromV<V>) == 4) {                              \
      return {SLEEF_F32(name, accuracy)(OPERANDS_##operands(a.raw, b.raw))}; \
    } else {                                                                 \
      return {SLEEF_F64(name, accuracy)(OPERANDS_##operands(a.raw, b.raw))}; \
    }                                                                        \
  }
#else
#define WIDE(...)
#endif

FOR_EACH_FUNCTION(DEFINE)
#undef WIDE
#undef DEFINE

Loop pick_function(expr::Op op, DType type) {
#define CASE(name, ...) \
  case expr::Op::name: return type == DType::f32 ? loop<name##_function, float> : loop<name##_function, double>;
  switch (op) {
    FOR_EACH_FUNCTION(CASE)
    default: return nullptr;
  }
#undef CASE
}

}  // namespace
}  // namespace gridstride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridstride::cpu {

HWY_EXPORT(pick_function);

Loop function_loop(expr::Op op, DType operands) { return HWY_DYNAMIC_DISPATCH(pick_function)(op, operands); }

}  // namespace gridstride::cpu
#endif
