// Hopper's wgmma for TF32, with A in registers, in the width that TILE_N asks for.

#include "backends/cuda/matmul/kernels/hopper.cuh"

#define SUMS_16(use, i) EIGHT_SUMS(use, i), EIGHT_SUMS(use, i + 8)
#if TILE_N == 64
#define SUMS(use) SUMS_32(use, 0)
#define OPERANDS "m64n64k8.f32.tf32.tf32 {" FIRST_32 "}, {%32, %33, %34, %35}"
#define B_OPERAND "%36"
#elif TILE_N == 96
#define SUMS(use) SUMS_32(use, 0), SUMS_16(use, 32)
#define OPERANDS                      \
  "m64n96k8.f32.tf32.tf32 {" FIRST_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47}, {%48, %49, %50, %51}"
#define B_OPERAND "%52"
#elif TILE_N == 128
#define SUMS(use) SUMS_32(use, 0), SUMS_32(use, 32)
#define OPERANDS "m64n128k8.f32.tf32.tf32 {" FIRST_32 ", " NEXT_32 "}, {%64, %65, %66, %67}"
#define B_OPERAND "%68"
#endif

#define WGMMA_TF32(use, accumulate)                                                    \
  asm volatile("{ .reg .b64 b; mov.b64 b, {" B_OPERAND                                 \
               ", 0x40000040};"                                                        \
               "wgmma.mma_async.sync.aligned." OPERANDS ", b, " accumulate ", 1, 1; }" \
               : SUMS(use)                                                             \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b))

// A warpgroup multiplies A (64 x 8) by B (8 x TILE_N). Of a warp's 16 rows, lane 4g + t has rows g and g + 8, at
// step t and then at step t + 4. B is a shared address, in units of 16 bytes.
__device__ inline void tf32_set(f32 (&sums)[TILE_N / 2], const u32* a, u32 b) { WGMMA_TF32("=f", "0"); }
__device__ inline void tf32_add(f32 (&sums)[TILE_N / 2], const u32* a, u32 b) { WGMMA_TF32("+f", "1"); }
