// Computes, from the original values, the outputs that the guard did not trust. For ordinary data there are none, and
// the kernel ends at once.

#include "backends/cuda/matmul/kernels/guard.cuh"

static_assert(TILE_M == panel_lines && TILE_N == panel_lines);

__device__ void repair_element(const TensorJob& job, const Strip& strip, int place) {
  const Geometry& g = job.g;
  const i64 batch = strip.tile.batch;
  const i64 row = strip.top() + place / strip_columns, column = strip.left() + place % strip_columns;
  const f32 sum =
      block_sum(partial_dot(job.a + batch * g.a.batch + row * g.a.line, job.b + batch * g.b.batch + column * g.b.line,
                            g, threadIdx.x, g.k, blockDim.x));
  if (threadIdx.x == 0) job.c.from(batch, row, column).store(sum);
}

__device__ inline u32 tile_count(const TensorJob& job) {
  const u32 down = job.a_halves.bands;
  return job.g.batches * (job.is_symmetric ? down * (down + 1) / 2 : down * job.b_halves.bands);
}

// A block has up to 64 tiles.
__device__ inline TilePosition own_tile(const TensorJob& job, u32 bit) {
  const u32 number = blockIdx.x + bit * gridDim.x, down = job.a_halves.bands;
  return job.is_symmetric ? triangle_position(number, down, 8) : tile_position(number, down, job.b_halves.bands, 8);
}

// Which outputs of a tile are to be stored.
struct WholeStrips {
  __device__ WholeStrips(const TensorJob& job, TilePosition tile) {
    const u32 lane = threadIdx.x % warp_size;
    mask = __ballot_sync(
        all_lanes,
        lane < strips_in_tile && (job.is_abandoned() || job.verdicts[Strip{tile}.number(job) + lane] == whole_strip));
  }

  __device__ bool operator()(int row, int column) const { return mask >> Strip::in_tile(row, column) & 1; }

  u32 mask;
};

// Repairs the single outputs that verdicts name. Returns a bit for each of the block's tiles that has whole strips
// left.
__device__ inline u64 repair_elements(const TensorJob& job) {
  __shared__ u64 verdicts[strips_in_tile];
  grid_dependency_wait();
  launch_dependents();
  const bool is_abandoned = job.is_abandoned();
  if (job.doubts->elements == 0 && job.doubts->strips == 0 && !is_abandoned) return 0;

  u64 todo = 0;
  for (u32 bit = 0; blockIdx.x + bit * gridDim.x < tile_count(job); ++bit) {
    todo |= u64{is_abandoned} << bit;
    if (is_abandoned) continue;
    const TilePosition tile = own_tile(job, bit);
    const u64 own = threadIdx.x < strips_in_tile ? job.verdicts[Strip{tile}.number(job) + threadIdx.x] : 0;
    if (!__syncthreads_or(own != 0)) continue;
    if (threadIdx.x < strips_in_tile) verdicts[threadIdx.x] = own;
    if (__syncthreads_or(own == whole_strip)) todo |= u64{1} << bit;
    for (int strip = 0; strip < strips_in_tile; ++strip) {
      for (u64 places = verdicts[strip]; places != 0 && places != whole_strip; places >>= 16)
        repair_element(job, {tile, strip / 2 * strip_rows, strip % 2 * strip_columns}, (places & 0xffff) - 1);
    }
  }
  return todo;
}
