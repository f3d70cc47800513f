// The float32 product on Hopper's tensor cores in one pass, for shapes where writing halves first costs too much.
//
// Each value is split into two TF32 pieces, hi + lo, and the product is lo*hi + hi*lo + hi*hi. A's pieces stay in
// registers, and B's go back to shared memory. TF32 has float32's range, so one fixed prescale is enough: it lifts the
// smallest values clear of underflow. What then overflows, and any infinity or NaN, leaves a sum that is not finite,
// and the block does its tile again in f64. docs/matmul.md has the error analysis.

#include "backends/cuda/matmul/kernels/fragments.cuh"
#include "backends/cuda/matmul/kernels/tf32.cuh"

// Each of eight warps has 16 whole rows of the tile, and a line of a slice is the 128 bytes that wgmma swizzles.
static_assert(TILE_M == 128 && THREAD_M == 2 && THREAD_N == TILE_N / 4 && TILE_K == 32);

constexpr int warpgroup_threads = 128;
constexpr int plane_bytes = TILE_N * 128;
constexpr f32 prescale = 0x1p23f;

// The average relative loss to truncation of a sum of positive terms, on an H100.
constexpr f32 truncation_bias = 1.29e-7f;

// The first product rounds away the lowest 13 bits, and both fused multiply-adds are exact.
__device__ inline void split(f32 value, u32& hi, u32& lo) {
  const f32 upper = fmaf(value, -0x1p13f * prescale, value * ((0x1p13f + 1) * prescale));
  hi = __float_as_uint(upper);
  lo = __float_as_uint(fmaf(value, prescale, -upper));
}

struct PiecesOfA {
  u32 hi[16], lo[16];
};

// Turns slices into pieces, and notes which lines have needed a lo piece.
class Splitter {
 public:
  // A warp takes its own rows of A, and four steps of all B's lines.
  __device__ void split_slice(const Pipeline& pipeline, PiecesOfA& a, u8* planes) {
    const int warp = threadIdx.x / warp_size;
    Quad<f32> of_b[lines];
    f32 of_a[16];
#pragma unroll
    for (int i = 0; i < lines; ++i) {
      const f32* from = pipeline.b(lane(), 4 * warp) + SlicesB::place(i * warp_size, 0);
      constexpr int next = SlicesB::place(0, 1);
      of_b[i] = B_ALONG_K ? *reinterpret_cast<const Quad<f32>*>(from)
                          : Quad<f32>{from[0], from[next], from[2 * next], from[3 * next]};
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) of_a[i] = pipeline.a(row_of(0), lane() % 4)[SlicesA::place(i % 2 * 8, i / 2 * 4)];

#pragma unroll
    for (int i = 0; i < lines; ++i) {
      Quad<u32> hi, lo;
#pragma unroll
      for (int j = 0; j < 4; ++j) split(of_b[i].at[j], hi.at[j], lo.at[j]), column_bits_[i] |= lo.at[j];
      u8* into = planes + (i * warp_size + lane()) * 128 + (warp ^ lane() % 8) * 16;
      *reinterpret_cast<Quad<u32>*>(into) = hi;
      *reinterpret_cast<Quad<u32>*>(into + plane_bytes) = lo;
    }
    fence_proxy_async();
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      split(of_a[i], a.hi[i], a.lo[i]), row_bits_[i % 2] |= a.lo[i];
      // Keeps the compiler from putting this off until the tensor cores are waiting for it.
      asm volatile("" : "+r"(a.hi[i]), "+r"(a.lo[i]));
    }
  }

  // Corrects the average truncation bias, except for lines that are exact in TF32: their sum may be exact already.
  __device__ void correct_bias(f32 (&totals)[lane_sums], u32 (&inexact_columns)[TILE_N / warp_size]) const {
#pragma unroll
    for (int i = 0; i < lines; ++i) {
      const u32 found = __ballot_sync(all_lanes, is_nonzero(column_bits_[i]));
      if (lane() == 0) atomicOr(&inexact_columns[i], found);
    }
    f32 biases[2];
#pragma unroll
    for (int r = 0; r < 2; ++r)
      biases[r] = __ballot_sync(all_lanes, is_nonzero(row_bits_[r])) >> lane() / 4 * 4 & 0b1111 ? truncation_bias : 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < lane_sums; ++i) {
      if (inexact_columns[i / 16] >> column_of(0) & 1 << i / 4 % 4 * 8 + i % 2)
        totals[i] = fmaf(totals[i], biases[i / 2 % 2], totals[i]);
    }
  }

 private:
  // Minus zero has a lo piece of minus zero.
  __device__ static bool is_nonzero(u32 bits) { return bits << 1 != 0; }

  static constexpr int lines = TILE_N / warp_size;  // of B, for each lane
  u32 row_bits_[2] = {}, column_bits_[lines] = {};
};

// Tensor cores truncate as they add, so they only ever sum one slice, the small terms first.
__device__ inline void multiply(f32 (&totals)[lane_sums], const PiecesOfA& a, const u8* planes) {
  const u32 hi = shared_address(planes) % 0x40000 / 16, lo = hi + plane_bytes / 16;
  constexpr u32 eight_steps = 32 / 16;
  f32 sums[lane_sums];
  wgmma_fence();
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    k == 0 ? tf32_set(sums, a.lo, hi) : tf32_add(sums, a.lo + 4 * k, hi + k * eight_steps);
    tf32_add(sums, a.hi + 4 * k, lo + k * eight_steps);
  }
#pragma unroll
  for (int k = 0; k < 4; ++k) tf32_add(sums, a.hi + 4 * k, hi + k * eight_steps);
  wgmma_commit();
  wgmma_wait();
#pragma unroll
  for (int i = 0; i < lane_sums; ++i) add_in_order(totals[i], sums[i]);
}

extern "C" __global__ void __launch_bounds__(block_threads, RESIDENT)
    matmul_one_pass(const f32* __restrict__ a, const f32* __restrict__ b, f32* c, const __grid_constant__ Geometry g,
                    i64 k_per_split, f32 alpha, f32 beta, const f32* addend, OutputStrides addend_strides) {
  extern __shared__ __align__(1024) u8 memory[];
  __shared__ u32 inexact_columns[TILE_N / warp_size];
  launch_dependents();
  if (threadIdx.x < TILE_N / warp_size) inexact_columns[threadIdx.x] = 0;
  const BlockTile tile(a, b, g, k_per_split);
  f32* slices = reinterpret_cast<f32*>(memory + 4 * plane_bytes);
  Pipeline pipeline(tile, g, slices);
  Splitter splitter;
  f32 totals[lane_sums] = {};

  // Each round multiplies one slice and splits the next. The two warpgroups do so in opposite orders, so that they take
  // turns on the tensor cores (ping-pong).
  const bool splits_first = warp_uniform(threadIdx.x / warpgroup_threads) == 1;
  PiecesOfA pieces[2];
  const auto prepare = [&](int side) {
    splitter.split_slice(pipeline, pieces[side], memory + side * 2 * plane_bytes);
    pipeline.fetch();
  };
  int slices_left = tile.slices();
  const auto round = [&](int side) {
    const bool goes_on = --slices_left > 0;
    pipeline.advance();
    if (goes_on && splits_first) prepare(1 - side);
    multiply(totals, pieces[side], memory + side * 2 * plane_bytes);
    if (goes_on && !splits_first) prepare(1 - side);
    return goes_on;
  };
  pipeline.advance();
  prepare(0);
  while (round(0) && round(1)) continue;
  splitter.correct_bias(totals, inexact_columns);

  bool doubted = false;
#pragma unroll
  for (int i = 0; i < lane_sums; ++i) {
    doubted |= is_inside(tile, i) && !isfinite(totals[i]);
    totals[i] *= 1 / (prescale * prescale);
  }
  if (__syncthreads_or(doubted)) multiply_in_f64(totals, tile, g, slices);
  store_tile(totals, tile, g, {c, g.c, alpha, beta, addend, addend_strides}, reinterpret_cast<f32*>(memory));
}
