// What device code takes from the host's headers and from older toolkits, none of which NVRTC has.
// A declaration here is compiled only if the kernel names it, and gives way to the file's own.

#pragma nv_diag_suppress 47  // A toolkit's header may have defined the same macro.

#define CUDA_VERSION CUDART_VERSION
#define register
#define offsetof(type, member) ((size_t)&((type*)0)->member)

// <climits>, <cfloat>, <cstdint>

#define CHAR_BIT 8
#define CHAR_MIN (-128)
#define CHAR_MAX 127
#define UCHAR_MAX 255
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-2147483647 - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295u
#define LONG_MIN (-9223372036854775807l - 1)
#define LONG_MAX 9223372036854775807l
#define ULONG_MAX 18446744073709551615ul
#define LLONG_MIN (-9223372036854775807ll - 1)
#define LLONG_MAX 9223372036854775807ll
#define ULLONG_MAX 18446744073709551615ull
#define INT8_MIN CHAR_MIN
#define INT8_MAX CHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LONG_MIN
#define INT64_MAX LONG_MAX
#define UINT64_MAX ULONG_MAX
#define SIZE_MAX ULONG_MAX
#define INT64_C(digits) digits##l
#define UINT32_C(digits) digits##u
#define UINT64_C(digits) digits##ul
#define RAND_MAX INT_MAX
#define FLT_MIN 1.17549435e-38f
#define FLT_MAX 3.40282347e+38f
#define FLT_EPSILON 1.19209290e-7f
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e+308
#define DBL_EPSILON 2.2204460492503131e-16

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long;
using intptr_t = long;
using uintptr_t = unsigned long;
using ssize_t = long;
using uchar = unsigned char;
using u_char = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using u_int = unsigned int;
using ulong = unsigned long;
using cufftReal = float;
using cufftComplex = float2;
using cufftDoubleComplex = double2;

// <cmath>

#define INFINITY (__builtin_bit_cast(float, 0x7f800000))
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define NAN (__builtin_bit_cast(float, 0x7fc00000))
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#define GRIDSTRIDE_IN_STD(name) \
  namespace std {               \
  using ::name;                 \
  }

// C++ works integer and mixed arguments in double, where NVRTC finds the call ambiguous.
#define GRIDSTRIDE_UNARY(name)                  \
  template <class T, class = decltype(T() % 1)> \
  __device__ double name(T x) {                 \
    return name(static_cast<double>(x));        \
  }                                             \
  GRIDSTRIDE_IN_STD(name)
#define GRIDSTRIDE_BINARY(name)                                  \
  template <class A, class B, class = decltype(A() * B() * 1.0)> \
  __device__ double name(A a, B b) {                             \
    return name(static_cast<double>(a), static_cast<double>(b)); \
  }                                                              \
  GRIDSTRIDE_IN_STD(name)

// clang-format off
GRIDSTRIDE_UNARY(sqrt) GRIDSTRIDE_UNARY(cbrt) GRIDSTRIDE_UNARY(fabs) GRIDSTRIDE_UNARY(erf) GRIDSTRIDE_UNARY(erfc)
GRIDSTRIDE_UNARY(exp) GRIDSTRIDE_UNARY(exp2) GRIDSTRIDE_UNARY(expm1) GRIDSTRIDE_UNARY(lgamma) GRIDSTRIDE_UNARY(tgamma)
GRIDSTRIDE_UNARY(log) GRIDSTRIDE_UNARY(log2) GRIDSTRIDE_UNARY(log10) GRIDSTRIDE_UNARY(log1p)
GRIDSTRIDE_UNARY(sin) GRIDSTRIDE_UNARY(cos) GRIDSTRIDE_UNARY(tan) GRIDSTRIDE_UNARY(asin) GRIDSTRIDE_UNARY(acos)
GRIDSTRIDE_UNARY(atan) GRIDSTRIDE_UNARY(sinh) GRIDSTRIDE_UNARY(cosh) GRIDSTRIDE_UNARY(tanh)
GRIDSTRIDE_UNARY(floor) GRIDSTRIDE_UNARY(ceil) GRIDSTRIDE_UNARY(round) GRIDSTRIDE_UNARY(trunc) GRIDSTRIDE_UNARY(rint)
GRIDSTRIDE_BINARY(pow) GRIDSTRIDE_BINARY(fmod) GRIDSTRIDE_BINARY(fmin) GRIDSTRIDE_BINARY(fmax)
GRIDSTRIDE_BINARY(atan2) GRIDSTRIDE_BINARY(hypot) GRIDSTRIDE_BINARY(copysign)

GRIDSTRIDE_IN_STD(abs) GRIDSTRIDE_IN_STD(fma) GRIDSTRIDE_IN_STD(ldexp) GRIDSTRIDE_IN_STD(frexp) GRIDSTRIDE_IN_STD(modf)
GRIDSTRIDE_IN_STD(lround) GRIDSTRIDE_IN_STD(nearbyint) GRIDSTRIDE_IN_STD(nextafter) GRIDSTRIDE_IN_STD(signbit)
GRIDSTRIDE_IN_STD(isnan) GRIDSTRIDE_IN_STD(isinf) GRIDSTRIDE_IN_STD(isfinite)
GRIDSTRIDE_IN_STD(sqrtf) GRIDSTRIDE_IN_STD(expf) GRIDSTRIDE_IN_STD(logf) GRIDSTRIDE_IN_STD(powf)
GRIDSTRIDE_IN_STD(sinf) GRIDSTRIDE_IN_STD(cosf) GRIDSTRIDE_IN_STD(fabsf) GRIDSTRIDE_IN_STD(fmaxf) GRIDSTRIDE_IN_STD(fminf)
GRIDSTRIDE_IN_STD(printf) GRIDSTRIDE_IN_STD(memcpy) GRIDSTRIDE_IN_STD(memset)
GRIDSTRIDE_IN_STD(size_t) GRIDSTRIDE_IN_STD(ptrdiff_t) GRIDSTRIDE_IN_STD(intptr_t) GRIDSTRIDE_IN_STD(uintptr_t)
GRIDSTRIDE_IN_STD(int8_t) GRIDSTRIDE_IN_STD(int16_t) GRIDSTRIDE_IN_STD(int32_t) GRIDSTRIDE_IN_STD(int64_t)
GRIDSTRIDE_IN_STD(uint8_t) GRIDSTRIDE_IN_STD(uint16_t) GRIDSTRIDE_IN_STD(uint32_t) GRIDSTRIDE_IN_STD(uint64_t)
    // clang-format on

    // <algorithm>, <utility>, <limits>, <type_traits>

    namespace std {
  template <class T>
  constexpr const T& min(const T& a, const T& b) {
    return b < a ? b : a;
  }
  template <class T>
  constexpr const T& max(const T& a, const T& b) {
    return a < b ? b : a;
  }
  template <class T>
  constexpr const T& clamp(const T& x, const T& least, const T& most) {
    return x < least ? least : most < x ? most : x;
  }
  template <class T>
  constexpr void swap(T & a, T & b) {
    const T old_a = a;
    a = b;
    b = old_a;
  }

  using ::cuda::std::conditional;
  using ::cuda::std::conditional_t;
  using ::cuda::std::enable_if;
  using ::cuda::std::enable_if_t;
  using ::cuda::std::is_floating_point;
  using ::cuda::std::is_floating_point_v;
  using ::cuda::std::is_integral;
  using ::cuda::std::is_integral_v;
  using ::cuda::std::is_same;
  using ::cuda::std::is_same_v;
  using ::cuda::std::is_signed;
  using ::cuda::std::is_signed_v;
  using ::cuda::std::numeric_limits;

}  // namespace std

// From the CUDA samples' helper_cuda.h, and <sys/param.h>.

template <class A, class B>
constexpr auto MIN(A a, B b) {
  return a < b ? a : b;
}
template <class A, class B>
constexpr auto MAX(A a, B b) {
  return a > b ? a : b;
}

// The warp functions from before CUDA 9, which took no mask and meant the lanes that happened to be active.

#define GRIDSTRIDE_OLD_SHUFFLE(name)                        \
  template <class T>                                        \
  __device__ T name(T value, int lane, int width = 32) {    \
    return name##_sync(__activemask(), value, lane, width); \
  }

// clang-format off
GRIDSTRIDE_OLD_SHUFFLE(__shfl) GRIDSTRIDE_OLD_SHUFFLE(__shfl_up)
GRIDSTRIDE_OLD_SHUFFLE(__shfl_down) GRIDSTRIDE_OLD_SHUFFLE(__shfl_xor)
// clang-format on

#define __all(holds) __all_sync(__activemask(), holds)
#define __any(holds) __any_sync(__activemask(), holds)
#define __ballot(holds) __ballot_sync(__activemask(), holds)

#pragma nv_diag_default 47
