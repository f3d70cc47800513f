#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "sim/checks/group_copies.hpp"
#include "sim/checks/ordering.hpp"
#include "sim/checks/race_reports.hpp"
#include "sim/checks/shadow.hpp"

namespace gridstride::sim {

/// Finds races in shared and global memory, whichever way the simulated schedule happened to settle them.
///
/// Shadow memory keeps a few accesses for each four-byte word: of those that nothing has superseded, the oldest and the
/// latest. The oldest is the most likely to come from another warp or block. With two, a thread that reads and then
/// writes cannot hide another thread's read.
///
/// A barrier orders all that came before it, so the shadow of shared memory starts afresh there. While the machine
/// speculates, any conflict between blocks is the ledger's to find, and the same then holds for global memory.
class RaceCheck final : public Observer {
 public:
  explicit RaceCheck(Machine& machine);

  void finish() { reports_.finish(); }

  void entered(const Block& block) override;
  void finished(const Block& block) override;
  void accessed(const Access& access) override;
  void arrived(const Warp& warp, int name) override { ordering().arrive(warp, name); }
  void passed_barrier(const Passage& passage) override;
  void synchronised(const Warp& warp, Mask lanes) override { ordering().synchronise(warp, lanes); }
  void fenced(const Warp& warp, int mode) override { ordering().fence(warp, mode); }
  void merge(Observer& twin) override { reports_.merge(dynamic_cast<RaceCheck&>(twin).reports_); }

 private:
  using Word = Shadow::Word;
  using Writes = std::array<Record, Shadow::write_slots>;

  /// The accesses to one kind of memory that may still race.
  struct History {
    enum class State : std::uint8_t { untouched, has_postponed_reads, recorded };

    void clear();

    Shadow shadow;
    /// Reads of regions that nothing has written. Most meet a barrier before any write, and never need a record.
    std::vector<Access> postponed;
    std::vector<State> states;  ///< by region
  };

  /// What a block's warp has done, beyond what the records tell.
  struct WarpHistory {
    Mask used_locks = 0;
    int last_line_read = 0;  ///< the furthest down the file, since `barrier`
    Time barrier = 0;
  };

  /// A line that accesses memory.
  struct Site {
    int line = 0;
    std::array<std::int64_t, warp_size> written_in_turn{};  ///< by warp: the last turn in which it wrote here
  };

  /// One lane's access to one word.
  struct Visit {
    const Access& access;
    int lane;
    bool in_shared;
    Record record;
  };

  /// For any event that changes it, since a postponed read must be recorded as of its own time.
  Ordering& ordering();
  int site_of(int line);
  void note_lines(const Access& access);
  bool postpones(const Access& access, History& history);
  void record_postponed(History& history);
  void visit_lanes(const Access& access, Shadow& shadow, bool in_shared);
  Mask record_at_once(const Access& access, Shadow& shadow, Record record, bool in_shared) const;
  static Location location_of(const Visit& visit);
  static Ordering::Earlier describe(Record earlier, const Visit& visit, bool is_write);
  bool happens_before(Record earlier, const Visit& visit, bool is_write) const;
  bool are_atomic_together(Record earlier, const Visit& visit) const;
  void synchronise_through(const Visit& visit, bool writes);
  void excuse_prechecks(const Visit& visit, Word word);
  void check_read(const Visit& visit, Word word);
  void record_read(const Visit& visit, Word word) const;
  bool joins_atomics(const Visit& visit, Word word) const;
  bool check_and_record_write(const Visit& visit, Word word);
  void check_earlier_reads(const Visit& visit, Word word, bool repeats_write);
  bool is_one_of_equal_writes(Record write, const Visit& visit, Word word) const;
  void report(Record earlier, bool was_write, const Visit& visit, bool same_value = false);

  Machine& machine_;
  Ordering ordering_;
  RaceReports reports_;
  GroupCopies copies_;
  History global_;
  History shared_;  ///< a block that is set aside takes it along
  std::unordered_map<std::int64_t, History> set_aside_;
  std::int64_t unfinished_block_ = -1;
  std::int64_t turn_ = 0;
  std::array<WarpHistory, warp_size> histories_{};
  std::vector<Site> sites_;
  std::unordered_map<int, int> site_numbers_;           ///< by line
  std::array<std::pair<int, int>, 64> recent_sites_{};  ///< a cache of those
};

}  // namespace gridstride::sim
