// One block's tile of a product on the f64 tensor cores, which round just as fused multiply-adds do. Values of
// float32 are widened on their way in.
//
// Each warp keeps its part of the tile as blocks of 16 x 8 sums, and each lane has THREAD_M x THREAD_N of those. While
// a warp multiplies the fragments for four steps of K, it reads the next, and starts some copies for a later slice.

#include "backends/cuda/matmul/kernels/slices.cuh"

constexpr int lane_sums = THREAD_M * THREAD_N;
constexpr int blocks_across = THREAD_N / 2;
constexpr int warps_across = TILE_N / (8 * blocks_across);

__device__ inline int lane() { return threadIdx.x % warp_size; }
__device__ inline int warp_row() { return threadIdx.x / warp_size / warps_across * 8 * THREAD_M; }
__device__ inline int warp_column() { return threadIdx.x / warp_size % warps_across * 8 * blocks_across; }

// Of each block, lane 4g + t has columns 2t and 2t + 1 of row g, and then of row g + 8.
__device__ inline int row_of(int sum) {
  return warp_row() + lane() / 4 + sum / 4 / blocks_across * 16 + sum / 2 % 2 * 8;
}
__device__ inline int column_of(int sum) {
  return warp_column() + lane() % 4 * 2 + sum / 4 % blocks_across * 8 + sum % 2;
}

__device__ inline bool is_inside(const BlockTile& tile, int sum) {
  return row_of(sum) < tile.rows && column_of(sum) < tile.columns;
}

// sums += A (16 x 4) times B (4 x 8).
__device__ inline void dmma(f64* sums, f64 a_upper, f64 a_lower, f64 b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a_upper), "d"(a_lower), "d"(b));
#else
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
        : "d"(half == 0 ? a_upper : a_lower), "d"(b));
  }
#endif
}

// Lane 4g + t has step t of lines g, g + 8 and so on.
struct Fragments {
  f64 a[THREAD_M], b[blocks_across];

  __device__ void read(const Pipeline& pipeline, int step) {
    const Real* first_a = pipeline.a(warp_row() + lane() / 4, lane() % 4);
    const Real* first_b = pipeline.b(warp_column() + lane() / 4, lane() % 4);
#pragma unroll
    for (int j = 0; j < blocks_across; ++j) b[j] = first_b[SlicesB::place(8 * j, step)];
#pragma unroll
    for (int i = 0; i < THREAD_M; ++i) a[i] = first_a[SlicesA::place(8 * i, step)];
  }

  __device__ void multiply(f64 (&sums)[lane_sums]) const {
#pragma unroll
    for (int block = 0; block < lane_sums / 4; ++block) {
      // Serpentine order keeps one operand in the register reuse cache at each turn.
      const int i = block / blocks_across, turn = block % blocks_across, j = i % 2 ? blocks_across - 1 - turn : turn;
      dmma(sums + 4 * (i * blocks_across + j), a[2 * i], a[2 * i + 1], b[j]);
    }
  }
};

__device__ inline void multiply_in_f64(Real (&results)[lane_sums], const BlockTile& tile, const Geometry& g,
                                       Real* memory) {
  constexpr int sets = TILE_K / 4;
  Pipeline pipeline(tile, g, memory);
  f64 sums[lane_sums] = {};
  Fragments fragments[2];
  pipeline.advance();
  fragments[0].read(pipeline, 0);
#pragma unroll 1
  for (int left = tile.slices(); left > 0; --left) {
#pragma unroll
    for (int set = 0; set < sets; ++set) {
      set < sets - 1 ? pipeline.fetch(set, sets - 1) : pipeline.advance();
      fragments[(set + 1) % 2].read(pipeline, (set + 1) % sets * 4);
      fragments[set % 2].multiply(sums);
    }
  }
#pragma unroll
  for (int i = 0; i < lane_sums; ++i) results[i] = sums[i];
}

// Through shared memory, so that a warp stores 32 neighbours at a time. Straight from the registers, a short product
// in f32 takes a tenth longer, and twice as long if its rows are unaligned.
__device__ inline void store_through(Real* memory, const Real (&sums)[lane_sums], const BlockTile& tile,
                                     const Output<Real>& corner) {
  constexpr int pitch = TILE_N + 8;
  cp_async_wait<0>();
  __syncthreads();
#pragma unroll
  for (int i = 0; i < lane_sums; i += 2)
    *reinterpret_cast<Vector<Real, 2>*>(memory + row_of(i) * pitch + column_of(i)) = {sums[i], sums[i + 1]};
  __syncthreads();
#pragma unroll 4
  for (int row = threadIdx.x / warp_size; row < tile.rows; row += block_threads / warp_size) {
#pragma unroll
    for (int first = 0; first < TILE_N; first += warp_size) {
      const int column = first + lane();
      if (column < tile.columns) corner.data[row * corner.strides.row + column] = memory[row * pitch + column];
    }
  }
}

// `memory` must hold a tile with padded rows, and is overwritten.
__device__ inline void store_tile(Real (&sums)[lane_sums], const BlockTile& tile, const Geometry& g, Output<Real> out,
                                  Real* memory) {
  out = out.from(blockIdx.y * g.batches + tile.batch, tile.top, tile.left);
  const Output<Real> own = out.from(0, row_of(0), column_of(0));
  const auto at = [&](int i) { return own.from(0, row_of(i) - row_of(0), column_of(i) - column_of(0)); };
  if (out.beta != 0) {
#pragma unroll
    for (int i = 0; i < lane_sums; ++i) sums[i] = out.scaled(sums[i], is_inside(tile, i) ? *at(i).addend : 0);
  } else if (out.alpha != 1) {
#pragma unroll
    for (int i = 0; i < lane_sums; ++i) sums[i] *= out.alpha;
  }

  if (out.strides.column != 1) {
#pragma unroll
    for (int i = 0; i < lane_sums; ++i) {
      if (is_inside(tile, i)) *at(i).data = sums[i];
    }
  } else if (sizeof(Real) == 8 && (reinterpret_cast<u64>(out.data) / 8 | out.strides.row | tile.columns) % 2 == 0) {
#pragma unroll
    for (int i = 0; i < lane_sums; i += 2) {
      if (is_inside(tile, i)) *reinterpret_cast<Vector<Real, 2>*>(at(i).data) = {sums[i], sums[i + 1]};
    }
  } else {
    store_through(memory, sums, tile, out);
  }
}
