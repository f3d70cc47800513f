// A multistage cp.async pipeline from global to shared memory. Each stage holds a slice of both operands.

#include "backends/cuda/matmul/kernels/schedule.cuh"
#include "backends/cuda/matmul/kernels/shifted_slices.cuh"

template <int threads>
#if A_SHIFTED
using SlicesOfA = ShiftedSlices<TILE_M, A_ALONG_K, threads>;
#else
using SlicesOfA = Slices<TILE_M, A_ALONG_K, A_ALIGNED, threads>;
#endif

template <int threads>
#if B_SHIFTED
using SlicesOfB = ShiftedSlices<TILE_N, B_ALONG_K, threads>;
#else
using SlicesOfB = Slices<TILE_N, B_ALONG_K, B_ALIGNED, threads>;
#endif

using SlicesA = SlicesOfA<block_threads>;
using SlicesB = SlicesOfB<block_threads>;

constexpr int stage_size = SlicesA::size + SlicesB::size;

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
    from_a_.fetch_short(0, last, tile.steps - last);
    from_b_.fetch_short(0, last, tile.steps - last);
    cp_async_commit();
#pragma unroll 1
    for (spent_ = stage_size; spent_ < last_stage; spent_ += stage_size) fetch_if_any();
  }

  // Waits, with the whole block, for the next slice.
  __device__ void advance() {
    cp_async_wait<STAGES - 2>();
    tile_sync();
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

  __device__ void fetch_if_any() { unfetched_ > 0 ? fetch() : cp_async_commit(); }

  // The current slices, in which `from_a()` and `from_b()` give the places.
  __device__ const Real* a() const { return memory_ + current_; }
  __device__ const Real* b() const { return memory_ + current_ + SlicesA::size; }
  __device__ const SlicesA& from_a() const { return from_a_; }
  __device__ const SlicesB& from_b() const { return from_b_; }

 private:
  static constexpr int last_stage = (STAGES - 1) * stage_size;

  const Real* memory_;
  SlicesA from_a_;
  SlicesB from_b_;
  int unfetched_, spent_, current_ = last_stage;
};
