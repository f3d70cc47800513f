#include "sim/checks/traffic.hpp"

#include <algorithm>

#include "core/numbers.hpp"

namespace gridstride::sim {
namespace {

constexpr int sector_bytes = 32;
constexpr int banks = 32;
constexpr int bank_bytes = 4;

struct Cost {
  int actual = 0;
  int least = 0;
};

/// The different values among some lanes' offsets, each divided by 2^shift, in rising order.
class Distinct {
 public:
  Distinct(const Access& access, Mask lanes, int shift) {
    for (const int lane : Lanes{lanes}) values_[count_++] = access.offsets[lane] >> shift;
    if (!std::is_sorted(begin(), end())) std::sort(begin(), end());
    count_ = static_cast<int>(std::unique(begin(), end()) - begin());
  }

  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return values_.data() + count_; }
  int size() const { return count_; }

 private:
  std::array<std::int64_t, warp_size> values_;
  int count_ = 0;
};

Cost sectors(const Access& access) {
  Distinct addresses(access, access.lanes, 0);
  Cost cost{.least = static_cast<int>(ceil_div(addresses.size() * access.form.bytes(), sector_bytes))};
  std::int64_t last = -1;
  for (const std::int64_t address : addresses) {
    cost.actual += address / sector_bytes != last ? 1 : 0;
    last = address / sector_bytes;
  }
  return cost;
}

/// Each bank serves one word a pass, to any number of lanes. Wide accesses go half or a quarter of a warp at a time.
Cost passes(const Access& access) {
  const int shift = std::countr_zero(static_cast<unsigned>(std::max(access.form.bytes(), bank_bytes)));
  const int group = banks * bank_bytes >> shift;
  Cost cost;
  for (int first = 0; first < warp_size; first += group) {
    const Mask lanes = access.lanes & (all_lanes >> (warp_size - group) << first);
    if (lanes == 0) continue;
    ++cost.least;
    // Most requests have no conflict, and that can be seen without sorting.
    std::array<std::int64_t, banks> served;
    for (const int lane : Lanes{lanes})
      served[(access.offsets[lane] >> shift) & (group - 1)] = access.offsets[lane] >> shift;
    std::int64_t differences = 0;
    for (const int lane : Lanes{lanes})
      differences |= served[(access.offsets[lane] >> shift) & (group - 1)] ^ (access.offsets[lane] >> shift);
    int deepest = 1;
    if (differences != 0) {
      std::array<int, banks> depth{};
      for (const std::int64_t word : Distinct(access, lanes, shift))
        deepest = std::max(deepest, ++depth[word & (group - 1)]);
    }
    cost.actual += deepest;
  }
  return cost;
}

WarpRequest picture(const Access& access, const Region& region, Cost cost) {
  WarpRequest request{.array = region.layout.name,
                      .kind = access.form.kind,
                      .shared = region.space == Space::shared,
                      .bytes = access.form.bytes(),
                      .first_thread = access.warp.thread_id(0),
                      .cost = cost.actual,
                      .least_cost = cost.least};
  request.offsets.fill(-1);
  const Elements elements(region, access.form.element_bytes);
  for (const int lane : Lanes{access.lanes}) {
    request.offsets[lane] = region.place + access.offsets[lane];
    request.elements[lane] = elements.at(access.offsets[lane]);
  }
  return request;
}

void count(Counters& counters, const Access& access, bool shared, Cost cost) {
  const int requests = access.continues ? 0 : 1;
  const bool reads = access.form.kind == AccessKind::read;
  if (access.form.kind == AccessKind::atomic) {
    counters.atomic_requests += requests;
    counters.atomic_collisions += std::popcount(access.lanes) - Distinct(access, access.lanes, 0).size();
  } else if (shared) {
    (reads ? counters.shared_load_requests : counters.shared_store_requests) += requests;
    (reads ? counters.shared_load_conflicts : counters.shared_store_conflicts) += cost.actual - cost.least;
  } else {
    (reads ? counters.global_load_requests : counters.global_store_requests) += requests;
    (reads ? counters.global_load_sectors : counters.global_store_sectors) += cost.actual;
    (reads ? counters.global_load_fewest_sectors : counters.global_store_fewest_sectors) += cost.least;
  }
}

/// Whether `some` is more than one run among the lanes of `all`.
bool is_scattered(Mask some, Mask all) {
  const Mask span = (all_lanes >> std::countl_zero(some)) & (all_lanes << first_lane(some));
  return (all & span) != some;
}

}  // namespace

Traffic::Line& Traffic::line_at(int number) {
  if (last_line_ == nullptr || number != last_number_) {
    last_line_ = &lines_[number];
    last_number_ = number;
  }
  return *last_line_;
}

void Traffic::ran(const Warp& warp, std::span<const Instruction> instructions) {
  const int lanes = std::popcount(warp.active);
  int counted = 0;
  for (const Instruction& instruction : instructions) {
    if (!instruction.counted) continue;
    ++counted;
    Counters& counters = line_at(warp.line(instruction)).counters;
    ++counters.instructions;
    counters.active_lanes += lanes;
  }
  for (const int lane : Lanes{warp.live & ~warp.active}) {
    if (Line* cause = diverged_at_[warp.number][lane]) cause->idle_lanes += counted;
  }
}

void Traffic::branched(const Warp& warp, int line, Mask taken) {
  Line& here = line_at(line);
  ++here.counters.branches;
  if (taken == 0 || taken == warp.active) return;
  ++here.counters.divergent_branches;
  if (is_scattered(taken, warp.active) && is_scattered(warp.active & ~taken, warp.active)) ++here.interleaved_branches;
  for (const int lane : Lanes{warp.active}) diverged_at_[warp.number][lane] = &here;
}

void Traffic::accessed(const Access& access) {
  const Region& region = machine_.memory.regions[access.region];
  const bool shared = region.space == Space::shared;
  if ((!shared && region.space != Space::global) || access.form.is_constant || access.form.is_bulk || access.lanes == 0)
    return;
  const Cost cost = shared ? passes(access) : sectors(access);
  Line& line = line_at(access.line);
  count(line.counters, access, shared, cost);
  if (region.is_internal) return;

  Site& site = line.sites[{access.region, access.form.kind}];
  if (site.requests == 0 || cost.actual - cost.least > site.worst.cost - site.worst.least_cost) {
    site.worst = picture(access, region, cost);
  }
  ++site.requests;
  site.lanes += std::popcount(access.lanes);
  site.cost += cost.actual;
  site.least_cost += cost.least;
}

Counters Traffic::totals() const {
  Counters totals;
  for (const auto& [number, line] : lines_) totals += line.counters;
  return totals;
}

std::vector<LineCounts> Traffic::counts() const {
  std::vector<LineCounts> counts;
  for (const auto& [number, line] : lines_) {
    counts.push_back({number, line.counters, {}});
    for (const auto& [key, site] : line.sites) counts.back().requests.push_back(site.worst);
  }
  return counts;
}

}  // namespace gridstride::sim
