#pragma once

#include <map>
#include <set>

#include "sim/machine/machine.hpp"

namespace gridstride::sim {

/// Two accesses to one element with nothing to order them: an earlier one, and the one being made.
struct Conflict {
  enum class Distance : std::uint8_t { same_warp, same_block, other_block };

  /// What looks as if it ordered the two, and does not. A later one says more.
  enum class Cause : std::uint8_t { none, no_release, no_acquire, barrier_flags, block_scope, copy_in_flight };

  struct Side {
    AccessKind kind;
    int line;
    std::int64_t block;
    int thread;
  };

  Side earlier;
  Side later;
  bool same_value = false;
  Cause cause = Cause::none;

  Distance distance() const;
};

/// Folds conflicts by array and pair of lines, and at the end says what would cure each.
class RaceReports {
 public:
  explicit RaceReports(Machine& machine) : machine_(machine) {}

  void add(const Access& access, int lane, const Conflict& conflict);

  /// A read on this line is only a pre-check, which an atomic such as atomicCAS or atomicMax then repeats.
  void excuse_precheck(int line) { prechecks_.insert(line); }

  /// A warp wrote on this line after reading on a later one, with no barrier between, as when a loop comes round.
  void note_overwrite(int line) { overwrites_.insert(line); }

  /// Adds those of other blocks, once their findings have been merged.
  void merge(RaceReports& other);
  void finish();

 private:
  struct Race {
    Finding* finding = nullptr;
    Conflict example;  ///< of those whose cause says most, one that reaches furthest
    std::string element;
    std::int64_t index = 0;
    std::set<int> reading_lines;
    bool has_two_writers = false;
    bool is_volatile = false;
  };

  void describe(const Race& race, const Region& region) const;
  std::string advice(const Race& race, const Region& region) const;

  Machine& machine_;
  std::map<Findings::Key, Race> races_;
  std::set<int> prechecks_;
  std::set<int> overwrites_;
};

/// Every pair of racy lines is a finding, which is too many to read. This drops the pairs that name no new line, and
/// lists the lines of all but an array's first few under the last of those. `findings` must be sorted by line.
void fold_races(std::vector<Finding>& findings);

}  // namespace gridstride::sim
