#include "sim/checks/races.hpp"

#include <algorithm>
#include <utility>

namespace gridstride::sim {
namespace {

constexpr std::size_t most_sites = 1 << 13;

}  // namespace

RaceCheck::RaceCheck(Machine& machine)
    : machine_(machine),
      reports_(machine),
      copies_(machine, reports_),
      shadows_(machine.memory.regions.size()),
      lines_{0} {}

void RaceCheck::entered(const Block& block) {
  ordering_.enter(block);
  if (block.number == unfinished_block_) return;
  const auto exchange_shared = [&](std::vector<Shadow>& others) {
    others.resize(shadows_.size());
    for (std::size_t region = 0; region < shadows_.size(); ++region) {
      if (machine_.memory.regions[region].space == Space::shared) std::swap(shadows_[region], others[region]);
    }
  };
  if (unfinished_block_ >= 0) exchange_shared(set_aside_[unfinished_block_]);
  if (auto resumed = set_aside_.extract(block.number)) exchange_shared(resumed.mapped());
  unfinished_block_ = block.number;
  histories_ = {};
}

void RaceCheck::finished(const Block& block) {
  ordering_.finish(block);
  copies_.finished(block);
  unfinished_block_ = -1;
}

void RaceCheck::passed_barrier(const Passage& passage) {
  ordering_.pass_barrier(passage);
  copies_.passed_barrier(passage);
}

int RaceCheck::site_of(int line) {
  const auto [place, is_new] = sites_.try_emplace(line, lines_.size() < most_sites ? lines_.size() : 0);
  if (is_new) lines_.push_back(line);
  return place->second;
}

void RaceCheck::accessed(const Access& access) {
  const Region& region = machine_.memory.regions[access.region];
  if (region.space != Space::shared && region.space != Space::global) return;
  const MemoryForm& form = access.form;
  const bool reads = form.kind == AccessKind::read;
  const std::int64_t words = ceil_div(region.bytes, 4);
  if (access.region >= std::ssize(shadows_)) shadows_.resize(machine_.memory.regions.size());
  Shadow& shadow = shadows_[access.region];
  if (copies_.any()) copies_.accessed(access);
  if ((reads || access.failed != 0) && !shadow.reads) shadow.reads = Zeroed<Reads>(words);
  if (!reads && !shadow.writes) shadow.writes = Zeroed<Writes>(words);

  Visit visit{access, 0, region.space == Space::shared, {}};
  visit.record.site = site_of(access.line);
  visit.record.time = ordering_.now();
  visit.record.block_scope = form.block_scope ? 1 : 0;
  WarpHistory& history = histories_[access.warp.number];
  if (form.kind == AccessKind::write) history.written_sites |= std::uint64_t{1} << (visit.record.site % 64);
  if (std::exchange(history.barrier, ordering_.last_barrier()) != ordering_.last_barrier()) history.last_line_read = 0;
  if (reads) history.last_line_read = std::max(history.last_line_read, access.line);
  if (!reads && access.line < history.last_line_read) reports_.note_overwrite(access.line);
  const unsigned byte_mask = form.bytes() >= 4 ? 15 : (1U << form.bytes()) - 1;
  const int words_per_lane = (form.bytes() + 3) / 4;

  for (const int lane : Lanes{access.lanes}) {
    visit.lane = lane;
    visit.record.thread = access.warp.thread(lane);
    visit.record.bytes = byte_mask << (access.offsets[lane] & 3);
    const bool is_atomic = form.order != Order::plain && (reads || form.order == Order::relaxed ||
                                                          ordering_.follows_fence(access.warp, lane, visit.in_shared));
    visit.record.is_atomic = is_atomic ? 1 : 0;
    const bool only_reads = reads || has(access.failed, lane);
    if (is_atomic) synchronise_through(visit, !only_reads);
    for (std::int64_t word = access.offsets[lane] >> 2, end = word + words_per_lane; word < end; ++word) {
      if (form.tolerates_stale_read && shadow.reads) excuse_prechecks(visit, shadow.reads[word]);
      if (only_reads) {
        if (shadow.writes) check_read(visit, shadow.writes[word]);
        record_read(visit, shadow.reads[word]);
        continue;
      }
      const bool repeats_write = check_and_record_write(visit, shadow.writes[word]);
      if (shadow.reads) check_earlier_reads(visit, shadow.reads[word], repeats_write);
    }
  }
}

/// Two locations that come out the same are only taken for one flag. The words of a 64-bit flag are one location.
Location RaceCheck::location_of(const Visit& visit) {
  const Location block = visit.in_shared ? visit.access.warp.block.number : 0;
  return (static_cast<Location>(visit.access.region) << 44) + (block << 16) + (visit.access.offsets[visit.lane] >> 2);
}

void RaceCheck::synchronise_through(const Visit& visit, bool writes) {
  const Access& access = visit.access;
  if (access.form.kind != AccessKind::write && !access.form.is_reduction)
    ordering_.observe(access.warp, visit.lane, location_of(visit));
  if (writes) ordering_.release(access.warp, visit.lane, location_of(visit));
}

inline Ordering::Earlier RaceCheck::describe(Record earlier, const Visit& visit, bool is_write) {
  return {earlier.time, static_cast<int>(earlier.thread), visit.in_shared,
          is_write && earlier.is_atomic != 0 ? location_of(visit) : 0};
}

inline bool RaceCheck::happens_before(Record earlier, const Visit& visit, bool is_write) const {
  if (ordering_.plainly_before(earlier.time, static_cast<int>(earlier.thread), visit.in_shared,
                               static_cast<int>(visit.record.thread))) {
    return true;
  }
  // Nothing has synchronised since. That is the common case of many threads reading one word.
  if (earlier.time == visit.record.time && (!is_write || earlier.is_atomic == 0)) return false;
  return ordering_.happens_before(describe(earlier, visit, is_write), visit.access.warp, visit.lane);
}

/// PTX's "morally strong": both are atomic, and the scope of each takes in the other's thread.
inline bool RaceCheck::are_atomic_together(Record earlier, const Visit& visit) const {
  return (earlier.is_atomic & visit.record.is_atomic) != 0 &&
         ((earlier.block_scope | visit.record.block_scope) == 0 || visit.in_shared ||
          ordering_.is_this_block(earlier.time));
}

inline void RaceCheck::check_read(const Visit& visit, const Writes& writes) {
  for (const Record write : writes) {
    if (write.bytes == 0) return;
    if ((write.bytes & visit.record.bytes) == 0) continue;
    if (are_atomic_together(write, visit)) {
      histories_[visit.access.warp.number].used_locks |= bit(visit.lane);
    } else if (!happens_before(write, visit, true) && !is_one_of_equal_writes(write, visit, writes)) [[unlikely]] {
      report(write, true, visit);
    }
  }
}

/// Several threads may write the same value. A reader that has written it too, or is ordered after one of them, gets
/// that value in any schedule. Writes of different values have been reported already.
bool RaceCheck::is_one_of_equal_writes(Record write, const Visit& visit, const Writes& writes) const {
  if (write.is_atomic != 0) return false;
  int copies = 0;
  bool has_seen_one = ((histories_[visit.access.warp.number].written_sites >> (write.site % 64)) & 1) != 0;
  for (const Record other : writes) {
    if (other.bytes != write.bytes || other.site != write.site) continue;
    ++copies;
    has_seen_one |= happens_before(other, visit, true);
  }
  return copies > 1 && has_seen_one;
}

inline void RaceCheck::record_read(const Visit& visit, Reads& reads) const {
  const Record oldest = reads[0];
  // An atomic read cannot stand in for a plain one, which races with atomics.
  const bool superseded =
      oldest.bytes == 0 || ((oldest.bytes & ~visit.record.bytes) == 0 && oldest.is_atomic >= visit.record.is_atomic &&
                            happens_before(oldest, visit, false));
  reads[superseded ? 0 : 1] = visit.record;
}

/// True if another thread has made this very write, with nothing to order the two.
bool RaceCheck::check_and_record_write(const Visit& visit, Writes& writes) {
  const Record record = visit.record;
  const bool unchanged = !has(visit.access.changed, visit.lane);
  bool repeats = false;
  Writes kept{};
  std::size_t count = 0;
  for (std::size_t index = 0; index < writes.size() && writes[index].bytes != 0; ++index) {
    const Record write = writes[index];
    const bool overlaps = (write.bytes & record.bytes) != 0;
    const bool ordered = overlaps && happens_before(write, visit, true);
    // The atomics on a word form a chain, so a write that follows the last follows them all.
    const bool is_chained = write.is_atomic != 0 && index + 1 < writes.size() && writes[index + 1].is_atomic != 0 &&
                            writes[index + 1].bytes == write.bytes;
    if (overlaps && are_atomic_together(write, visit)) {
      if (visit.access.form.exchanges) histories_[visit.access.warp.number].used_locks |= bit(visit.lane);
    } else if (overlaps && !ordered && (!is_chained || record.is_atomic != 0)) {
      const bool same_value = unchanged && (write.is_atomic | record.is_atomic) == 0;
      repeats |= same_value && write.site == record.site;
      report(write, true, visit, same_value);
    }
    const bool covered = (write.bytes & ~record.bytes) == 0;
    // An atomic cannot stand in for a plain write, which races with other atomics.
    const bool superseded = record.is_atomic != 0 ? ordered && write.is_atomic != 0 : ordered || is_chained;
    if (!covered || !superseded) kept[count++] = write;
  }
  const auto alike = [&](Record write) { return write.bytes == record.bytes && write.is_atomic == record.is_atomic; };
  if (count > 1 && std::count_if(kept.begin(), kept.end(), alike) > 1) {
    *std::find_if(kept.rbegin(), kept.rend(), alike) = record;
  } else {
    kept[std::min(count, kept.size() - 1)] = record;
  }
  writes = kept;
  return repeats;
}

void RaceCheck::excuse_prechecks(const Visit& visit, const Reads& reads) {
  for (const Record read : reads) {
    if ((read.bytes & visit.record.bytes) != 0 && read.is_atomic == 0 &&
        static_cast<int>(read.thread) / warp_size == visit.access.warp.number &&
        read.time >= ordering_.last_barrier()) {
      reports_.excuse_precheck(lines_[read.site]);
    }
  }
}

void RaceCheck::check_earlier_reads(const Visit& visit, Reads& reads, bool repeats_write) {
  for (Record& read : reads) {
    if ((read.bytes & visit.record.bytes) == 0 || are_atomic_together(read, visit)) continue;
    if (!repeats_write && !happens_before(read, visit, false)) report(read, false, visit);
    if (visit.record.is_atomic == 0) read.bytes &= ~visit.record.bytes;
  }
}

void RaceCheck::report(Record earlier, bool was_write, const Visit& visit, bool same_value) {
  const Access& access = visit.access;
  if (machine_.memory.regions[access.region].is_internal) return;
  const AccessKind written = earlier.is_atomic != 0 ? AccessKind::atomic : AccessKind::write;
  const std::int64_t block = ordering_.block_at(earlier.time);
  Conflict::Cause cause = Conflict::Cause::none;
  if (ordering_.lacks_only_acquire(describe(earlier, visit, was_write), access.warp, visit.lane)) {
    cause = Conflict::Cause::no_acquire;
  } else if ((earlier.is_atomic & visit.record.is_atomic) != 0) {
    cause = Conflict::Cause::block_scope;
  } else if (block == access.warp.block.number && earlier.time < ordering_.last_barrier()) {
    cause = Conflict::Cause::barrier_flags;
  } else if (has(histories_[access.warp.number].used_locks, visit.lane)) {
    cause = Conflict::Cause::no_release;
  }
  const AccessKind made = has(access.failed, visit.lane) ? AccessKind::read : access.form.kind;
  reports_.add(access, visit.lane,
               {.earlier = {was_write ? written : AccessKind::read, lines_[earlier.site], block,
                            static_cast<int>(earlier.thread)},
                .later = {made, access.line, access.warp.block.number, access.warp.thread(visit.lane)},
                .same_value = same_value,
                .cause = cause});
}

}  // namespace gridstride::sim
