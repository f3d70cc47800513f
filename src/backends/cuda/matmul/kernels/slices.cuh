// A multistage cp.async pipeline from global to shared memory. Each stage holds a slice (a k-tile) of TILE_K steps of
// both operands, in their own layout: no value is converted or transposed on the way.

#include "backends/cuda/matmul/kernels/async_copy.cuh"
#include "backends/cuda/matmul/kernels/geometry.cuh"

using Real = REAL;

constexpr int block_threads = TILE_M / THREAD_M * (TILE_N / THREAD_N);

// Unlike an `if`, this never becomes a branch, so the copies can interleave with the multiplies.
template <int bytes>
__device__ void cp_async_if(bool wanted, u32 into, const void* from) {
  if constexpr (bytes == 16) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p cp.async.cg.shared.global.L2::256B [%1], [%2], 16; }" ::"r"(
                     u32{wanted}),
                 "r"(into), "l"(from)
                 : "memory");
  } else {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p cp.async.ca.shared.global.L2::256B [%1], [%2], %3; }" ::"r"(
                     u32{wanted}),
                 "r"(into), "l"(from), "n"(bytes)
                 : "memory");
  }
}

// With `aligned`, each copy is a vector of 16 bytes, and none crosses the last line.
template <int lines, bool along_k, bool aligned>
class Slices {
  // A slice is `height` rows of `width` values that are neighbours in memory. The padding spreads a warp's eight lines
  // by four steps over all the banks.
  static constexpr int width = along_k ? TILE_K : lines;
  static constexpr int height = along_k ? lines : TILE_K;
  static constexpr int pitch = width + (along_k || sizeof(Real) == 8 ? 4 : 8);

 public:
  static constexpr int size = height * pitch;

  __device__ static constexpr int place(int line, int step) {
    return along_k ? line * pitch + step : step * pitch + line;
  }

  __device__ Slices(const Real* corner, const OperandStrides& strides, int lines_left, const Real* first_slice)
      : strides_(strides),
        lines_left_(lines_left - (along_k ? own_row() : own_column())),
        into_(__cvta_generic_to_shared(first_slice + own_row() * pitch + own_column())),
        next_(corner + own_row() * row_stride() + own_column() * column_stride()) {}

  // Fills the first slice from `ahead` steps on, where only `steps` lie within K. The others become zero.
  __device__ void fetch_short(i64 ahead, int steps) const {
    const int steps_left = steps - (along_k ? own_column() : own_row());
    const Real* from = next_ + ahead * strides_.k;
#pragma unroll
    for (int row = 0; row < height; row += threads_down, from += threads_down * row_stride()) {
#pragma unroll
      for (int column = 0; column < width; column += threads_across * vector_width) {
        if (!is_wanted(row, column, lines_left_)) continue;
        const int valid = along_k            ? min(max(steps_left - column, 0), vector_width)
                          : row < steps_left ? vector_width
                                             : 0;
        cp_async<vector_width * sizeof(Real)>(__cvta_shared_to_generic(into_ + (row * pitch + column) * sizeof(Real)),
                                              from + column * column_stride(), valid * sizeof(Real));
      }
    }
  }

  // One of `portions` portions of the next whole slice, which goes `offset` values past the first.
  __device__ void fetch(int offset, bool exists, int portion, int portions) {
    const int lines_left = exists ? lines_left_ : 0;
#pragma unroll
    for (int pass = 0, row = 0; pass < passes; ++pass, row += threads_down) {
      if (pass * portions / passes != portion) continue;
#pragma unroll
      for (int column = 0; column < width; column += threads_across * vector_width) {
        cp_async_if<vector_width * sizeof(Real)>(is_wanted(row, column, lines_left),
                                                 into_ + (offset + row * pitch + column) * sizeof(Real),
                                                 next_ + column * column_stride());
      }
      next_ += pass < passes - 1 ? threads_down * row_stride()
                                 : TILE_K * (along_k ? column_stride() : row_stride()) - row * row_stride();
      // Left to itself, the compiler works out each address anew, or keeps them all in registers.
      asm volatile("" : "+l"(next_));
    }
  }

 private:
  static constexpr int vector_width = aligned ? 16 / sizeof(Real) : 1;  // values in one copy
  static constexpr int most_across = width / vector_width & -(width / vector_width);
  static constexpr int threads_across = most_across < warp_size ? most_across : warp_size;
  static constexpr int threads_down = block_threads / threads_across;
  static constexpr int passes = ceil_div(height, threads_down);

  __device__ static int own_row() { return threadIdx.x / threads_across; }
  __device__ static int own_column() { return threadIdx.x % threads_across * vector_width; }
  __device__ i64 row_stride() const { return along_k ? strides_.line : strides_.k; }
  __device__ i64 column_stride() const { return aligned ? 1 : along_k ? strides_.k : strides_.line; }

  // Lines past the matrix are left as they are, since their sums are never stored.
  __device__ static bool is_wanted(int row, int column, int lines_left) {
    return (row + threads_down <= height || row + own_row() < height) && (along_k ? row : column) < lines_left;
  }

  const OperandStrides& strides_;
  const int lines_left_;  // from this thread's first
  const u32 into_;
  const Real* next_;
};

using SlicesA = Slices<TILE_M, A_ALONG_K, A_ALIGNED>;
using SlicesB = Slices<TILE_N, B_ALONG_K, B_ALIGNED>;

// A block's work: blockIdx.x picks the tile, and blockIdx.y is the split-K index.
struct BlockTile {
  __device__ BlockTile(const Real* all_a, const Real* all_b, const Geometry& g, i64 k_per_split) {
    const TilePosition at = tile_position(blockIdx.x, ceil_div(g.m, TILE_M), ceil_div(g.n, TILE_N), 8);
    const i64 k_begin = blockIdx.y * k_per_split;
    batch = at.batch, top = i64{at.row} * TILE_M, left = i64{at.column} * TILE_N;
    rows = min(g.m - top, i64{TILE_M}), columns = min(g.n - left, i64{TILE_N});
    steps = min(k_per_split, g.k - k_begin);
    a = all_a + batch * g.a.batch + top * g.a.line + k_begin * g.a.k;
    b = all_b + batch * g.b.batch + left * g.b.line + k_begin * g.b.k;
  }

  __device__ int slices() const { return ceil_div(steps, TILE_K); }

  i64 batch, top, left, steps;
  int rows, columns;
  const Real* a;
  const Real* b;
};

// STAGES slices of each operand: one that is being read, and the others in flight.
class Pipeline {
 public:
  // K's last slice, which may be short, goes first. Only whole ones are then left to fetch.
  __device__ Pipeline(const BlockTile& tile, const Geometry& g, Real* memory)
      : memory_(memory),
        from_a_(tile.a, g.a, tile.rows, memory),
        from_b_(tile.b, g.b, tile.columns, memory + SlicesA::size),
        unfetched_(tile.slices() - 1) {
    const i64 last = i64{unfetched_} * TILE_K;
    from_a_.fetch_short(last, tile.steps - last);
    from_b_.fetch_short(last, tile.steps - last);
    cp_async_commit();
#pragma unroll 1
    for (spent_ = stage_size; spent_ < last_stage; spent_ += stage_size) fetch();
  }

  // Waits, with the whole block, for the next slice.
  __device__ void advance() {
    cp_async_wait<STAGES - 2>();
    __syncthreads();
    spent_ = current_;
    current_ = current_ == last_stage ? 0 : current_ + stage_size;
  }

  // Refills the stage that `advance` left behind, perhaps in several portions.
  __device__ void fetch(int portion = 0, int portions = 1) {
    from_a_.fetch(spent_, unfetched_ > 0, portion, portions);
    from_b_.fetch(spent_, unfetched_ > 0, portion, portions);
    if (portion < portions - 1) return;
    cp_async_commit();
    --unfetched_;
  }

  __device__ const Real* a(int line, int step) const { return memory_ + current_ + SlicesA::place(line, step); }
  __device__ const Real* b(int line, int step) const {
    return memory_ + current_ + SlicesA::size + SlicesB::place(line, step);
  }

 private:
  static constexpr int stage_size = SlicesA::size + SlicesB::size;
  static constexpr int last_stage = (STAGES - 1) * stage_size;

  const Real* memory_;
  SlicesA from_a_;
  SlicesB from_b_;
  int unfetched_, spent_, current_ = last_stage;
};
