// The instructions for f16 or bf16, as TYPE says, in the width that TILE_N asks for.

#include "backends/cuda/matmul/kernels/hopper.cuh"

#define QUOTE(word) #word
#define QUOTED(macro) QUOTE(macro)

#if TILE_N == 64
#define SUMS SUMS_32("+f", 0)
#define SUM_NAMES FIRST_32
#define INPUT_NAMES(use) use("%32", "%33", "%34")
#elif TILE_N == 128
#define SUMS SUMS_32("+f", 0), SUMS_32("+f", 32)
#define SUM_NAMES FIRST_32 ", " NEXT_32
#define INPUT_NAMES(use) use("%64", "%65", "%66")
#else
#define SUMS SUMS_32("+f", 0), SUMS_32("+f", 32), SUMS_32("+f", 64), SUMS_32("+f", 96)
#define SUM_NAMES                                                                                         \
  FIRST_32 ", " NEXT_32                                                                                   \
           ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"             \
           ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"             \
           ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
           ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define INPUT_NAMES(use) use("%128", "%129", "%130")
#endif

#if A_ALONG_K
#define A_TRANSPOSED "0"
#else
#define A_TRANSPOSED "1"
#endif
#if B_ALONG_K
#define B_TRANSPOSED "0"
#else
#define B_TRANSPOSED "1"
#endif

#define WGMMA_16_BIT(a, b, adds)                                                                                     \
  "{ .reg .b64 a, b; .reg .pred p; mov.b64 a, {" a ", 0x40000040}; mov.b64 b, {" b                                   \
  ", 0x40000040};"                                                                                                   \
  "setp.ne.u32 p, " adds ", 0; wgmma.mma_async.sync.aligned.m64n" QUOTED(TILE_N) "k16.f32." QUOTED(TYPE) "." QUOTED( \
      TYPE) " {" SUM_NAMES "}, a, b, p, 1, 1, " A_TRANSPOSED ", " B_TRANSPOSED "; }"

// A warpgroup multiplies A (64 x 16) by B (16 x TILE_N), and sets `sums` to that or adds it to them. `a` and `b` are
// the lower words of their descriptors.
__device__ inline void wgmma(f32 (&sums)[TILE_N / 2], u32 a, u32 b, bool adds) {
  asm volatile(INPUT_NAMES(WGMMA_16_BIT) : SUMS : "r"(a), "r"(b), "r"(u32{adds}));
}

__device__ inline u32 rounded_pair(f32 first, f32 second) {
  u32 pair;
  asm("cvt.rn." QUOTED(TYPE) "x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  return pair;
}

// Four matrices of 8 x 8 values. Each lane gives the address of one row.
__device__ inline void stmatrix_x4(u32 address, const u32 (&matrices)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(matrices[0]),
               "r"(matrices[1]), "r"(matrices[2]), "r"(matrices[3])
               : "memory");
}
