// The tile scheduler of wgmma.cu and mma.cu.
//
// A tile is BANDS x 128 rows by COLUMNS, and the blocks of a cluster take tiles side by side. Most tiles are one task.
// Those of a partial last wave would keep only a few multiprocessors busy, so they use split-K: each becomes several
// tasks, whose partial sums matmul_reduce_strips adds up.

#include "backends/cuda/matmul/kernels/guard.cuh"

constexpr int tiles_in_band = panel_lines / COLUMNS;
constexpr int strips_across = COLUMNS / strip_columns;
constexpr int strips_in_task = BANDS * panel_lines / strip_rows * strips_across;

// One block's tile, over all of K or one split of it.
struct Task {
  // Tasks are numbered for a whole cluster, and `rank` picks its block.
  __device__ Task(const TensorJob& job, u32 number, u32 rank) {
    first_panel = 0, end_panel = job.k_panels;
    is_split_k = number >= job.whole_tiles;
    if (is_split_k) {
      const u32 split_k_tile = (number - job.whole_tiles) / job.k_splits,
                split = (number - job.whole_tiles) % job.k_splits;
      number = job.whole_tiles + split_k_tile;
      partial = (split_k_tile * CLUSTER + rank) * job.k_splits + split;
      first_panel = split * job.panels_per_split;
      end_panel = min(job.k_panels, first_panel + job.panels_per_split);
    }
    const u32 down = (job.a_halves.bands + BANDS - 1) / BANDS;
    const u32 across = (job.b_halves.bands * tiles_in_band + CLUSTER - 1) / CLUSTER;
    tile = job.is_symmetric ? triangle_position(number, down, 8) : tile_position(number, down, across, 8);
    tile.row *= BANDS;
    const u32 column = tile.column * CLUSTER + rank;
    tile.column = column / tiles_in_band;
    first_column = column % tiles_in_band * COLUMNS;
    bands = min(BANDS, job.a_halves.bands - tile.row);
  }

  // A block past the last column has none, but still multicasts its share of A.
  __device__ bool has_outputs(const TensorJob& job) const { return tile.column < job.b_halves.bands; }

  // A task's strips are counted along each row of them, from the top.
  __device__ Strip strip(u32 number) const {
    const u32 row = number / strips_across * strip_rows, column = first_column + number % strips_across * strip_columns;
    return {{tile.batch, tile.row + row / panel_lines, tile.column}, int(row % panel_lines), int(column)};
  }

  // A lane's first four sums of a strip, in this split or a later one. The next four are `warp_size` quads further on.
  __device__ Quad<f32>* sums_of(const TensorJob& job, u32 strip, u32 later = 0) const {
    return job.partials + ((partial + later) * strips_in_task + strip) * (strip_sums / 4 * warp_size) +
           threadIdx.x % warp_size;
  }

  TilePosition tile;
  u32 bands, first_column, first_panel, end_panel;
  bool is_split_k;
  u32 partial = 0;
};
