#include "sim/checks/group_copies.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace gridstride::sim {

void GroupCopies::passed_barrier(const Passage& passage) {
  if (passage.kind < Barrier::start_copy && blocks_.empty()) return;
  InFlight& block = blocks_[passage.warp.block.number];
  if (block.is_copying) {
    for (Side& side : block.copies.back().sides) std::ranges::sort(side.offsets);
  }
  block.is_copying = passage.kind == Barrier::start_copy;
  if (block.is_copying) {
    block.copies.push_back({passage.event, passage.line});
    block.last_event = std::max(block.last_event, passage.event);
  }
  if (passage.kind != Barrier::await_copy) return;
  std::erase_if(block.copies, [&](const Copy& copy) { return copy.event == passage.event; });
  if (passage.event != 0 && passage.event <= block.last_event) return;
  if (Finding* finding =
          machine_.findings.note({FindingKind::group_copy, passage.line}, passage.warp, passage.warp.live, "")) {
    finding->message = "this wait is given an event that no copy returned";
    finding->advice = "keep the result of async_work_group_copy, and wait for that";
  }
}

void GroupCopies::accessed(const Access& access) {
  const auto found = blocks_.find(access.warp.block.number);
  if (found == blocks_.end()) return;
  InFlight& block = found->second;
  const bool reads = access.form.kind == AccessKind::read;
  for (const Copy& copy : std::span(block.copies).first(block.copies.size() - (block.is_copying ? 1 : 0))) {
    check(access, copy, AccessKind::write);
    if (!reads) check(access, copy, AccessKind::read);
  }
  if (!block.is_copying) return;
  Side& side = block.copies.back().sides[reads ? 0 : 1];
  side.region = access.region;
  side.bytes = access.form.bytes();
  for (const int lane : Lanes{access.lanes}) side.offsets.push_back(access.offsets[lane]);
}

void GroupCopies::check(const Access& access, const Copy& copy, AccessKind kind) {
  const Side& side = copy.sides[kind == AccessKind::read ? 0 : 1];
  const std::int64_t block = access.warp.block.number;
  for (const int lane : Lanes{side.region == access.region ? access.lanes : 0}) {
    const auto next = std::ranges::upper_bound(side.offsets, access.offsets[lane] - side.bytes);
    if (next == side.offsets.end() || *next >= access.offsets[lane] + access.form.bytes()) continue;
    const int thread = access.warp.thread(lane);
    reports_.add(access, lane,
                 {.earlier = {kind, copy.line, block, thread},
                  .later = {access.form.kind, access.line, block, thread},
                  .cause = Conflict::Cause::copy_in_flight});
  }
}

void GroupCopies::finished(const Block& block) {
  const auto in_flight = blocks_.extract(block.number);
  if (!in_flight) return;
  for (const Copy& copy : in_flight.mapped().copies) {
    if (Finding* finding =
            machine_.findings.note({FindingKind::group_copy, copy.line, 0, 0, 1}, block.warps[0], 1, "")) {
      finding->message = "the block ends without waiting for this copy";
      finding->advice = "that is undefined: pass the event that it returns to wait_group_events";
    }
  }
}

}  // namespace gridstride::sim
