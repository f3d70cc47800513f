#pragma once

#include <unordered_map>
#include <vector>

#include "sim/checks/race_reports.hpp"

namespace gridstride::sim {

/// OpenCL's async_work_group_copy. The machine copies at once, but the copy counts as in flight until its event is
/// waited for, whatever barriers come between.
class GroupCopies {
 public:
  GroupCopies(Machine& machine, RaceReports& reports) : machine_(machine), reports_(reports) {}

  bool any() const { return !blocks_.empty(); }
  void passed_barrier(const Passage& passage);
  void accessed(const Access& access);
  void finished(const Block& block);

 private:
  /// The source or the destination.
  struct Side {
    int region = 0;
    int bytes = 0;  ///< at each offset
    std::vector<std::int64_t> offsets;
  };

  struct Copy {
    std::uint64_t event = 0;
    int line = 0;
    std::array<Side, 2> sides;  ///< read, and written
  };

  struct InFlight {
    std::vector<Copy> copies;
    bool is_copying = false;  ///< the block's accesses belong to the last
    std::uint64_t last_event = 0;
  };

  void check(const Access& access, const Copy& copy, AccessKind kind);

  Machine& machine_;
  RaceReports& reports_;
  std::unordered_map<std::int64_t, InFlight> blocks_;
};

}  // namespace gridstride::sim
