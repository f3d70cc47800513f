#include "sim/checks/races.hpp"

#include <algorithm>
#include <utility>

namespace gridstride::sim {
namespace {

constexpr std::size_t most_sites = 1 << 13;

}  // namespace

RaceCheck::RaceCheck(Machine& machine)
    : machine_(machine), reports_(machine), shadows_(machine.memory.regions.size()), lines_{0} {}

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
  unfinished_block_ = -1;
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
  Shadow& shadow = shadows_[access.region];
  if (reads && !shadow.reads) shadow.reads = Zeroed<Reads>(words);
  if (!reads && !shadow.writes) shadow.writes = Zeroed<Writes>(words);

  Visit visit{access, 0, region.space == Space::shared, {}};
  visit.record.site = site_of(access.line);
  visit.record.time = ordering_.now();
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
    if (is_atomic && !reads) ordering_.release();
    for (std::int64_t word = access.offsets[lane] >> 2, end = word + words_per_lane; word < end; ++word) {
      if (reads) {
        if (shadow.writes) check_read(visit, shadow.writes[word]);
        record_read(visit, shadow.reads[word]);
        continue;
      }
      const bool repeats_write = check_and_record_write(visit, shadow.writes[word]);
      if (shadow.reads) check_earlier_reads(visit, shadow.reads[word], repeats_write);
    }
  }
}

inline bool RaceCheck::happens_before(Record earlier, const Visit& visit, bool is_write) const {
  return ordering_.happens_before(earlier.time, static_cast<int>(earlier.thread), visit.access.warp, visit.lane,
                                  visit.in_shared, is_write && earlier.is_atomic != 0);
}

inline void RaceCheck::check_read(const Visit& visit, const Writes& writes) {
  for (const Record write : writes) {
    if (write.bytes == 0) return;
    if ((write.bytes & visit.record.bytes) == 0) continue;
    if ((write.is_atomic & visit.record.is_atomic) != 0) {
      ordering_.acquire(visit.access.warp, visit.lane, write.time);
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
  const bool superseded =
      (oldest.bytes & ~visit.record.bytes) == 0 && (oldest.bytes == 0 || happens_before(oldest, visit, false));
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
    if (overlaps && (write.is_atomic & record.is_atomic) != 0) {
      if (visit.access.form.kind == AccessKind::atomic) ordering_.acquire(visit.access.warp, visit.lane, write.time);
      if (visit.access.form.exchanges) histories_[visit.access.warp.number].used_locks |= bit(visit.lane);
    } else if (overlaps && !ordered && !is_chained) {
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

void RaceCheck::check_earlier_reads(const Visit& visit, Reads& reads, bool repeats_write) {
  for (Record& read : reads) {
    if ((read.bytes & visit.record.bytes) == 0 || (read.is_atomic & visit.record.is_atomic) != 0) continue;
    if (visit.access.form.tolerates_stale_read &&
        static_cast<int>(read.thread) / warp_size == visit.access.warp.number &&
        read.time >= ordering_.last_barrier()) {
      reports_.excuse_precheck(lines_[read.site]);
    }
    if (!repeats_write && !happens_before(read, visit, false)) report(read, false, visit);
    if (visit.record.is_atomic == 0) read.bytes &= ~visit.record.bytes;
  }
}

void RaceCheck::report(Record earlier, bool was_write, const Visit& visit, bool same_value) {
  const Access& access = visit.access;
  if (machine_.memory.regions[access.region].is_internal) return;
  const AccessKind written = earlier.is_atomic != 0 ? AccessKind::atomic : AccessKind::write;
  const std::int64_t block = ordering_.block_at(earlier.time);
  reports_.add(
      access, visit.lane,
      {.earlier = {was_write ? written : AccessKind::read, lines_[earlier.site], block,
                   static_cast<int>(earlier.thread)},
       .later = {access.form.kind, access.line, access.warp.block.number, access.warp.thread(visit.lane)},
       .same_value = same_value,
       .lacks_fence = has(histories_[access.warp.number].used_locks, visit.lane) && !ordering_.has_released(block)});
}

}  // namespace gridstride::sim
