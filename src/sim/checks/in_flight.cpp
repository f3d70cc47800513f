#include "sim/checks/in_flight.hpp"
#include <utility>

#include <algorithm>

#include "sim/machine/machine.hpp"

namespace gridstride::sim {
namespace {

using Clock = InFlight::Clock;
using Time = InFlight::Time;

// Older ones are forgotten.
constexpr std::size_t most_groups = 256;
constexpr std::size_t most_spans = 1024;
/// Keeps these findings apart from RaceCheck's for the same lines.
constexpr int own_variant = 2;

void join(Clock& into, const Clock& from) {
  if (into.size() < from.size()) into.resize(from.size());
  for (std::size_t agent = 0; agent < from.size(); ++agent) into[agent] = std::max(into[agent], from[agent]);
}

void raise(Clock& clock, std::size_t agent, Time time) {
  if (clock.size() <= agent) clock.resize(agent + 1);
  clock[agent] = std::max(clock[agent], time);
}

bool covers(const Clock& clock, const InFlight::Record& record) {
  return record.agent < clock.size() && record.time < clock[record.agent];
}

const char* work_of(InFlight::Queue queue) { return queue == InFlight::products ? "product" : "copy"; }

const char* wait_of(InFlight::Queue queue) {
  switch (queue) {
    case InFlight::copies:
      return "a barrier does not complete a copy: its own thread must commit it and wait for it, and any other thread "
             "needs a barrier after that wait";
    case InFlight::products:
      return "commit the product, and call wgmma.wait_group before its memory is released or written";
    case InFlight::bulk_reads:
    case InFlight::bulk_writes:
      return "its own thread must commit the copy and call cp.async.bulk.wait_group, and any other thread needs a "
             "barrier after that wait";
    default: return "wait for the phase of the copy's mbarrier first, and check the phase's parity and byte count";
  }
}

}  // namespace

InFlight::InFlight(Machine& machine, std::vector<std::int64_t> blocks)
    : machine_(machine),
      blocks_(std::move(blocks)),
      warps_(static_cast<int>(ceil_div(machine.launch.block.count(), warp_size))),
      agents_(agent(static_cast<int>(blocks_.size()), 0, threads)),
      clocks_(blocks_.size() * warps_),
      members_(blocks_.size()) {}

int InFlight::add_mbarrier() { return std::min(agents_++, int{UINT16_MAX}); }

InFlight::Queue InFlight::queue_of(int agent) const {
  return agent > std::ssize(clocks_) * queues ? queues : static_cast<Queue>((agent - 1) % queues);
}

InFlight::Record InFlight::now(const Warp& warp, int lane, int line) const {
  Record record{now_, line, static_cast<std::uint16_t>(agent(warp, threads))};
  record.lane = lane;
  return record;
}

bool InFlight::happens_before(const Record& earlier, const Warp& warp, int lane) const {
  const WarpClock& clock = clocks_[rank * warps_ + warp.number];
  if (covers(clock.seen, earlier)) return true;
  if (earlier.lane != lane) return false;
  return earlier.agent == agent(warp, threads) ||
         (earlier.agent == agent(warp, copies) && earlier.time < clock.copies_awaited[lane]);
}

void InFlight::publish(WarpClock& clock, int warp) {
  raise(clock.seen, agent(rank, warp, copies), std::ranges::max(clock.copies_awaited));
  raise(clock.seen, agent(rank, warp, threads), ++now_);
}

void InFlight::synchronised(const Warp& warp) { publish(clock_of(warp), warp.number); }

void InFlight::release(const Warp& warp, Clock& into) {
  synchronised(warp);
  join(into, clock_of(warp).seen);
}

void InFlight::acquire(const Warp& warp, const Clock& from) { join(clock_of(warp).seen, from); }

void InFlight::complete(int agent, Clock& into) { raise(into, agent, ++now_); }

void InFlight::passed_barrier(const Passage& passage) {
  Clock joint = std::exchange(members_[rank].arrivals[passage.name], {});
  const Mask warps = passage.warps & (all_lanes >> (warp_size - warps_));
  for (const int warp : Lanes{warps}) {
    publish(clocks_[rank * warps_ + warp], warp);
    join(joint, clocks_[rank * warps_ + warp].seen);
  }
  for (const int warp : Lanes{warps}) clocks_[rank * warps_ + warp].seen = joint;
}

void InFlight::fenced(const Warp& warp, int mode) {
  WarpClock& clock = clock_of(warp);
  clock.has_fenced |= (mode & fence_releases) != 0;
  if ((mode & fence_acquires) != 0 && clock.has_polled) acquire(warp, flags_);
}

void InFlight::fence_proxy(const Warp& warp) {
  join(proxy_fenced_, clock_of(warp).seen);
  complete(agent(warp, threads), proxy_fenced_);
}

void InFlight::commit(const Warp& warp, Queue queue) {
  WarpClock& clock = clock_of(warp);
  clock.groups[queue].push_back({++now_, warp.active});
  if (clock.groups[queue].size() > most_groups) clock.groups[queue].pop_front();
  if (queue == products) ++clock.product_groups;
}

void InFlight::wait(const Warp& warp, Queue queue, std::uint64_t pending) {
  WarpClock& clock = clock_of(warp);
  const std::deque<Group>& groups = clock.groups[queue == bulk_writes ? bulk_reads : queue];
  for (const int lane : Lanes{warp.active}) {
    std::uint64_t later = 0;
    const auto done = std::find_if(groups.rbegin(), groups.rend(),
                                   [&](const Group& group) { return has(group.lanes, lane) && later++ == pending; });
    if (done == groups.rend()) continue;
    if (queue == copies) {
      clock.copies_awaited[lane] = std::max(clock.copies_awaited[lane], done->time);
    } else {
      raise(clock.seen, agent(warp, bulk_reads), done->time);
      raise(clock.seen, agent(warp, queue), done->time);
    }
  }
}

void InFlight::wait_for_products(const Warp& warp, int other_warp, std::int64_t groups) {
  const WarpClock& other = clocks_[rank * warps_ + other_warp];
  const std::deque<Group>& known = other.groups[products];
  if (groups <= 0 || known.empty()) return;
  const std::int64_t index =
      std::clamp<std::int64_t>(std::ssize(known) - 1 - (other.product_groups - groups), 0, std::ssize(known) - 1);
  raise(clock_of(warp).seen, agent(rank, other_warp, products), known[index].time);
}

void InFlight::accessed(const Access& access) {
  const Region& region = machine_.memory.regions[access.region];
  if (access.lanes == 0) return;
  if (region.space == Space::shared && !region.is_internal) access_shared(access, region);
  if (region.space == Space::global && (global_agent != 0 || !spans_.empty())) access_global(access);
  if (access.form.order == Order::plain) return;
  WarpClock& clock = clock_of(access.warp);
  clock.has_polled |= access.form.kind != AccessKind::write;
  if (access.form.kind != AccessKind::read && clock.has_fenced) release(access.warp, flags_);
}

void InFlight::access_shared(const Access& access, const Region& region) {
  Zeroed<Word>& shadow = members_[owner].shadow;
  if (!shadow) shadow = Zeroed<Word>(ceil_div(machine_.memory.shared_bytes, 4));
  const Warp& warp = access.warp;
  const int bytes = access.form.bytes();
  const bool reads = access.form.kind == AccessKind::read;
  const bool through_proxy = reads && shared_agent != 0;
  Record record = now(warp, 0, access.line);
  if (shared_agent != 0) record.agent = shared_agent;
  record.is_atomic = access.form.order != Order::plain ? 1 : 0;
  for (const int lane : Lanes{access.lanes}) {
    const std::int64_t byte = region.place + access.offsets[lane];
    record.lane = lane;
    record.bytes = bytes >= 4 ? 15 : ((1 << bytes) - 1) << (byte & 3);
    for (Word& word : std::span(&shadow[byte >> 2], (bytes + 3) / 4)) {
      // Two copies of the same value do no harm.
      if (reads || shared_agent == 0 || has(access.changed, lane)) check(word.write, true, record, access, lane);
      if (!reads) {
        for (const Record& read : word.reads) check(read, false, record, access, lane);
        word.write = record;
        if (record.bytes == 15 && record.is_atomic == 0) word.reads = {};
        continue;
      }
      if (through_proxy && word.write.bytes != 0 && queue_of(word.write.agent) == threads &&
          !covers(proxy_fenced_, word.write) && happens_before(word.write, warp, lane)) [[unlikely]] {
        report_proxy(word.write, access, lane);
      }
      const Record& oldest = word.reads[0];
      word.reads[oldest.bytes == 0 || oldest.agent == record.agent || happens_before(oldest, warp, lane) ? 0 : 1] =
          record;
    }
  }
}

void InFlight::access_global(const Access& access) {
  const bool writes = access.form.kind != AccessKind::read;
  const int bytes = access.form.bytes();
  Record record = now(access.warp, 0, access.line);
  if (global_agent != 0) {
    record.agent = global_agent;
    std::deque<Span>& spans = spans_[access.region];
    for (const int lane : Lanes{access.lanes}) {
      const std::int64_t offset = access.offsets[lane];
      record.lane = lane;
      if (Span* last = spans.empty() ? nullptr : &spans.back();
          last != nullptr && last->end == offset && last->record.agent == record.agent && last->record.lane == lane &&
          last->record.time == record.time && last->record.line == record.line) {
        last->end += bytes;
        continue;
      }
      spans.push_back({offset, offset + bytes, record, writes});
      if (spans.size() > most_spans) spans.pop_front();
    }
    return;
  }
  const auto found = spans_.find(access.region);
  if (found == spans_.end() || (!writes && !found->second.back().is_written)) return;
  // Once its own thread has waited for a copy, RaceCheck's record of it is enough.
  std::erase_if(found->second,
                [&](const Span& span) { return happens_before(span.record, access.warp, span.record.lane); });
  for (const Span& span : found->second) {
    for (const int lane : Lanes{writes || span.is_written ? access.lanes : 0}) {
      if (access.offsets[lane] < span.end && access.offsets[lane] + bytes > span.begin)
        report(span.record, span.is_written, record, access, lane);
    }
  }
  if (found->second.empty()) spans_.erase(found);
}

inline void InFlight::check(const Record& earlier, bool was_write, const Record& later, const Access& access,
                            int lane) {
  if ((earlier.bytes & later.bytes) == 0 || (earlier.is_atomic & later.is_atomic) != 0) return;
  if (happens_before(earlier, access.warp, lane)) return;
  // RaceCheck sees the accesses of a block's threads to their own memory, and tells lanes apart.
  const bool is_ordinary = queue_of(earlier.agent) == threads && queue_of(later.agent) <= copies;
  if (!is_ordinary || rank != owner || rank_of(earlier.agent) != owner) report(earlier, was_write, later, access, lane);
}

void InFlight::report(const Record& earlier, bool was_write, const Record& later, const Access& access, int lane) {
  Finding* const finding = machine_.findings.note(
      {FindingKind::race, access.line, earlier.line, access.region, own_variant}, access.warp, bit(lane), "raced here");
  if (finding == nullptr) return;
  const Region& region = machine_.memory.regions[access.region];
  const Elements elements(region, access.form.element_bytes);
  const Queue first = queue_of(earlier.agent);
  const Queue second = queue_of(later.agent);
  finding->array = region.layout.name;
  finding->element = elements.index(access.offsets[lane]);
  if (first != queues) {
    finding->other_thread = machine_.thread_id(blocks_[rank_of(earlier.agent)],
                                               (earlier.agent - 1) / queues % warps_ * warp_size + earlier.lane);
  }
  finding->detail =
      fmt::format("{}{} {} {}", second == threads ? "" : fmt::format("the {} of ", work_of(second)),
                  to_string(*finding->thread), past_tense(access.form.kind), elements.at(access.offsets[lane]));
  if (first != threads) {
    finding->message = fmt::format("race on {} with a {} that is still in flight", finding->array, work_of(first));
    finding->detail += fmt::format(", which the {} on line {} may still be {}", work_of(first), earlier.line,
                                   was_write ? "writing" : "reading");
    finding->advice = wait_of(first);
    return;
  }
  finding->detail += fmt::format(", which {} {} on line {}", to_string(*finding->other_thread),
                                 was_write ? "wrote" : "read", earlier.line);
  if (second == threads) {
    finding->message = fmt::format("race between the blocks of a cluster on {}", finding->array);
    finding->advice = "__syncthreads() does not wait for other blocks: put cluster.sync() between the two";
  } else {
    finding->message = fmt::format("race on {}: this {} can start before line {} is done with it", finding->array,
                                   work_of(second), earlier.line);
    finding->advice =
        fmt::format("put a barrier between the two, or wait for the {}'s mbarrier before that line", work_of(second));
  }
}

void InFlight::report_proxy(const Record& write, const Access& access, int lane) {
  Finding* const finding = machine_.findings.note(
      {FindingKind::missing_fence, access.line, write.line, access.region, own_variant}, access.warp, bit(lane), "");
  if (finding == nullptr) return;
  const Region& region = machine_.memory.regions[access.region];
  finding->array = region.layout.name;
  finding->message = fmt::format("no proxy fence lies between the store to {} and this {}", finding->array,
                                 work_of(queue_of(shared_agent)));
  finding->detail = fmt::format("it reads {}, which line {} wrote",
                                Elements(region, access.form.element_bytes).at(access.offsets[lane]), write.line);
  finding->advice = "it may see the old value: let each writing thread run fence.proxy.async before the barrier";
}

}  // namespace gridstride::sim
