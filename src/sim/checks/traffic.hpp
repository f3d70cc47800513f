#pragma once

#include <array>
#include <map>
#include <tuple>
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
    std::int64_t worst_block = 0;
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

  void entered(const Block& block) override { std::fill_n(diverged_at_.begin(), block.warps.size(), Causes{}); }
  void ended() override;
  void merge(Observer& twin) override;
  bool follows_flow() const override { return true; }
  void ran(const Warp& warp, std::span<const Instruction> instructions) override;
  void branched(const Warp& warp, int line, Mask taken) override;
  void accessed(const Access& access) override;

 private:
  using Causes = std::array<Line*, warp_size>;

  /// Instructions that run together. They are counted as one, and shared out among their lines later.
  struct Stretch {
    std::span<const Instruction> instructions;
    int calling_line = 0;
    int counted = 0;
    std::int64_t times = 0;
    std::int64_t lanes = 0;
  };

  struct RecentSite {
    std::tuple<int, int, AccessKind> key;  ///< line, region and kind
    Site* site = nullptr;
  };

  Line& line_at(int number);
  Site& site_of(const Access& access, Line& line);
  void share_out(Stretch& stretch);

  const Machine& machine_;
  std::map<int, Line> lines_;
  // These three are caches, indexed by a hash.
  std::array<std::pair<int, Line*>, 64> recent_lines_{};
  std::array<RecentSite, 64> recent_sites_{};
  std::array<Stretch, 128> stretches_{};
  std::array<Causes, warp_size> diverged_at_{};  ///< by warp and lane
};

/// The warnings that the counts justify.
std::vector<Finding> slow_spots(const Traffic& traffic, const Machine& machine);

}  // namespace gridstride::sim
