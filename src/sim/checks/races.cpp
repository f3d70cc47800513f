#include "sim/checks/races.hpp"

#include <algorithm>
#include <utility>

#include "sim/parallel/speculation.hpp"

namespace gridstride::sim {
namespace {

constexpr std::size_t most_sites = 1 << 13;
constexpr std::size_t most_postponed = 1 << 12;

constexpr int first_read = Shadow::first_read;
constexpr int first_write = Shadow::first_write;

}  // namespace

RaceCheck::RaceCheck(Machine& machine) : machine_(machine), reports_(machine), copies_(machine, reports_), sites_(1) {}

void RaceCheck::History::clear() {
  shadow.clear();
  postponed.clear();
  std::ranges::fill(states, State::untouched);
}

Ordering& RaceCheck::ordering() {
  record_postponed(shared_);
  record_postponed(global_);
  return ordering_;
}

void RaceCheck::entered(const Block& block) {
  if (machine_.speculation != nullptr) ordering_.forget_flags();
  ordering().enter(block);
  if (block.number == unfinished_block_) return;
  if (unfinished_block_ >= 0) set_aside_[unfinished_block_] = std::exchange(shared_, {});
  if (auto resumed = set_aside_.extract(block.number)) shared_ = std::move(resumed.mapped());
  unfinished_block_ = block.number;
  ++turn_;
  std::fill_n(histories_.begin(), block.warps.size(), WarpHistory{});
}

void RaceCheck::finished(const Block& block) {
  shared_.clear();
  if (machine_.speculation != nullptr) global_.clear();
  ordering_.finish(block);
  copies_.finished(block);
  unfinished_block_ = -1;
}

void RaceCheck::passed_barrier(const Passage& passage) {
  const unsigned ordered = passage.warps == all_lanes ? passage.fenced : 0;
  if ((ordered & fences_shared) != 0) shared_.clear();
  if ((ordered & fences_global) != 0 && machine_.speculation != nullptr) global_.clear();
  ordering().pass_barrier(passage);
  copies_.passed_barrier(passage);
}

int RaceCheck::site_of(int line) {
  auto& [known, site] = recent_sites_[static_cast<unsigned>(line) % recent_sites_.size()];
  if (known == line) return site;
  known = line;
  const auto [place, is_new] =
      site_numbers_.try_emplace(line, sites_.size() < most_sites && line != 0 ? sites_.size() : 0);
  if (is_new && place->second != 0) sites_.push_back({line});
  return site = place->second;
}

void RaceCheck::accessed(const Access& access) {
  const Space space = machine_.memory.regions[access.region].space;
  if (space != Space::shared && space != Space::global) return;
  if (copies_.any()) copies_.accessed(access);
  note_lines(access);
  const bool in_shared = space == Space::shared;
  const Speculation* const speculation = machine_.speculation;
  if (!in_shared && speculation != nullptr && speculation->cannot_race(access.region)) return;
  History& history = in_shared ? shared_ : global_;
  if ((in_shared || speculation != nullptr) && postpones(access, history)) return;
  visit_lanes(access, history.shadow, in_shared);
}

inline void RaceCheck::note_lines(const Access& access) {
  WarpHistory& history = histories_[access.warp.number];
  if (std::exchange(history.barrier, ordering_.last_barrier()) != ordering_.last_barrier()) history.last_line_read = 0;
  if (access.form.kind == AccessKind::read) {
    history.last_line_read = std::max(history.last_line_read, access.line);
    return;
  }
  if (access.line < history.last_line_read) reports_.note_overwrite(access.line);
  if (access.form.kind != AccessKind::write) return;
  const int site = site_of(access.line);
  sites_[site].written_in_turn[access.warp.number] = turn_;
}

inline bool RaceCheck::postpones(const Access& access, History& history) {
  using State = History::State;
  if (access.region >= std::ssize(history.states)) history.states.resize(machine_.memory.regions.size());
  State& state = history.states[access.region];
  if (state == State::recorded) return false;
  if (access.form.kind == AccessKind::read && access.form.order == Order::plain && !access.form.is_improvised) {
    if (history.postponed.size() == most_postponed) record_postponed(history);
    history.postponed.push_back(access);
    state = State::has_postponed_reads;
    return true;
  }
  if (state == State::has_postponed_reads) record_postponed(history);
  state = State::recorded;
  return false;
}

void RaceCheck::record_postponed(History& history) {
  for (const Access& read : history.postponed) {
    visit_lanes(read, history.shadow, &history == &shared_);
    history.states[read.region] = History::State::untouched;
  }
  history.postponed.clear();
}

/// Deals with the plain accesses to whole words that no other thread has touched since they were last ordered, and with
/// the reads of those that none has written. Returns the lanes that are left, from the first that is neither.
inline Mask RaceCheck::record_at_once(const Access& access, Shadow& shadow, Record record, bool in_shared) const {
  const bool reads = access.form.kind == AccessKind::read;
  const auto is_own = [&](Record earlier) {
    return earlier.bytes == 0 ||
           (earlier.is_atomic == 0 && ordering_.plainly_before(earlier.time, static_cast<int>(earlier.thread),
                                                               in_shared, static_cast<int>(record.thread)));
  };
  const int first_thread = access.warp.thread(0);
  record.bytes = 15;
  for (Mask left = access.lanes; left != 0;) {
    // The lanes that follow each other within one line.
    int lane = first_lane(left);
    const std::int64_t word = access.offsets[lane] >> 2;
    int index = static_cast<int>(word % Shadow::line_words);
    const int end = lane + std::min(1 + std::countr_one(access.follows >> lane >> 1), Shadow::line_words - index);
    Shadow::Line& line = shadow.line(access.region, word);
    if (line[first_write + 1] != nullptr || (!reads && line[first_read + 1] != nullptr)) return left;
    Shadow::Plane* const others = line[reads ? first_write : first_read];
    Shadow::Plane& own = shadow.plane(line, reads ? first_read : first_write);
    for (; lane < end; ++lane, ++index, left &= left - 1) {
      record.thread = first_thread + lane;
      if (others != nullptr && !is_own((*others)[index])) return left;
      if (is_own(own[index])) {
        own[index] = record;
      } else if (reads && own[index].time == record.time && own[index].is_atomic == 0) {
        shadow.plane(line, first_read + 1)[index] = record;
      } else {
        return left;
      }
      if (!reads && others != nullptr) (*others)[index] = {};
    }
  }
  return 0;
}

void RaceCheck::visit_lanes(const Access& access, Shadow& shadow, bool in_shared) {
  const MemoryForm& form = access.form;
  const bool reads = form.kind == AccessKind::read;
  Visit visit{access, 0, in_shared, {}};
  visit.record.site = site_of(access.line);
  visit.record.time = ordering_.now();
  visit.record.block_scope = form.block_scope ? 1 : 0;
  const unsigned byte_mask = form.bytes() >= 4 ? 15 : (1U << form.bytes()) - 1;
  const int words_per_lane = (form.bytes() + 3) / 4;
  const bool is_common = form.order == Order::plain && form.bytes() == 4;

  for (const int lane : Lanes{is_common ? record_at_once(access, shadow, visit.record, in_shared) : access.lanes}) {
    visit.lane = lane;
    visit.record.thread = access.warp.thread(lane);
    visit.record.bytes = byte_mask << (access.offsets[lane] & 3);
    const bool is_atomic = form.order != Order::plain && (reads || form.order == Order::relaxed ||
                                                          ordering_.follows_fence(access.warp, lane, visit.in_shared));
    visit.record.is_atomic = is_atomic ? 1 : 0;
    const bool only_reads = reads || has(access.failed, lane);
    if (is_atomic && ordering_.has_fenced()) synchronise_through(visit, !only_reads);
    for (std::int64_t index = access.offsets[lane] >> 2, end = index + words_per_lane; index < end; ++index) {
      const Word word = shadow.word(access.region, index);
      if (form.tolerates_stale_read) excuse_prechecks(visit, word);
      if (only_reads) {
        check_read(visit, word);
        record_read(visit, word);
      } else if (word[first_write].bytes == 0 || joins_atomics(visit, word)) {
        word.set(word[first_write].bytes == 0 ? first_write : first_write + 1, visit.record);
        check_earlier_reads(visit, word, false);
      } else {
        check_earlier_reads(visit, word, check_and_record_write(visit, word));
      }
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

inline void RaceCheck::check_read(const Visit& visit, Word word) {
  for (int slot = 0; slot < Shadow::write_slots; ++slot) {
    const Record write = word[first_write + slot];
    if (write.bytes == 0) return;
    if ((write.bytes & visit.record.bytes) == 0) continue;
    if (are_atomic_together(write, visit)) {
      histories_[visit.access.warp.number].used_locks |= bit(visit.lane);
    } else if (!happens_before(write, visit, true) && !is_one_of_equal_writes(write, visit, word)) [[unlikely]] {
      report(write, true, visit);
    }
  }
}

/// Several threads may write the same value. A reader that has written it too, or is ordered after one of them, gets
/// that value in any schedule. Writes of different values have been reported already.
bool RaceCheck::is_one_of_equal_writes(Record write, const Visit& visit, Word word) const {
  if (write.is_atomic != 0) return false;
  int copies = 0;
  bool has_seen_one = sites_[write.site].written_in_turn[visit.access.warp.number] == turn_;
  for (int slot = 0; slot < Shadow::write_slots; ++slot) {
    const Record other = word[first_write + slot];
    if (other.bytes != write.bytes || other.site != write.site) continue;
    ++copies;
    has_seen_one |= happens_before(other, visit, true);
  }
  return copies > 1 && has_seen_one;
}

inline void RaceCheck::record_read(const Visit& visit, Word word) const {
  const Record oldest = word[first_read];
  // An atomic read cannot stand in for a plain one, which races with atomics.
  const bool superseded =
      oldest.bytes == 0 || ((oldest.bytes & ~visit.record.bytes) == 0 && oldest.is_atomic >= visit.record.is_atomic &&
                            happens_before(oldest, visit, false));
  word.set(superseded ? first_read : first_read + 1, visit.record);
}

/// Whether the word holds just two atomics like this one, by other threads, with nothing to order them. This one then
/// takes the place of the later. That is what `check_and_record_write` would do, for nearly every lane of a histogram.
inline bool RaceCheck::joins_atomics(const Visit& visit, Word word) const {
  const auto is_alike = [&](Record write) {
    return write.bytes == visit.record.bytes && are_atomic_together(write, visit) &&
           !happens_before(write, visit, true);
  };
  return !visit.access.form.exchanges && word[first_write + 2].bytes == 0 && is_alike(word[first_write + 1]) &&
         is_alike(word[first_write]);
}

/// True if another thread has made this very write, with nothing to order the two.
bool RaceCheck::check_and_record_write(const Visit& visit, Word word) {
  const Writes writes{word[first_write], word[first_write + 1], word[first_write + 2], word[first_write + 3]};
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
  for (int slot = 0; slot < Shadow::write_slots; ++slot) word.set(first_write + slot, kept[slot]);
  return repeats;
}

void RaceCheck::excuse_prechecks(const Visit& visit, Word word) {
  for (const Record read : {word[first_read], word[first_read + 1]}) {
    if ((read.bytes & visit.record.bytes) != 0 && read.is_atomic == 0 &&
        static_cast<int>(read.thread) / warp_size == visit.access.warp.number &&
        read.time >= ordering_.last_barrier()) {
      reports_.excuse_precheck(sites_[read.site].line);
    }
  }
}

inline void RaceCheck::check_earlier_reads(const Visit& visit, Word word, bool repeats_write) {
  for (int slot = first_read; slot < Shadow::read_slots; ++slot) {
    Record read = word[slot];
    if ((read.bytes & visit.record.bytes) == 0 || are_atomic_together(read, visit)) continue;
    if (!repeats_write && !happens_before(read, visit, false)) report(read, false, visit);
    if (visit.record.is_atomic == 0) read.bytes &= ~visit.record.bytes;
    word.set(slot, read);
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
               {.earlier = {was_write ? written : AccessKind::read, sites_[earlier.site].line, block,
                            static_cast<int>(earlier.thread)},
                .later = {made, access.line, access.warp.block.number, access.warp.thread(visit.lane)},
                .same_value = same_value,
                .cause = cause});
}

}  // namespace gridstride::sim
