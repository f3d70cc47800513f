#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "sim/checks/releases.hpp"
#include "sim/machine/machine.hpp"

namespace gridstride::sim {

/// The happens-before relation between an earlier access and the thread that is running now.
///
/// One logical clock serves the whole launch, and ticks at each barrier, warp synchronisation and fence. An access
/// happens before a thread's present if such an event has since synchronised the two threads, or if it was released
/// through a flag that the thread has acquired.
class Ordering {
 public:
  /// An access `in_shared` memory is by this block, or by one that has finished.
  struct Earlier {
    Time time;
    int thread;
    bool in_shared;
    Location atomic_write;  ///< where it was, if it was one; otherwise 0
  };

  Time now() const { return now_; }
  Time last_barrier() const { return block_->barrier; }

  /// The part of `happens_before` that settles nearly every case.
  bool plainly_before(Time time, int thread, bool in_shared, int running_thread) const {
    return (time < block_->ordered[in_shared ? 1 : 0] || thread == running_thread) &&
           (in_shared || is_this_block(time));
  }
  /// Whether `earlier` happens before what `lane` of `warp` does now.
  bool happens_before(const Earlier& earlier, const Warp& warp, int lane) const;
  /// Whether it would, had the lane fenced after reading a flag.
  bool lacks_only_acquire(const Earlier& earlier, const Warp& warp, int lane) const;

  bool is_this_block(Time time) const {
    return time >= turns_.back().start || (time >= block_->started && block_at(time) == turns_.back().block);
  }
  std::int64_t block_at(Time time) const;

  /// Whether a volatile write made now would be the flag that follows a fence.
  bool follows_fence(const Warp& warp, int lane, bool in_shared) const;

  /// Until then, an atomic can neither release nor acquire.
  bool has_fenced() const { return block_->last_fence[0] != 0 || !releases_.empty(); }
  /// Between blocks that are known to share no flag.
  void forget_flags() {
    if (!releases_.empty()) releases_ = {};
  }

  void enter(const Block& block);
  void finish(const Block& block);
  void arrive(const Warp& warp, int barrier);
  void pass_barrier(const Passage& passage);
  void synchronise(const Warp& warp, Mask lanes);
  void fence(const Warp& warp, int mode);
  /// An atomic write, which releases what the lane knows to have been fenced.
  void release(const Warp& warp, int lane, Location location);
  /// An atomic read, which the lane's next fence turns into an acquire.
  void observe(const Warp& warp, int lane, Location location);

 private:
  using Times = std::array<Time, warp_size>;
  /// For the block itself, and for other blocks.
  using ByScope = std::array<Time, 2>;

  struct WarpClock {
    Time synchronised = 0;                              ///< when all its lanes last did
    std::array<Times, warp_size> lanes_synchronised{};  ///< one lane has seen what another did before this
    Times warps_synchronised{};
    std::array<Frontiers, warp_size> fenced{};
    std::array<Acquired, warp_size> acquired;
  };

  struct BlockClock {
    Time started = 0;
    Time barrier = 0;
    std::array<Time, 2> ordered{};  ///< the last barrier whose flags took in global memory, and shared memory
    ByScope last_fence{};
    ByScope fenced{};  ///< `last_fence`, as all its threads know from a barrier
    Acquired acquired_by_any;
    Acquired acquired_by_all;
    std::map<int, Times> arrivals;  ///< by barrier: what the warps that did not wait there had seen
    std::vector<WarpClock> warps;
  };

  struct Turn {
    Time start;
    std::int64_t block;
  };

  bool was_released(const Earlier& earlier, const Warp& warp, int lane, bool needs_fence) const;

  Time now_ = 1;
  std::vector<Turn> turns_;
  BlockClock* block_ = nullptr;
  std::unordered_map<std::int64_t, std::unique_ptr<BlockClock>> resident_;
  std::unique_ptr<BlockClock> spare_;
  Releases releases_;
};

}  // namespace gridstride::sim
