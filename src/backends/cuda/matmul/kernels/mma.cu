// The float32 product on the tensor cores of sm_80 and later: wgmma.cu's method, with mma.sync.
//
// A block computes 128 x 128 outputs, and each of its eight warps 32 x 64 of them. Three stages of half a panel
// each keep it within the 99 KiB of shared memory that the smaller GPUs have. As in wgmma.cu, the tensor cores sum one
// stage at a time, the small terms first, and ordinary adds keep the total.

#include "backends/cuda/matmul/kernels/async_copy.cuh"
#include "backends/cuda/matmul/kernels/epilogue.cuh"

static_assert(BANDS == 1 && COLUMNS == panel_lines && CLUSTER == 1);

constexpr int block_threads = 256;
constexpr int stages = 3;

// In a stage, each line holds four chunks of hi halves and then four of lo. B's lines follow A's.
constexpr int stage_bytes = 2 * plane_bytes;

// Four matrices of 8 x 8 halves. Each lane gives the address of one row.
__device__ inline void ldmatrix_x4(u32 (&matrices)[4], u32 address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"(address)
               : "memory");
}

// sums += A (16 x 16) times B (16 x 8).
__device__ inline void mma(f32 (&sums)[4], const u32 (&a)[4], const u32* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

__device__ inline void fetch_half_panel(u8* into, const u8* panel, int half) {
  const int chunk = threadIdx.x % 8;
#pragma unroll
  for (int position = threadIdx.x / 8, pass = 0; pass < panel_lines * 8 / block_threads;
       ++pass, position += block_threads / 8) {
    cp_async<16>(into + swizzled_offset(position, chunk),
                 panel + chunk / 4 * plane_bytes + swizzled_offset(position, half * 4 + chunk % 4));
  }
}

__device__ inline void multiply_stage(f32 (&totals)[2][strip_sums], u32 stage, int row, int column) {
  const int lane = threadIdx.x % warp_size;
  u32 a[2][4][4];  // [strip][hi for two sets of 16 steps, then lo]
#pragma unroll
  for (int i = 0; i < 8; ++i)
    ldmatrix_x4(a[i / 4][i % 4], stage + swizzled_offset(row + i / 4 * strip_rows + lane % 16, i % 4 * 2 + lane / 16));
#pragma unroll
  for (int j = 0; j < strip_columns / 8; ++j) {
    u32 b_hi[4], b_lo[4];
    ldmatrix_x4(b_hi, stage + plane_bytes + swizzled_offset(column + 8 * j + lane % 8, lane / 8));
    ldmatrix_x4(b_lo, stage + plane_bytes + swizzled_offset(column + 8 * j + lane % 8, 4 + lane / 8));
#pragma unroll
    for (int strip = 0; strip < 2; ++strip) {
      f32 sums[4] = {};
      mma(sums, a[strip][2], b_hi);
      mma(sums, a[strip][3], b_hi + 2);
      mma(sums, a[strip][0], b_lo);
      mma(sums, a[strip][1], b_lo + 2);
      mma(sums, a[strip][0], b_hi);
      mma(sums, a[strip][1], b_hi + 2);
#pragma unroll
      for (int i = 0; i < 4; ++i) totals[strip][4 * j + i] += sums[i];
    }
  }
}

extern "C" __global__ void __launch_bounds__(block_threads, 1) matmul_tensor(const __grid_constant__ TensorJob job) {
  extern __shared__ __align__(128) u8 memory[];
  const u32 base = __cvta_generic_to_shared(memory);
  const Task task(job, blockIdx.x, 0);
  const TilePosition tile = task.tile;
  const u32 rounds = 2 * (task.end_panel - task.first_panel);
  const int warp = threadIdx.x / warp_size, row = warp / 2 * 2 * strip_rows, column = warp % 2 * strip_columns;
  grid_dependency_wait();

  const auto fetch = [&](u32 round) {
    if (round < rounds) {
      u8* stage = memory + round % stages * stage_bytes;
      const u32 k_panel = task.first_panel + round / 2;
      fetch_half_panel(stage, job.panel(job.a_halves, tile.batch, tile.row, k_panel), round % 2);
      fetch_half_panel(stage + plane_bytes, job.panel(job.b_halves, tile.batch, tile.column, k_panel), round % 2);
    }
    cp_async_commit();
  };

  f32 totals[2][strip_sums] = {};
  for (int round = 0; round < stages - 1; ++round) fetch(round);
  for (u32 round = 0; round < rounds; ++round) {
    cp_async_wait<stages - 2>();
    __syncthreads();
    fetch(round + stages - 1);
    multiply_stage(totals, base + round % stages * stage_bytes, row, column);
  }
  const u32 strip = Strip::in_tile(row, column);
  epilogue<1>(job, task, strip, totals[0]);
  epilogue<1>(job, task, strip + strips_across, totals[1]);
}
