#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "sim/machine/machine.hpp"

namespace gridstride::sim {

/// The happens-before relation between an earlier access and the thread that is running now.
///
/// One logical clock serves the whole launch, and ticks at each barrier, warp synchronisation and fence. An access
/// happens before a thread's present if such an event has since synchronised the two threads. Between blocks that takes
/// a release (a fence, then an atomic write) and an acquire (an atomic read of something written no earlier). The
/// address of the atomic is not recorded. That can hide a race between threads that hold different locks, but never
/// invents one, and it keeps every query to constant time.
class Ordering {
 public:
  using Time = std::uint64_t;

  Time now() const { return now_; }
  Time block_started() const { return block_->started; }
  Time last_barrier() const { return block_->barrier; }

  /// Whether `thread`'s access at `time` happens before what `lane` of `warp` does now. An access `in_shared` memory
  /// is by this block, or by one that has finished.
  bool happens_before(Time time, int thread, const Warp& warp, int lane, bool in_shared, bool was_atomic) const {
    const bool same_block = in_shared || is_this_block(time);
    if (same_block && (time < block_->barrier || thread == warp.thread(lane))) return true;
    return happens_before_slow_path(time, thread, warp.number, lane, same_block, was_atomic);
  }

  bool is_this_block(Time time) const {
    return time >= turns_.back().start || (time >= block_->started && block_at(time) == turns_.back().block);
  }
  std::int64_t block_at(Time time) const;

  /// Whether a volatile write made now would be the flag that follows a fence.
  bool follows_fence(const Warp& warp, int lane, bool in_shared) const;
  /// Whether `block` has released anything that the running block could acquire.
  bool has_released(std::int64_t block) const;

  void enter(const Block& block);
  void finish(const Block& block);
  void pass_barrier(Mask warps);
  void synchronise(const Warp& warp, Mask lanes);
  void fence(const Warp& warp, bool beyond_block);
  /// An atomic write, which releases all that the block has fenced.
  void release();
  /// An atomic read of a value that was written at `time`.
  void acquire(const Warp& warp, int lane, Time time);

 private:
  using Times = std::array<Time, warp_size>;
  /// For the block itself, and for other blocks.
  using ByScope = std::array<Time, 2>;

  struct WarpClock {
    Time synchronised = 0;                              ///< when all its lanes last did
    std::array<Times, warp_size> lanes_synchronised{};  ///< one lane has seen what another did before this
    Times warps_synchronised{};
    Times acquired{};
    std::array<ByScope, warp_size> fenced{};
  };

  struct BlockClock {
    Time started = 0;
    Time barrier = 0;
    Time acquired_by_any = 0;
    Time acquired_by_all = 0;
    ByScope fenced{};     ///< for all its threads
    Mask unreleased = 0;  ///< warps that have fenced since the last atomic write
    std::vector<WarpClock> warps;
  };

  struct Released {
    ByScope all{};
    std::vector<ByScope> threads;
  };

  struct Turn {
    Time start;
    std::int64_t block;
  };

  bool happens_before_slow_path(Time time, int thread, int warp, int lane, bool same_block, bool was_atomic) const;

  Time now_ = 1;
  bool any_fence_ = false;
  std::vector<Turn> turns_;
  BlockClock* block_ = nullptr;
  std::unordered_map<std::int64_t, std::unique_ptr<BlockClock>> resident_;
  std::unique_ptr<BlockClock> spare_;
  std::unordered_map<std::int64_t, Released> released_;
};

}  // namespace gridstride::sim
