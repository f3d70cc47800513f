#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "sim/checks/group_copies.hpp"
#include "sim/checks/ordering.hpp"
#include "sim/checks/race_reports.hpp"
#include "sim/checks/zeroed.hpp"

namespace gridstride::sim {

/// Finds races in shared and global memory, whichever way the simulated schedule happened to settle them.
///
/// Shadow memory keeps a few accesses for each four-byte word: of those that nothing has superseded, the oldest and the
/// latest. The oldest is the most likely to come from another warp or block. With two, a thread that reads and then
/// writes cannot hide another thread's read. That takes at most 12 bytes for each byte of memory.
class RaceCheck final : public Observer {
 public:
  explicit RaceCheck(Machine& machine);

  void finish() { reports_.finish(); }

  void entered(const Block& block) override;
  void finished(const Block& block) override;
  void accessed(const Access& access) override;
  void arrived(const Warp& warp, int name) override { ordering_.arrive(warp, name); }
  void passed_barrier(const Passage& passage) override;
  void synchronised(const Warp& warp, Mask lanes) override { ordering_.synchronise(warp, lanes); }
  void fenced(const Warp& warp, int mode) override { ordering_.fence(warp, mode); }

 private:
  /// One access to one word. All zeros is none.
  struct Record {
    std::uint64_t thread : 10;
    std::uint64_t bytes : 4;      ///< one bit each
    std::uint64_t is_atomic : 1;  ///< or as good as one: a volatile read, or a volatile write after a fence
    std::uint64_t block_scope : 1;
    std::uint64_t site : 13;  ///< an index into `lines_`
    std::uint64_t time : 35;
  };

  using Reads = std::array<Record, 2>;
  /// Four, so that each byte can have a writer of its own.
  using Writes = std::array<Record, 4>;

  struct Shadow {
    Zeroed<Reads> reads;
    Zeroed<Writes> writes;
  };

  /// What a block's warp has done, beyond what the records tell.
  struct WarpHistory {
    std::uint64_t written_sites = 0;  ///< by site modulo 64
    Mask used_locks = 0;
    int last_line_read = 0;  ///< the furthest down the file, since `barrier`
    Time barrier = 0;
  };

  /// One lane's access to one word.
  struct Visit {
    const Access& access;
    int lane;
    bool in_shared;
    Record record;
  };

  int site_of(int line);
  static Location location_of(const Visit& visit);
  static Ordering::Earlier describe(Record earlier, const Visit& visit, bool is_write);
  bool happens_before(Record earlier, const Visit& visit, bool is_write) const;
  bool are_atomic_together(Record earlier, const Visit& visit) const;
  void synchronise_through(const Visit& visit, bool writes);
  void excuse_prechecks(const Visit& visit, const Reads& reads);
  void check_read(const Visit& visit, const Writes& writes);
  void record_read(const Visit& visit, Reads& reads) const;
  bool check_and_record_write(const Visit& visit, Writes& writes);
  void check_earlier_reads(const Visit& visit, Reads& reads, bool repeats_write);
  bool is_one_of_equal_writes(Record write, const Visit& visit, const Writes& writes) const;
  void report(Record earlier, bool was_write, const Visit& visit, bool same_value = false);

  Machine& machine_;
  Ordering ordering_;
  RaceReports reports_;
  GroupCopies copies_;
  /// Blocks use the same shadow of shared memory in turn; one that is set aside takes its own along.
  std::vector<Shadow> shadows_;
  std::unordered_map<std::int64_t, std::vector<Shadow>> set_aside_;
  std::int64_t unfinished_block_ = -1;
  std::array<WarpHistory, warp_size> histories_{};
  std::vector<int> lines_;
  std::unordered_map<int, int> sites_;
};

}  // namespace gridstride::sim
