// The epilogue of the one-pass kernels.
//
// The sums go through shared memory, so that a warp stores 32 neighbours at a time at any alignment. On the way they
// return from their positions to their lines, and a cluster's partial sums are added.

#include "backends/cuda/matmul/kernels/fragments.cuh"

// A *run* is a row of the tile, or a column if those are contiguous in the output. Shared memory holds the runs in
// their order, and the positions along each.
constexpr int row_pitch = TILE_N + 2, column_pitch = TILE_M + 2;

constexpr int warps = block_threads / warp_size;

using Pair = Vector<Real, 2>;

// What the block of this rank has at the same place in its shared memory.
__device__ inline Pair load_from_rank(const Pair* place, u32 rank) {
#if __CUDA_ARCH__ >= 900
  asm("mapa.u64 %0, %0, %1;" : "+l"(place) : "r"(rank));
#endif
  return *place;
}

// Replaces a block's share of its partial sums by their total over the cluster, added in the order of rank.
template <int most_blocks>
__device__ void add_over_cluster(Pair* share, int pairs, u32 cluster) {
  constexpr int at_once = 16 / most_blocks;
#pragma unroll 1
  for (int first = threadIdx.x; first < pairs; first += at_once * block_threads) {
    Pair sums[at_once] = {};
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const int rank = i / at_once, pair = first + i % at_once * block_threads;
      const Pair more = rank < cluster && pair < pairs ? load_from_rank(share + pair, rank) : Pair{};
      for (int j = 0; j < 2; ++j) sums[i % at_once].at[j] += more.at[j];
    }
#pragma unroll
    for (int i = 0; i < at_once; ++i) {
      if (first + i * block_threads < pairs) share[first + i * block_threads] = sums[i];
    }
  }
}

// The usual case: a warp stores contiguous runs, with no addend. This may read a few runs past the last.
template <int side, int pitch, class Wanted>
__device__ void store_runs(Real* into, i64 stride, const Real* from, int runs, int length, Real alpha, Wanted wanted) {
  constexpr int groups = ceil_div(side, warp_size), at_once = 4;
  stride *= warps;
#pragma unroll 1
  for (int done = 0; done < runs; done += at_once * warps) {
    Real values[at_once * groups];
#pragma unroll
    for (int n = 0; n < at_once * groups; ++n)
      values[n] = alpha * from[(done + n / groups * warps) * pitch + n % groups * warp_size];
#pragma unroll
    for (int i = 0; i < at_once; ++i, into += stride) {
      asm volatile("" : "+l"(into));
#pragma unroll
      for (int j = 0; j < groups; ++j) {
        const int run = done + i * warps, along = j * warp_size;
        store_if(run < runs && along < length && wanted(run, along), into + along, values[i * groups + j]);
      }
    }
  }
}

// Stores the outputs for which `wanted(row, column)` holds. `memory` must hold a padded tile, and is overwritten.
template <class Wanted>
__device__ void store_through(Real* memory, const Real (&sums)[lane_sums], const BlockTile& tile, const Geometry& g,
                              const Output<Real>& corner, u32 cluster, Wanted wanted) {
  const bool by_rows = corner.strides.column == 1 || corner.strides.row != 1;
  cp_async_wait<0>();
  tile_sync();
  int position;
  if (__builtin_expect(by_rows, true)) {
#pragma unroll
    for (int i = 0; i < lane_sums; i += 2)
      *reinterpret_cast<Pair*>(memory + SlicesA::line_at(row_of(i), g.a) * row_pitch + column_of(i)) = {sums[i],
                                                                                                        sums[i + 1]};
    position = SlicesB::position_of(lane(), g.b);
  } else {
#pragma unroll
    for (int i = 0; i < lane_sums; ++i)
      memory[SlicesB::line_at(column_of(i), g.b) * column_pitch + row_of(i)] = sums[i];
    position = SlicesA::position_of(lane(), g.a);
  }

  const int pitch = by_rows ? row_pitch : column_pitch, length = (by_rows ? tile.columns : tile.rows) - lane();
  int run = 0, end = by_rows ? tile.rows : tile.columns;
  if (__builtin_expect(cluster > 1, false)) {
    const int share = __float2int_ru(__fdividef(end, cluster) - 0.01f);
    run = tile.split * share, end = min(end, run + share);
    cluster_sync();
    Pair* const own = reinterpret_cast<Pair*>(memory + run * pitch);
    cluster <= 4 ? add_over_cluster<4>(own, (end - run) * pitch / 2, cluster)
                 : add_over_cluster<8>(own, (end - run) * pitch / 2, cluster);
    cluster_arrive_relaxed();
  }
  tile_sync();

  constexpr int groups = ceil_div(TILE_M > TILE_N ? TILE_M : TILE_N, warp_size), at_once = 4;
  const auto oriented = [&](OutputStrides s) { return by_rows ? s : OutputStrides{0, s.column, s.row}; };
  const OutputStrides to = oriented(corner.strides);
  run += threadIdx.x / warp_size;
  const Real* from = memory + run * pitch + position;
  Real* into = corner.data + to.offset(0, run, lane());
  const auto is_wanted = [&](int ahead, int along) {
    return by_rows ? wanted(run + ahead, along + lane()) : wanted(along + lane(), run + ahead);
  };
  if (__builtin_expect(corner.beta == 0 && to.column == 1, true)) {
    by_rows ? store_runs<TILE_N, row_pitch>(into, to.row, from, end - run, length, corner.alpha, is_wanted)
            : store_runs<TILE_M, column_pitch>(into, to.row, from, end - run, length, corner.alpha, is_wanted);
  } else {
    const auto is_stored = [&](int i, int j) {
      return run + i * warps < end && j * warp_size < length && is_wanted(i * warps, j * warp_size);
    };
    // The addend may be the output, so several runs of it are read before any is stored.
    const OutputStrides added = oriented(corner.addend_strides);
#pragma unroll 1
    for (; run < end; run += at_once * warps, from += at_once * warps * pitch) {
      Real addends[at_once * groups];
#pragma unroll
      for (int n = 0; n < at_once * groups; ++n) {
        const int i = n / groups, j = n % groups;
        if (corner.beta != 0 && is_stored(i, j))
          addends[n] = corner.addend[added.offset(0, run + i * warps, j * warp_size + lane())];
      }
#pragma unroll
      for (int n = 0; n < at_once * groups; ++n) {
        const int i = n / groups, j = n % groups;
        if (!is_stored(i, j)) continue;
        const Real sum = from[i * warps * pitch + j * warp_size];
        corner.data[to.offset(0, run + i * warps, j * warp_size + lane())] =
            corner.beta == 0 ? corner.alpha * sum : corner.scaled(sum, addends[n]);
      }
    }
  }
  // No block may leave while another can still read its memory.
  if (cluster > 1) cluster_wait();
}

__device__ inline void store_tile(Real (&sums)[lane_sums], const BlockTile& tile, const Geometry& g, Output<Real> out,
                                  u32 cluster, Real* memory) {
  out = out.from((cluster > 1 ? 0 : tile.split) * g.batches + tile.batch, tile.top, tile.left);
  // Aligned pairs of f64 already fill whole sectors straight from the registers.
  const bool is_direct = sizeof(Real) == 8 && cluster == 1 && out.strides.column == 1 &&
                         (reinterpret_cast<u64>(out.data) / 8 | out.strides.row | tile.columns) % 2 == 0;
  if (!is_direct) return store_through(memory, sums, tile, g, out, cluster, [](int, int) { return true; });

  const Output<Real> own = out.from(0, row_of(0), column_of(0));
  const auto at = [&](int i) { return own.from(0, row_of(i) - row_of(0), column_of(i) - column_of(0)); };
  const auto is_inside = [&](int i) { return row_of(i) < tile.rows && column_of(i) < tile.columns; };
  if (out.beta != 0) {
#pragma unroll
    for (int i = 0; i < lane_sums; ++i) sums[i] = out.scaled(sums[i], is_inside(i) ? *at(i).addend : 0);
  } else if (out.alpha != 1) {
#pragma unroll
    for (int i = 0; i < lane_sums; ++i) sums[i] *= out.alpha;
  }
#pragma unroll
  for (int i = 0; i < lane_sums; i += 2) {
    if (is_inside(i)) *reinterpret_cast<Vector<Real, 2>*>(at(i).data) = {sums[i], sums[i + 1]};
  }
}
