#include "sim/checks/ordering.hpp"

#include <algorithm>

namespace gridstride::sim {
namespace {

using Times = std::array<Time, warp_size>;

void raise(Time& time, Time to) { time = std::max(time, to); }

/// Joins the vector clocks of `members`: each gets `joint`, all that any of them has seen, and the others' accesses up
/// to `now`.
template <class SeenBy>
void join(Mask members, Time now, Times joint, SeenBy seen_by) {
  for (const int member : Lanes{members}) {
    for (int other = 0; other < warp_size; ++other) raise(joint[other], seen_by(member)[other]);
    joint[member] = now;
  }
  for (const int member : Lanes{members}) seen_by(member) = joint;
}

}  // namespace

bool Ordering::happens_before(const Earlier& earlier, const Warp& warp, int lane) const {
  if (plainly_before(earlier.time, earlier.thread, earlier.in_shared, warp.thread(lane))) return true;
  if (earlier.in_shared || is_this_block(earlier.time)) {
    const WarpClock& clock = block_->warps[warp.number];
    const int their_warp = earlier.thread / warp_size;
    const Time synchronised =
        their_warp == warp.number
            ? std::max(clock.synchronised, clock.lanes_synchronised[lane][earlier.thread % warp_size])
            : clock.warps_synchronised[their_warp];
    if (earlier.time < synchronised) return true;
  }
  return !releases_.empty() && was_released(earlier, warp, lane, true);
}

bool Ordering::lacks_only_acquire(const Earlier& earlier, const Warp& warp, int lane) const {
  return !releases_.empty() && was_released(earlier, warp, lane, false);
}

bool Ordering::was_released(const Earlier& earlier, const Warp& warp, int lane, bool needs_fence) const {
  const Acquired& own = block_->warps[warp.number].acquired[lane];
  if (own.empty() && block_->acquired_by_all.empty()) return false;
  const bool same_block = earlier.in_shared || is_this_block(earlier.time);
  const Releases::Query query{same_block ? turns_.back().block : block_at(earlier.time), earlier.thread, earlier.time,
                              same_block, earlier.atomic_write};
  const Acquired::Grade fenced = same_block ? Acquired::within_block : Acquired::across_blocks;
  const Acquired::Grade grade = needs_fence ? fenced : Acquired::unfenced;
  return releases_.covers(own, grade, query) || releases_.covers(block_->acquired_by_all, grade, query);
}

std::int64_t Ordering::block_at(Time time) const {
  const auto after =
      std::partition_point(turns_.begin(), turns_.end(), [&](const Turn& turn) { return turn.start <= time; });
  return std::prev(after)->block;
}

bool Ordering::follows_fence(const Warp& warp, int lane, bool in_shared) const {
  if (in_shared) return block_->warps[warp.number].fenced[lane][0].own > block_->barrier;
  return block_->last_fence[0] != 0;
}

void Ordering::enter(const Block& block) {
  if (turns_.empty() || turns_.back().block != block.number) turns_.push_back({++now_, block.number});
  std::unique_ptr<BlockClock>& clock = resident_[block.number];
  if (!clock) {
    // The times need no clearing: those of an earlier block come before this one's start.
    clock = spare_ ? std::move(spare_) : std::make_unique<BlockClock>();
    if (!clock->acquired_by_any.empty()) {
      for (WarpClock& warp : clock->warps) warp.acquired = {};
    }
    *clock = {.started = now_, .barrier = now_, .ordered = {now_, now_}, .warps = std::move(clock->warps)};
    clock->warps.resize(block.warps.size());
  }
  block_ = clock.get();
}

void Ordering::finish(const Block& block) { spare_ = std::move(resident_.extract(block.number).mapped()); }

void Ordering::arrive(const Warp& warp, int barrier) {
  Times& seen = block_->arrivals[barrier];
  for (int other = 0; other < warp_size; ++other)
    raise(seen[other], block_->warps[warp.number].warps_synchronised[other]);
  seen[warp.number] = ++now_;
}

void Ordering::pass_barrier(const Passage& passage) {
  if (passage.fenced == 0) return;
  ++now_;
  block_->acquired_by_all = block_->acquired_by_any;
  block_->fenced = block_->last_fence;
  const auto arrivals = block_->arrivals.extract(passage.name);
  if (arrivals && passage.name >= named_barriers) block_->arrivals[passage.name] = arrivals.mapped();
  if (passage.warps == all_lanes) {
    block_->barrier = now_;
    if ((passage.fenced & fences_global) != 0) block_->ordered[0] = now_;
    if ((passage.fenced & fences_shared) != 0) block_->ordered[1] = now_;
    return;
  }
  join(passage.warps, now_, arrivals ? arrivals.mapped() : Times{},
       [&](int warp) -> Times& { return block_->warps[warp].warps_synchronised; });
  for (const int warp : Lanes{passage.warps}) block_->warps[warp].synchronised = now_;
}

void Ordering::synchronise(const Warp& warp, Mask lanes) {
  ++now_;
  WarpClock& clock = block_->warps[warp.number];
  if (lanes == warp.live) {
    clock.synchronised = now_;
  } else {
    join(lanes, now_, {}, [&](int lane) -> Times& { return clock.lanes_synchronised[lane]; });
  }
  for (int scope = 0; scope < 2 && block_->last_fence[scope] != 0; ++scope) {
    Frontier joint;
    for (const int lane : Lanes{lanes}) joint.raise(clock.fenced[lane][scope]);
    for (const int lane : Lanes{lanes})
      clock.fenced[lane][scope].raise({0, std::max(joint.own, joint.warp), joint.block});
  }
  if (block_->acquired_by_any.empty()) return;
  Acquired joint;
  for (const int lane : Lanes{lanes}) joint.join(clock.acquired[lane]);
  for (const int lane : Lanes{lanes}) clock.acquired[lane] = joint;
}

void Ordering::fence(const Warp& warp, int mode) {
  ++now_;
  WarpClock& clock = block_->warps[warp.number];
  const bool beyond_block = (mode & fence_leaves_block) != 0;
  if ((mode & fence_acquires) != 0 && !block_->acquired_by_any.empty()) {
    for (const int lane : Lanes{warp.active}) {
      Acquired& acquired = clock.acquired[lane];
      acquired.join(block_->acquired_by_all);
      acquired.fence(beyond_block);
      block_->acquired_by_any.join(acquired);
    }
  }
  if ((mode & fence_releases) == 0) return;
  // A fence also covers what its thread has already seen of the others.
  const Time of_block = std::max(block_->barrier, std::ranges::max(clock.warps_synchronised));
  for (const int lane : Lanes{warp.active}) {
    const Frontier seen{now_, std::max(clock.synchronised, std::ranges::max(clock.lanes_synchronised[lane])), of_block};
    for (int scope = 0; scope <= (beyond_block ? 1 : 0); ++scope) {
      clock.fenced[lane][scope] = seen;
      block_->last_fence[scope] = now_;
    }
  }
}

void Ordering::release(const Warp& warp, int lane, Location location) {
  if (block_->last_fence[0] == 0) return;
  const WarpClock& clock = block_->warps[warp.number];
  Frontiers fenced = clock.fenced[lane];
  // Every thread fences, the block meets, and one thread raises the flag.
  for (int scope = 0; scope < 2; ++scope) raise(fenced[scope].block, block_->fenced[scope]);
  if (std::max({fenced[0].own, fenced[0].warp, fenced[0].block}) < block_->started) return;
  releases_.release(location, turns_.back().block, warp.thread(lane), now_, fenced, clock.acquired[lane],
                    block_->acquired_by_all);
}

void Ordering::observe(const Warp& warp, int lane, Location location) {
  if (releases_.empty()) return;
  Acquired& acquired = block_->warps[warp.number].acquired[lane];
  if (releases_.observe(location, now_, acquired)) block_->acquired_by_any.join(acquired);
}

}  // namespace gridstride::sim
