// The guard's fast path, for ordinary data. It matters because the tensor cores are idle during the epilogue.
//
// For each four adjacent sums, a lane tests only the smallest, against the strictest limit of the four columns. If
// every test passes, the full guard would have trusted every sum and stored the same bits.

#include "backends/cuda/matmul/kernels/guard.cuh"

// The form of the addend. Like ALIGNED and ALPHA_IS_ONE it is a constant, since even code that is skipped would slow
// a short product by 1%.
enum class Addend { none, row, matrix, unaligned };
constexpr Addend addend = Addend::ADDEND;

// Unlike fminf, this keeps a NaN.
__device__ inline f32 min_nan(f32 x, f32 y) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}

// Non-negative floats compare as their bit patterns do.
__device__ inline f32 warp_max(f32 value) {
  return __uint_as_float(__reduce_max_sync(all_lanes, __float_as_uint(value)));
}
__device__ inline f32 warp_min(f32 value) {
  return __uint_as_float(__reduce_min_sync(all_lanes, __float_as_uint(value)));
}

// A lane's columns of `strips` strips side by side. Each lane reads the statistics of one quad, and the warp shares
// them.
template <int strips>
struct Columns {
  static constexpr int quads = 4 * strips;

  __device__ explicit Columns(const LineStats* stats) {
    const int lane = threadIdx.x % warp_size;
    f32 own[4], most_faint = 0, most_squared_norm = 0;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const LineStats line = stats[lane % (4 * quads) * 4 + j];
      own[j] = line.squared_norm == 0 ? 0 : line.inexact != 0 ? line.unscale : -line.unscale;
      most_faint = fmaxf(most_faint, line.faint), most_squared_norm = fmaxf(most_squared_norm, line.squared_norm);
      least_unscale = fminf(least_unscale, line.unscale), most_unscale = fmaxf(most_unscale, line.unscale);
    }
    least_unscale = warp_min(least_unscale), most_unscale = warp_max(most_unscale);
#pragma unroll
    for (int q = 0; q < quads; ++q) {
      const auto of_quad = [&](f32 value) { return __shfl_sync(all_lanes, value, 4 * q + lane % 4); };
      faint[q] = of_quad(most_faint), squared_norm[q] = of_quad(most_squared_norm);
#pragma unroll
      for (int j = 0; j < 4; ++j) scales[q][j] = of_quad(own[j]);
    }
  }

  f32 scales[quads][4];                   // a column's `unscale`, but negative if it is exact, and 0 if it is all zeros
  f32 faint[quads], squared_norm[quads];  // the most in each quad
  f32 least_unscale = 0x1p127f, most_unscale = 0;
};

template <int strips>
__device__ bool trusts_all(const Row (&rows)[2], const Columns<strips>& columns, const f32* sums) {
  bool trusted = true;
  for (const Row& row : rows) trusted &= row.can_unscale(columns.least_unscale) & row.can_unscale(columns.most_unscale);
#pragma unroll
  for (int q = 0; q < columns.quads; ++q) {
    f32 least[2] = {0x1p127f, 0x1p127f};
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      // A column of zeros gives 0, or NaN where that is right.
      if (columns.scales[q][j] == 0) continue;
      for (int r = 0; r < 2; ++r) least[r] = min_nan(least[r], fabsf(sums[sum_index(r, q, j)]));
    }
    for (int r = 0; r < 2; ++r) trusted &= rows[r].is_large(least[r], columns.faint[q], columns.squared_norm[q]);
  }
  return __all_sync(all_lanes, trusted);
}

// A lane's part of one row of an aligned addend, as far as `room` columns. The loads are volatile, so that the compiler
// does not sink them below a branch.
template <int quads>
__device__ void load_addend(Quad<f32> (&into)[quads], const f32* row, int room) {
#pragma unroll
  for (int q = 0; q < quads; ++q) {
    f32* v = into[q].at;
    if (16 * q >= room) continue;
    asm volatile("ld.global.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3])
                 : "l"(row + 16 * q)
                 : "memory");
  }
}

// Bypasses the L1 cache, so as not to evict the line statistics.
__device__ inline void store_quad(f32* at, const f32* v) {
  asm volatile("st.global.L1::no_allocate.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(at), "f"(v[0]), "f"(v[1]), "f"(v[2]),
               "f"(v[3])
               : "memory");
}

// Four neighbouring lanes store a row, each from its own first column. Value by value, an unaligned row would take
// four times as many writes to L2, so each lane stores the aligned four that start in its quad.
template <int quads>
__device__ void store_row(f32* row, const Quad<f32> (&own)[quads], int room) {
  const int place = threadIdx.x % 4, shift = ALIGNED ? 0 : -(reinterpret_cast<u64>(row) / 4) % 4;
#pragma unroll
  for (int q = 0; q < quads; ++q) {
    f32 window[7] = {own[q].at[0], own[q].at[1], own[q].at[2], own[q].at[3]};
#pragma unroll
    for (int j = 0; j < 3 && !ALIGNED; ++j)
      window[4 + j] = __shfl_sync(all_lanes, place == 0 ? own[(q + 1) % quads].at[j] : own[q].at[j], place + 1, 4);
#pragma unroll
    for (int step = 1; step <= 2; ++step) {
#pragma unroll
      for (int j = 0; j + step < 7; ++j) window[j] = shift & step ? window[j + step] : window[j];
    }
    if (16 * q < room && (q < quads - 1 || place < 3 || shift == 0)) store_quad(row + 16 * q + shift, window);
  }
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    if (shift == 0 || room <= 0) continue;
    if (place == 0 && j < shift) row[j] = own[0].at[j];
    if (place == 3 && j >= shift) row[16 * (quads - 1) + j] = own[quads - 1].at[j];
  }
}

// The same at the output's right edge, which may cut a quad.
template <int quads>
__device__ void store_ragged_row(f32* row, const Quad<f32> (&own)[quads], int room) {
#pragma unroll
  for (int c = 0; c < 4 * quads; ++c) {
    if (c / 4 * 16 + c % 4 < room) row[c / 4 * 16 + c % 4] = own[c / 4].at[c % 4];
  }
}

// Stores `strips` strips side by side, if the guard would trust every sum.
template <int strips>
__device__ bool try_fast_path(const TensorJob& job, const Strip& first, const f32* sums) {
  constexpr int quads = Columns<strips>::quads, width = strips * strip_columns;
  const int columns_inside = min(job.g.n - first.left(), i64{width});
  const bool has_whole_quads = columns_inside == width || (ALIGNED && columns_inside % 4 == 0);
  const bool is_ragged = !ALIGNED && addend == Addend::none && !has_whole_quads;
  if (addend == Addend::unaligned || job.g.c.column != 1 || !(has_whole_quads || is_ragged)) return false;

  const int lane = threadIdx.x % warp_size;
  const i64 top = first.top() + row_of(lane, 0);
  const Output<f32> corner = job.c.from(first.tile.batch, top, first.left() + column_of(lane, 0));
  const auto room = [&](int r) { return top + 2 * r < job.g.m ? columns_inside - column_of(lane, 0) : 0; };
  const Row rows[2] = {lane_row(job, first, lane, 0), lane_row(job, first, lane, 1)};
  const Columns<strips> columns(first.column_stats(job));
  Quad<f32> added[quads] = {};
  if (addend != Addend::none) load_addend(added, corner.addend, room(0));
  if (!trusts_all(rows, columns, sums)) return false;

#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const Output<f32> row = corner.from(0, 2 * r, 0);
    Quad<f32> outputs[quads];
#pragma unroll
    for (int c = 0; c < 4 * quads; ++c) {
      const f32 scale = columns.scales[c / 4][c % 4];
      const f32 product = rows[r].output(sums[sum_index(r, c / 4, c % 4)], fabsf(scale), scale > 0);
      const f32 alone = ALPHA_IS_ONE ? product : row.alpha * product;
      outputs[c / 4].at[c % 4] = addend == Addend::none ? alone : row.scaled(product, added[c / 4].at[c % 4]);
    }
    if (addend == Addend::matrix && r == 0) load_addend(added, corner.from(0, 2, 0).addend, room(1));
    is_ragged ? store_ragged_row(row.data, outputs, room(r)) : store_row(row.data, outputs, room(r));
  }
  if (lane < strips) job.verdicts[first.number(job) + lane] = 0;
  return true;
}
