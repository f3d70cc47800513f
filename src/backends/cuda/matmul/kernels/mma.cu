// The float32 product on the tensor cores of sm_80 and later: wgmma.cu's method, with mma.sync.
//
// A block computes BANDS x 128 rows by 128 columns. Each of its eight warps has 64 columns, and two strips for each
// band. As in wgmma.cu, the tensor cores sum one stage at a time, the small terms first, and ordinary adds keep the
// total.

#include "backends/cuda/matmul/kernels/async_copy.cuh"
#include "backends/cuda/matmul/kernels/epilogue.cuh"

static_assert(COLUMNS == panel_lines && CLUSTER == 1);

constexpr int block_threads = 256;
constexpr int stages = 3;
constexpr int warp_strips = 2 * BANDS;

// In a stage, each line holds four chunks of hi halves and then four of lo. B's lines follow A's.
constexpr int stage_bytes = (BANDS + 1) * plane_bytes;

// Four matrices of 8 x 8 halves. Each lane gives the address of one row.
__device__ inline void ldmatrix_x4(u32 (&matrices)[4], u32 address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"(address)
               : "memory");
}

// Copies one operand's half panels, one after another.
class HalfPanels {
 public:
  __device__ explicit HalfPanels(const u8* first_panel)
      : next_(first_panel + chunk() / 4 * plane_bytes + swizzled_offset(threadIdx.x / 8, chunk() % 4)) {}

  // One of four portions of the current half.
  __device__ void fetch(u8* plane, int portion) const {
    const int offset = portion * (block_threads / 8) * panel_line_bytes;
    cp_async<16>(plane + swizzled_offset(threadIdx.x / 8, chunk()) + offset, next_ + offset);
  }

  // The swizzle puts the second half 64 bytes after the first, or before it. Past the end, the last panel comes again.
  __device__ void advance(bool to_next_panel) {
    next_ = reinterpret_cast<const u8*>(reinterpret_cast<u64>(next_) ^ 64) + (to_next_panel ? panel_bytes : 0);
  }

 private:
  __device__ static int chunk() { return threadIdx.x % 8; }

  const u8* next_;
};

// A strip of A, for 32 steps: hi for two sets of 16 steps, then lo.
struct FragmentsOfA {
  u32 at[4][4];

  __device__ void read(u32 stage, int row, int strip) {
    const int lane = threadIdx.x % warp_size;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      ldmatrix_x4(at[i],
                  stage + swizzled_offset(row + lane % 16, i * 2 + lane / 16) + strip * strip_rows * panel_line_bytes);
  }
};

// Eight columns of B, for 32 steps.
struct FragmentsOfB {
  u32 hi[4], lo[4];

  __device__ void read(u32 stage, int column, int eight) {
    const int lane = threadIdx.x % warp_size;
    const u32 lines = stage + BANDS * plane_bytes + 8 * eight * panel_line_bytes;
    ldmatrix_x4(hi, lines + swizzled_offset(column + lane % 8, lane / 8));
    ldmatrix_x4(lo, lines + swizzled_offset(column + lane % 8, 4 + lane / 8));
  }
};

// Two strips run side by side, since each product waits for the one before it.
__device__ inline void multiply(f32 (*totals)[strip_sums], const FragmentsOfA* a, const FragmentsOfB& b, int eight) {
  f32 sums[2][4] = {};
#pragma unroll
  for (int i = 0; i < 12; ++i) {
    const int strip = i % 2, term = i / 4, set = i / 2 % 2;
    mma(sums[strip], a[strip].at[term == 0 ? 2 + set : set], (term == 1 ? b.lo : b.hi) + 2 * set);
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) totals[i / 4][4 * eight + i % 4] += sums[i / 4][i % 4];
}

extern "C" __global__ void __launch_bounds__(block_threads, 1) matmul_tensor(const __grid_constant__ TensorJob job) {
  extern __shared__ __align__(128) u8 memory[];
  const u32 base = __cvta_generic_to_shared(memory);
  const Task task(job, blockIdx.x, 0);
  const TilePosition tile = task.tile;
  const u32 rounds = 2 * (task.end_panel - task.first_panel);
  const int warp = threadIdx.x / warp_size, row = warp / 2 * warp_strips * strip_rows,
            column = warp % 2 * strip_columns;
  grid_dependency_wait();
  if (job.is_abandoned()) return;

  HalfPanels from_a(job.panel(job.a_halves, tile.batch, tile.row, task.first_panel));
  HalfPanels from_lower(job.panel(job.a_halves, tile.batch, tile.row + task.bands - 1, task.first_panel));
  HalfPanels from_b(job.panel(job.b_halves, tile.batch, tile.column, task.first_panel));
  const auto fetch = [&](u32 offset, u32 round, int portion) {
    from_a.fetch(memory + offset, portion);
    if (BANDS > 1) from_lower.fetch(memory + offset + plane_bytes, portion);
    from_b.fetch(memory + offset + BANDS * plane_bytes, portion);
    if (portion < 3) return;
    const bool to_next_panel = round % 2 == 1 && round + 1 < rounds;
    from_a.advance(to_next_panel), from_lower.advance(to_next_panel), from_b.advance(to_next_panel);
    cp_async_commit();
  };
#pragma unroll
  for (int i = 0; i < 4 * (stages - 1); ++i) fetch(i / 4 * stage_bytes, i / 4, i % 4);

  // All the warps leave a barrier together, so copies and reads are spread among the products, and not bunched there.
  f32 totals[warp_strips][strip_sums] = {};
  FragmentsOfA a[warp_strips];
  FragmentsOfB b[2];
  u32 current = 0, spent = (stages - 1) * stage_bytes;
  cp_async_wait<stages - 2>();
  __syncthreads();
#pragma unroll
  for (int strip = 0; strip < warp_strips; ++strip) a[strip].read(base, row, strip);
  b[0].read(base, column, 0);
#pragma unroll 1
  for (u32 round = 0; round < rounds; ++round) {
#pragma unroll
    for (int eight = 0; eight < 6; ++eight) {
      b[(eight + 1) % 2].read(base + current, column, eight + 1);
      if (eight >= 1 && eight <= 4) fetch(spent, round + stages - 1, eight - 1);
#pragma unroll
      for (int strip = 0; strip < warp_strips; strip += 2) multiply(totals + strip, a + strip, b[eight % 2], eight);
    }
    b[1].read(base + current, column, 7);
    cp_async_wait<stages - 2>();
    __syncthreads();
    spent = current;
    current = current == (stages - 1) * stage_bytes ? 0 : current + stage_bytes;
#pragma unroll
    for (int strip = 0; strip < warp_strips; strip += 2) {
      multiply(totals + strip, a + strip, b[0], 6);
      if (strip + 2 == warp_strips) b[0].read(base + current, column, 0);
      multiply(totals + strip, a + strip, b[1], 7);
      a[strip].read(base + current, row, strip), a[strip + 1].read(base + current, row, strip + 1);
    }
  }
  cp_async_wait<0>();

  // One copy of this code serves all the strips.
  if (row / panel_lines >= task.bands) return;
#pragma unroll 1
  for (int strip = 0; strip < warp_strips; ++strip) {
    epilogue<1>(job, task, (row / strip_rows + strip) * strips_across + column / strip_columns, totals[0]);
#pragma unroll
    for (int i = strip_sums; i < warp_strips * strip_sums; ++i)
      totals[i / strip_sums - 1][i % strip_sums] = totals[i / strip_sums][i % strip_sums];
  }
}
