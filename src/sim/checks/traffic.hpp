#pragma once

#include <array>
#include <map>
#include <vector>

#include "sim/machine/machine.hpp"

namespace gridstride::sim {

/// Counts each line's instructions, requests, sectors, bank conflicts and idle lanes.
class Traffic final : public Observer {
 public:
  /// One line's accesses of one kind to one array.
  struct Site {
    std::int64_t requests = 0;
    std::int64_t lanes = 0;
    std::int64_t cost = 0;
    std::int64_t least_cost = 0;
    WarpRequest worst;
  };

  struct Line {
    Counters counters;
    std::map<std::pair<int, AccessKind>, Site> sites;  ///< by region and kind
    std::int64_t idle_lanes = 0;            ///< instructions for which lanes were inactive after diverging here
    std::int64_t interleaved_branches = 0;  ///< divergent branches whose two sides did not each take contiguous lanes
  };

  explicit Traffic(const Machine& machine) : machine_(machine) {}

  const std::map<int, Line>& lines() const { return lines_; }
  Counters totals() const;
  std::vector<LineCounts> counts() const;

  void entered(const Block& /*block*/) override { diverged_at_ = {}; }
  void ran(const Warp& warp, std::span<const Instruction> instructions) override;
  void branched(const Warp& warp, int line, Mask taken) override;
  void accessed(const Access& access) override;

 private:
  Line& line_at(int number);

  const Machine& machine_;
  std::map<int, Line> lines_;
  Line* last_line_ = nullptr;
  int last_number_ = 0;
  std::array<std::array<Line*, warp_size>, warp_size> diverged_at_{};  ///< by warp and lane
};

/// The warnings that the counts justify.
std::vector<Finding> slow_spots(const Traffic& traffic, const Machine& machine);

}  // namespace gridstride::sim
