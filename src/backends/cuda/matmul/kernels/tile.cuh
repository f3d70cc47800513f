// One block's tile of a product, in plain fused multiply-adds.
//
// The block walks along K. Each round it multiplies a slice of A and of B that lie in shared memory, while the
// next slices are on their way there. A thread keeps THREAD_M x THREAD_N sums in registers, so each value read from
// shared memory feeds several of them.

#include "backends/cuda/matmul/kernels/async_copy.cuh"
#include "backends/cuda/matmul/kernels/geometry.cuh"

using Real = REAL;

constexpr int threads_down = TILE_M / THREAD_M;
constexpr int threads_across = TILE_N / THREAD_N;
constexpr int tile_threads = threads_down * threads_across;

// Copies one operand's slices. In shared memory the lines are always adjacent, so an operand that runs along K
// is copied one value at a time, and is transposed on the way.
template <int lines, bool along_k, bool aligned>
class SliceLoader {
 public:
  // The padding spreads a warp's eight steps of four lines over all the banks.
  using Slice = Real[TILE_K][lines + 4];

  __device__ SliceLoader(const Real* corner, const OperandStrides& strides, i64 lines_left)
      : strides_(strides),
        lines_left_(min(lines_left, i64{lines})),
        next_(corner + own_line() * strides.line + own_step() * strides.k) {}

  // Starts on the next slice, of which `steps` lie within K. Steps past K become zero. Lines past the
  // matrix are left as they are, since their sums are never stored.
  __device__ void fetch(Slice& slice, int steps) {
    if (lines_left_ % vector_width == 0 && steps == TILE_K) {
      copy_all<true>(slice, steps);
    } else {
      copy_all<false>(slice, steps);
    }
    next_ += TILE_K * k_stride();
  }

 private:
  static constexpr int vector_width = aligned && !along_k ? 16 / sizeof(Real) : 1;  // lines in one copy
  static constexpr int most_across = lines / vector_width < tile_threads ? lines / vector_width : tile_threads;
  static constexpr int steps_at_once = along_k ? 8 : tile_threads / most_across;
  static constexpr int lines_at_once = along_k ? tile_threads / 8 : most_across * vector_width;

  __device__ static int own_line() { return along_k ? threadIdx.x / 8 : threadIdx.x % most_across * vector_width; }
  __device__ static int own_step() { return along_k ? threadIdx.x % 8 : threadIdx.x / most_across; }
  __device__ i64 k_stride() const { return aligned && along_k ? 1 : strides_.k; }

  template <bool whole>
  __device__ void copy_all(Slice& slice, int steps) const {
    const Real* from = next_;
#pragma unroll
    for (int line = 0; line < lines; line += lines_at_once, from += lines_at_once * strides_.line) {
      if (line + own_line() >= lines_left_) continue;
      const int room = whole ? vector_width : min(vector_width, lines_left_ - line - own_line());
#pragma unroll
      for (int step = 0; step < TILE_K; step += steps_at_once) {
        if (steps_at_once > TILE_K && own_step() >= TILE_K) break;
        const int valid = whole || step + own_step() < steps ? room : 0;
        cp_async<vector_width * sizeof(Real)>(&slice[step + own_step()][line + own_line()], from + step * k_stride(),
                                              valid * sizeof(Real));
      }
    }
  }

  const OperandStrides& strides_;
  const int lines_left_;
  const Real* next_;
};

using LoaderA = SliceLoader<TILE_M, A_ALONG_K, A_ALIGNED>;
using LoaderB = SliceLoader<TILE_N, B_ALONG_K, B_ALIGNED>;

// As many as fit the shared memory that every GPU has.
constexpr int stages_that_fit = 47 * 1024 / (sizeof(LoaderA::Slice) + sizeof(LoaderB::Slice));
constexpr int stages = stages_that_fit < 4 ? stages_that_fit : 4;

class Tile {
 public:
  __device__ Tile(const Geometry& g, TilePosition at)
      : g_(g), batch_(at.batch), top_(i64{at.row} * TILE_M), left_(i64{at.column} * TILE_N) {}

  __device__ void multiply(const Real* a, const Real* b, i64 k_begin, i64 k_end) {
    __shared__ alignas(16) LoaderA::Slice a_slices[stages];
    __shared__ alignas(16) LoaderB::Slice b_slices[stages];
    LoaderA from_a(a + batch_ * g_.a.batch + top_ * g_.a.line + k_begin * g_.a.k, g_.a, g_.m - top_);
    LoaderB from_b(b + batch_ * g_.b.batch + left_ * g_.b.line + k_begin * g_.b.k, g_.b, g_.n - left_);

    i64 unfetched = k_end - k_begin;
    const auto fetch = [&](int stage) {
      if (unfetched > 0) {
        const int steps = min(unfetched, i64{TILE_K});
        from_a.fetch(a_slices[stage], steps);
        from_b.fetch(b_slices[stage], steps);
      }
      cp_async_commit();
      unfetched -= TILE_K;
    };

#pragma unroll 1
    for (int stage = 0; stage < stages; ++stage) fetch(stage);
    cp_async_wait<stages - 1>();
    __syncthreads();

    // The values for one step are read while the step before is multiplied, across rounds too.
    Values values[2];
    read(values[0], a_slices[0][0], b_slices[0][0]);
    int stage = 0;
    do {
#pragma unroll
      for (int k = 0; k < TILE_K - 1; ++k) {
        read(values[(k + 1) % 2], a_slices[stage][k + 1], b_slices[stage][k + 1]);
        accumulate(values[k % 2]);
      }
      cp_async_wait<stages - 2>();
      __syncthreads();
      const int spent = stage;
      stage = stage + 1 == stages ? 0 : stage + 1;
      read(values[0], a_slices[stage][0], b_slices[stage][0]);
      accumulate(values[1]);
      fetch(spent);
    } while (unfetched > -stages * TILE_K);
  }

  // `wanted(row, column)` says whether to store the four outputs from that place in the tile.
  template <class Wanted>
  __device__ void store(const Output<Real>& out, Wanted wanted) const {
    const Output<Real> corner = out.from(batch_, top_, left_);
#pragma unroll
    for (int i = 0; i < THREAD_M; ++i) {
      const int row = first_row(i / 4) + i % 4;
#pragma unroll
      for (int q = 0; q < THREAD_N / 4; ++q) {
        const int column = first_column(q);
        if (top_ + row >= g_.m || !wanted(row, column)) continue;
        corner.from(0, row, column).store(sums_[i][q], first_of_four(g_.n - left_ - column));
      }
    }
  }

 private:
  struct Values {
    Quad<Real> a[THREAD_M / 4];
    Quad<Real> b[THREAD_N / 4];
  };

  // A warp covers 4 x 8 threads, so that its reads of A and of B each take one pass through shared memory.
  static constexpr int warp_down = threads_down < 4 ? threads_down : 4;
  __device__ static int first_row(int q) {
    return (threadIdx.x / (warp_down * threads_across) * warp_down + threadIdx.x / 2 % warp_down + q * threads_down) *
           4;
  }
  __device__ static int first_column(int q) {
    return (threadIdx.x % (warp_down * threads_across) / (2 * warp_down) * 2 + threadIdx.x % 2 + q * threads_across) *
           4;
  }

  __device__ static void read(Values& values, const Real* a, const Real* b) {
#pragma unroll
    for (int q = 0; q < THREAD_M / 4; ++q) values.a[q] = *reinterpret_cast<const Quad<Real>*>(a + first_row(q));
#pragma unroll
    for (int q = 0; q < THREAD_N / 4; ++q) values.b[q] = *reinterpret_cast<const Quad<Real>*>(b + first_column(q));
  }

  __device__ void accumulate(const Values& values) {
#pragma unroll
    for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
      for (int step = 0; step < THREAD_N; ++step) {
        // Serpentine order keeps one operand in the register reuse cache at each turn.
        const int j = i % 2 == 0 ? step : THREAD_N - 1 - step;
        Real& sum = sums_[i][j / 4].at[j % 4];
        sum = fma(values.a[i / 4].at[i % 4], values.b[j / 4].at[j % 4], sum);
      }
    }
  }

  const Geometry& g_;
  const i64 batch_, top_, left_;
  Quad<Real> sums_[THREAD_M][THREAD_N / 4] = {};
};
