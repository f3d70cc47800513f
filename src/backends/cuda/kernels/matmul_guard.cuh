// The guard: decides, output by output, whether a sum from the tensor cores can be trusted, and stores it if so.
//
// A faint value errs by at most 2^-25 of a scaled unit. By Cauchy and Schwarz, the faint values of a row cost a sum at
// most 2^-25 * sqrt(their count * the column's sum of squares), and likewise for a column's. |sum| is never more than
// |A||B|, so a sum that is large beside that cost keeps the promise. So does a zero, if the row's values end before
// the column's begin or the other way round. Any other is left for matmul_repair.
//
// A warp judges a strip of 16 x 64 outputs, and leaves a verdict: 0 if it trusts them all, the places of up to four
// that it does not, or `whole_strip`.

#include "matmul_halves.cuh"

constexpr int strip_rows = 16;
constexpr int strip_columns = 64;
constexpr int strips_in_tile = panel_lines / strip_rows * (panel_lines / strip_columns);
constexpr int strip_sums = strip_rows * strip_columns / warp_size;
constexpr int most_named = 4;
constexpr u64 whole_strip = ~u64{0};

// What the plain case adds. It is a constant, since even code that is skipped would slow a short product by 1%.
enum class Addend { none, row, matrix, unaligned };
constexpr Addend addend = Addend::ADDEND;

// A strip within the output's tiles of 128 x 128.
struct Strip {
  TilePosition tile;
  int row;  // of its corner, within the tile
  int column;

  __device__ i64 number(const TensorJob& job) const {
    const i64 tile_number = (i64{tile.batch} * job.a_halves.bands + tile.row) * job.b_halves.bands + tile.column;
    return tile_number * strips_in_tile + in_tile(row, column);
  }

  __device__ static int in_tile(int row, int column) { return row / strip_rows * 2 + column / strip_columns; }

  __device__ static Strip numbered(const TensorJob& job, i64 number) {
    const u32 tile = number / strips_in_tile, across = job.b_halves.bands, down = job.a_halves.bands;
    const int within = number % strips_in_tile;
    return {{tile / across / down, tile / across % down, tile % across},
            within / 2 * strip_rows,
            within % 2 * strip_columns};
  }
};

// The tensor cores leave a lane with two rows by four quads of columns: its sums 8q + 2r + {0, 1, 4, 5}.
__device__ inline int row_of(int lane, int r) { return line_in_slot(lane / 4 + 8 * r); }
__device__ inline int column_of(int lane, int q) { return 16 * q + lane % 4 * 4; }
__device__ constexpr int sum_index(int r, int q, int j) { return 8 * q + 2 * r + j / 2 * 4 + j % 2; }

// Turns each lane's mask of doubted outputs, bit 16r + 4q + j, into the verdict.
__device__ inline u64 name_doubts(u32 doubted, Doubts* doubts) {
  const int lane = threadIdx.x % warp_size;
  const int count = __reduce_add_sync(all_lanes, __popc(doubted));
  if (lane == 0) atomicAdd(count > most_named ? &doubts->strips : &doubts->elements, count > most_named ? 1 : count);
  if (count > most_named) return whole_strip;
  u64 verdict = 0;
  for (int named = 0; named < count; ++named) {
    const int owner = __ffs(__ballot_sync(all_lanes, doubted != 0)) - 1;
    const int bit = __shfl_sync(all_lanes, __ffs(doubted) - 1, owner);
    verdict = verdict << 16 | row_of(owner, bit / 16) * strip_columns + column_of(owner, bit / 4 % 4) + bit % 4 + 1;
    if (lane == owner) doubted &= doubted - 1;
  }
  return verdict;
}

// A lane's outputs of a strip: [4r + q].
struct LaneOutputs {
  Quad<f32> quads[8];
};

// A mask of the outputs that have a factor of zero in every term. An infinity or a NaN has made such an output NaN.
__device__ inline u32 sure_zeros(const TensorJob& job, u32 batch, i64 top, i64 left, const LaneOutputs& outputs) {
  const LineSpan* rows = job.a_halves.spans + job.a_halves.band_index(batch, 0) * panel_lines + top;
  const LineSpan* columns = job.b_halves.spans + job.b_halves.band_index(batch, 0) * panel_lines + left;
  u32 zeros = 0;
#pragma unroll
  for (int c = 0; c < 16; ++c) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const bool misses = rows[2 * r].misses(columns[c / 4 * 16 + c % 4], job.g.k);
      zeros |= u32(misses & (outputs.quads[4 * r + c / 4].at[c % 4] == 0)) << 16 * r + c;
    }
  }
  return zeros;
}

// Every case but the plain one. It is a call, since a copy for each strip would overflow the instruction cache.
__device__ __noinline__ u64 store_with_care(const TensorJob& job, u32 batch, i64 top, i64 left, u32 doubted,
                                            LaneOutputs outputs) {
  const i64 rows_left = job.g.m - top, columns_left = job.g.n - left;
  u32 columns = 0;
  for (int q = 0; q < 4; ++q) columns |= first_of_four(columns_left - 16 * q) << 4 * q;
  const u32 inside = (rows_left > 0 ? columns : 0) | (rows_left > 2 ? columns << 16 : 0);
  doubted &= inside;
  if (doubted != 0) doubted &= ~sure_zeros(job, batch, top, left, outputs);
  const u64 verdict = __any_sync(all_lanes, doubted != 0) ? name_doubts(doubted, job.doubts) : 0;
  if (verdict == whole_strip) return verdict;

  // What is not stored keeps its old value, which the repair needs when beta is not zero.
  const Output<f32> corner = job.c.from(batch, top, left);
#pragma unroll
  for (int quad = 0; quad < 8; ++quad) {
    corner.from(0, quad / 4 * 2, quad % 4 * 16).store(outputs.quads[quad], (inside & ~doubted) >> 4 * quad & 0b1111);
  }
  return verdict;
}

// A lane's part of one row of an aligned addend.
struct AddendRow {
  Quad<f32> quads[4] = {};

  __device__ void load(const f32* first) {
#pragma unroll
    for (int q = 0; q < 4; ++q) quads[q] = *reinterpret_cast<const Quad<f32>*>(first + 16 * q);
  }
};

// The plain case: every output is trusted and inside the matrix, and the rows are aligned.
__device__ inline void store_plainly(const Output<f32>& corner, LaneOutputs outputs, AddendRow added) {
  if (addend != Addend::none) {
#pragma unroll
    for (int i = 0; i < strip_sums; ++i) {
      if (i == strip_sums / 2 && addend == Addend::matrix) added.load(corner.from(0, 2, 0).addend);
      f32& output = outputs.quads[i / 4].at[i % 4];
      output = corner.scaled(output, added.quads[i / 4 % 4].at[i % 4]);
    }
  } else if (corner.alpha != 1) {
#pragma unroll
    for (int i = 0; i < strip_sums; ++i) outputs.quads[i / 4].at[i % 4] *= corner.alpha;
  }
#pragma unroll
  for (int quad = 0; quad < 8; ++quad)
    *reinterpret_cast<Quad<f32>*>(corner.data + quad / 4 * 2 * corner.strides.row + quad % 4 * 16) =
        outputs.quads[quad];
}

__device__ inline void prefetch_line(const void* address) { asm volatile("prefetch.global.L1 [%0];" ::"l"(address)); }

// Brings a strip's facts, and its part of the addend, into the L1 cache. Fetched on demand, they would cost several
// trips to L2 in a row.
__device__ inline void prefetch_facts(const TensorJob& job, const Strip& strip) {
  const int lane = threadIdx.x % warp_size;
  const auto prefetch = [&](const Halves& halves, u32 band, int line) {
    prefetch_line(halves.facts + halves.band_index(strip.tile.batch, band) * panel_lines + line);
  };
  prefetch(job.a_halves, strip.tile.row, strip.row + lane / 2);
  prefetch(job.b_halves, strip.tile.column, strip.column + lane * 2);
  if (addend == Addend::none) return;
  const i64 row = min(i64{strip.tile.row} * panel_lines + strip.row + lane / 2, job.g.m - 1);
  const i64 column = min(i64{strip.tile.column} * panel_lines + strip.column + lane % 2 * 32, job.g.n - 1);
  prefetch_line(job.c.from(strip.tile.batch, row, column).addend);
}

// Takes a lane's 32 sums of a strip, over all of K.
__device__ inline void judge_and_store(const TensorJob& job, const Strip& strip, const f32* sums) {
  const int lane = threadIdx.x % warp_size;
  const int row = strip.row + row_of(lane, 0), column = strip.column + column_of(lane, 0);
  const LineFacts* row_facts =
      job.a_halves.facts + job.a_halves.band_index(strip.tile.batch, strip.tile.row) * panel_lines + row;
  const LineFacts* column_facts =
      job.b_halves.facts + job.b_halves.band_index(strip.tile.batch, strip.tile.column) * panel_lines + column;

  const i64 top = i64{strip.tile.row} * panel_lines + row, left = i64{strip.tile.column} * panel_lines + column;
  const bool is_plain =
      job.has_aligned_rows && addend != Addend::unaligned && top + 2 < job.g.m && left + 3 * 16 + 4 <= job.g.n;

  // The addend's first row is on its way while the sums are judged. A bias has no other. Behind a branch the load
  // would be put off, so a lane that has no use for it reads some facts instead.
  AddendRow added;
  if (addend == Addend::row || addend == Addend::matrix)
    added.load(is_plain ? job.c.from(strip.tile.batch, top, left).addend : &column_facts->unscale);

  LineFacts rows[2] = {row_facts[0], row_facts[2]};
  for (LineFacts& facts : rows) facts.faint *= job.caution, facts.energy *= job.caution, facts.inexact *= job.shrinkage;
  u32 doubted = 0;
  LaneOutputs outputs;
#pragma unroll
  for (int c = 0; c < 16; ++c) {
    const LineFacts across = column_facts[c / 4 * 16 + c % 4];
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const f32 sum = sums[sum_index(r, c / 4, c % 4)];
      const f32 least_square = fmaf(rows[r].faint, across.energy, rows[r].energy * across.faint);
      const f32 unscale = rows[r].unscale * across.unscale;
      // The two powers of two may together leave the range of a float, although the output does not.
      const bool trusted = sum * sum >= least_square && unscale > 0 && unscale <= 0x1p127f;
      if (!trusted) doubted |= 1u << 16 * r + c;
      // Lines that halves hold exactly, such as small whole numbers, may well have an exact sum, which must stay so.
      outputs.quads[4 * r + c / 4].at[c % 4] = fmaf(sum, rows[r].inexact * across.inexact, sum) * unscale;
    }
  }

  u64 verdict = 0;
  if (__all_sync(all_lanes, is_plain && doubted == 0)) {
    store_plainly(job.c.from(strip.tile.batch, top, left), outputs, added);
  } else {
    verdict = store_with_care(job, strip.tile.batch, top, left, doubted, outputs);
  }
  if (lane == 0) job.verdicts[strip.number(job)] = verdict;
}

// A lane's first four sums of a strip within one part of a split K. Each next four lie a warp further on.
__device__ inline Quad<f32>* part_of(const TensorJob& job, i64 strip, u32 split) {
  return job.parts + (strip * job.splits + split) * (strip_sums / 4 * warp_size) + threadIdx.x % warp_size;
}

// What a multiplying kernel does with a finished strip.
__device__ inline void finish_strip(const TensorJob& job, const Strip& strip, u32 split, const f32* sums) {
#if SPLIT_K
  Quad<f32>* part = part_of(job, strip.number(job), split);
#pragma unroll
  for (int q = 0; q < strip_sums / 4; ++q)
    part[q * warp_size] = {sums[4 * q], sums[4 * q + 1], sums[4 * q + 2], sums[4 * q + 3]};
#else
  judge_and_store(job, strip, sums);
#endif
}

#if SPLIT_K

// A warp a strip: adds the parts in a fixed order, so that the same call always gives the same bits.
extern "C" __global__ void matmul_join_parts(const __grid_constant__ TensorJob job) {
  const i64 number = (i64{blockIdx.x} * blockDim.x + threadIdx.x) / warp_size;
  const Strip strip = Strip::numbered(job, number);
  wait_for_earlier_kernels();
  release_next_kernel();
  prefetch_facts(job, strip);
  f32 sums[strip_sums] = {};
#pragma unroll 4
  for (u32 split = 0; split < job.splits; ++split) {
    const Quad<f32>* part = part_of(job, number, split);
#pragma unroll
    for (int q = 0; q < strip_sums / 4; ++q) {
      const Quad<f32> four = part[q * warp_size];
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[4 * q + j] += four.at[j];
    }
  }
  judge_and_store(job, strip, sums);
}

#endif
