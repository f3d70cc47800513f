#include "sim/checks/ordering.hpp"

#include <algorithm>

namespace gridstride::sim {
namespace {

void raise(Ordering::Time& time, Ordering::Time to) { time = std::max(time, to); }

/// Joins the vector clocks of `members`: each gets all that any of them has seen, and the others' accesses up to `now`.
template <class SeenBy>
void join(Mask members, Ordering::Time now, SeenBy seen_by) {
  std::array<Ordering::Time, warp_size> joint{};
  for (const int member : Lanes{members}) {
    for (int other = 0; other < warp_size; ++other) raise(joint[other], seen_by(member)[other]);
    joint[member] = now;
  }
  for (const int member : Lanes{members}) seen_by(member) = joint;
}

}  // namespace

bool Ordering::happens_before_slow_path(Time time, int thread, int warp, int lane, bool same_block,
                                        bool was_atomic) const {
  const WarpClock& clock = block_->warps[warp];
  if (same_block) {
    const int their_warp = thread / warp_size;
    const Time synchronised = their_warp == warp
                                  ? std::max(clock.synchronised, clock.lanes_synchronised[lane][thread % warp_size])
                                  : clock.warps_synchronised[their_warp];
    if (time < synchronised) return true;
  }
  if (!any_fence_ || time > std::max(clock.acquired[lane], block_->acquired_by_all)) return false;
  // The releasing atomic comes after the fence, but a thread that acquires it has seen it too.
  if (was_atomic) return true;
  const auto found = released_.find(same_block ? turns_.back().block : block_at(time));
  if (found == released_.end()) return false;
  const auto& [all, threads] = found->second;
  const int scope = same_block ? 0 : 1;
  return time < all[scope] || (thread < std::ssize(threads) && time < threads[thread][scope]);
}

std::int64_t Ordering::block_at(Time time) const {
  const auto after =
      std::partition_point(turns_.begin(), turns_.end(), [&](const Turn& turn) { return turn.start <= time; });
  return std::prev(after)->block;
}

bool Ordering::follows_fence(const Warp& warp, int lane, bool in_shared) const {
  if (in_shared) return block_->warps[warp.number].fenced[lane][0] > block_->barrier;
  return block_->unreleased != 0 || released_.contains(turns_.back().block);
}

bool Ordering::has_released(std::int64_t block) const {
  const auto found = released_.find(block);
  return found != released_.end() && found->second.all[block == turns_.back().block ? 0 : 1] != 0;
}

void Ordering::enter(const Block& block) {
  if (turns_.empty() || turns_.back().block != block.number) turns_.push_back({++now_, block.number});
  std::unique_ptr<BlockClock>& clock = resident_[block.number];
  if (!clock) {
    // The synchronisation times need no clearing: those of an earlier block come before this one's start.
    clock = spare_ ? std::move(spare_) : std::make_unique<BlockClock>();
    *clock = {.started = now_, .barrier = now_, .warps = std::move(clock->warps)};
    clock->warps.resize(block.warps.size());
    for (WarpClock& warp : clock->warps) warp.acquired = {};
  }
  block_ = clock.get();
}

void Ordering::finish(const Block& block) { spare_ = std::move(resident_.extract(block.number).mapped()); }

void Ordering::pass_barrier(Mask warps) {
  ++now_;
  block_->acquired_by_all = block_->acquired_by_any;
  if (warps == all_lanes) {
    block_->barrier = now_;
    return;
  }
  join(warps, now_, [&](int warp) -> Times& { return block_->warps[warp].warps_synchronised; });
  for (const int warp : Lanes{warps}) block_->warps[warp].synchronised = now_;
}

void Ordering::synchronise(const Warp& warp, Mask lanes) {
  ++now_;
  WarpClock& clock = block_->warps[warp.number];
  if (lanes == warp.live) {
    clock.synchronised = now_;
  } else {
    join(lanes, now_, [&](int lane) -> Times& { return clock.lanes_synchronised[lane]; });
  }
  if (!any_fence_) return;
  Time acquired = 0;
  for (const int lane : Lanes{lanes}) raise(acquired, clock.acquired[lane]);
  for (const int lane : Lanes{lanes}) clock.acquired[lane] = acquired;
}

void Ordering::fence(const Warp& warp, bool beyond_block) {
  ++now_;
  any_fence_ = true;
  block_->unreleased |= bit(warp.number);
  WarpClock& clock = block_->warps[warp.number];
  // A fence also covers what its thread has already seen of the others.
  for (int scope = 0; scope <= (beyond_block ? 1 : 0); ++scope) {
    block_->fenced[scope] = block_->barrier;
    for (const int other : Lanes{warp.present}) {
      Time& fenced = clock.fenced[other][scope];
      raise(fenced, has(warp.active, other) ? now_ : clock.synchronised);
      for (const int lane : Lanes{fenced == now_ ? 0 : warp.active})
        raise(fenced, clock.lanes_synchronised[lane][other]);
    }
  }
}

void Ordering::release() {
  if (block_->unreleased == 0) return;
  Released& released = released_[turns_.back().block];
  released.all = block_->fenced;
  released.threads.resize(
      std::max<std::size_t>(released.threads.size(), std::bit_width(block_->unreleased) * warp_size));
  for (const int warp : Lanes{block_->unreleased}) {
    std::ranges::copy(block_->warps[warp].fenced, released.threads.begin() + warp * warp_size);
  }
  block_->unreleased = 0;
}

void Ordering::acquire(const Warp& warp, int lane, Time time) {
  if (!any_fence_) return;
  raise(block_->warps[warp.number].acquired[lane], time);
  raise(block_->acquired_by_any, time);
}

}  // namespace gridstride::sim
