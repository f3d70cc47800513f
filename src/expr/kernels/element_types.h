// The element types under their gridstride names, and the casts that C does not get right by itself.
// Written in the C that CUDA and OpenCL share. Include the back end's prelude first.

#ifdef __OPENCL_VERSION__
// Each step must round by itself, as NumPy's do. CUDA programs are built with --fmad=false.
#pragma OPENCL FP_CONTRACT OFF

typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;

#define DEVICE static inline __attribute__((always_inline))
#define HAS_PTX (NVIDIA_ARCH > 0)
#define bits_of_f32 as_uint
#define f32_of_bits as_float
#define f64_of_bits as_double
#ifdef cl_khr_fp64
#define HAS_F64 1
typedef double f64;
#endif

#else
#define DEVICE static __device__ __forceinline__
#define HAS_PTX 1
#define HAS_F64 1
#define bits_of_f32 __float_as_uint
#define f32_of_bits __uint_as_float
#define f64_of_bits __longlong_as_double
#endif

// These three are storage only. A boolean is 0 or 1, and the 16-bit floats are computed as f32.
typedef u8 boolean;
typedef u16 f16;
typedef u16 bf16;

// These are storage too: an expression computes on their parts.
typedef float2 c64;
#ifdef HAS_F64
typedef double2 c128;
#endif

#if HAS_PTX
DEVICE f32 f32_from_f16(f16 x) {
  f32 wide;
  asm("{ .reg .f16 h; mov.b16 h, %1; cvt.f32.f16 %0, h; }" : "=f"(wide) : "h"(x));
  return wide;
}

DEVICE f16 f16_from_f32(f32 x) {
  f16 narrow;
  asm("{ .reg .f16 h; cvt.rn.f16.f32 h, %1; mov.b16 %0, h; }" : "=h"(narrow) : "f"(x));
  return narrow;
}
#else
DEVICE f32 f32_from_f16(f16 x) { return vload_half(0, (const half*)&x); }

DEVICE f16 f16_from_f32(f32 x) {
  f16 narrow;
  vstore_half_rte(x, 0, (half*)&narrow);
  return narrow;
}
#endif

DEVICE f32 f32_from_bf16(bf16 x) { return f32_of_bits((u32)x << 16); }

DEVICE bf16 bf16_from_f32(f32 x) {
  const u32 bits = bits_of_f32(x);
  return (bf16)(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// C leaves a float outside the integer's range undefined. NumPy on x86 gives the least integer, and so do these.
#define DEFINE_CASTS_TO_INTEGERS(F)                                                                           \
  DEVICE i32 i32_from_##F(F x) { return fabs(x) < (F)2147483648.0f ? (i32)x : (i32)0x80000000; }              \
  DEVICE i64 i64_from_##F(F x) { return fabs(x) < (F)9223372036854775808.0f ? (i64)x : (i64)((u64)1 << 63); } \
  DEVICE u64 u64_from_##F(F x) { return x >= 0 && x < (F)18446744073709551616.0f ? (u64)x : (u64)i64_from_##F(x); }

DEFINE_CASTS_TO_INTEGERS(f32)

#ifdef HAS_F64
DEFINE_CASTS_TO_INTEGERS(f64)

// Rounding twice to nearest could cross a tie. So the first rounding goes to the odd neighbour, which is never one.
DEVICE f16 f16_from_f64(f64 x) {
  const f32 nearest = (f32)x;
  const u32 toward_zero = bits_of_f32(nearest) - (fabs((f64)nearest) > fabs(x));
  return f16_from_f32(f32_of_bits(toward_zero | ((f64)nearest != x)));
}
#endif
