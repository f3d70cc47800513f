#include "sim/checks/traffic.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "sim/simd.hpp"

namespace gridstride::sim {
namespace {

constexpr int sector_bytes = 32;
constexpr int banks = 32;
constexpr int bank_bytes = 4;

struct Cost {
  int actual = 0;
  int least = 0;
};

using Keys [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = std::uint32_t;

/// Compares each key with all those of the lanes before it, which takes less time than sorting them.
Mask repeated_keys(const Access& access, Mask lanes, int shift) {
  // No idle lane's key is that of an active one, since it has the highest bit.
  std::array<std::uint32_t, warp_size> keys;
  std::array<std::uint32_t, warp_size> bits;
  GRIDSTRIDE_EACH_LANE
  for (int lane = 0; lane < warp_size; ++lane) {
    bits[lane] = static_cast<Mask>(lane_bits[lane]);
    keys[lane] = static_cast<std::uint32_t>(access.offsets[lane] >> shift) | ((bits[lane] & lanes) == 0 ? 1U << 31 : 0);
  }
  Keys repeated{};
#pragma GCC unroll 4
  for (int first = 0; first < warp_size; first += 8) {
    const Keys ours = *reinterpret_cast<const Keys*>(&keys[first]);
    const Keys own_bits = *reinterpret_cast<const Keys*>(&bits[first]);
#pragma GCC unroll 32
    for (int earlier = 0; earlier < first + 7; ++earlier)
      repeated |= ours == keys[earlier] ? own_bits & all_lanes << 1 << earlier : Keys{};
  }
  Mask all = 0;
  for (int index = 0; index < 8; ++index) all |= repeated[index];
  return all;
}

/// One of `lanes` for each different value among their offsets, divided by 2^shift.
Mask distinct(const Access& access, const Region& region, Mask lanes, int shift) {
  if (region.bytes >> shift <= INT32_MAX) return lanes & ~vectorised<repeated_keys>(access, lanes, shift);
  Mask firsts = 0;
  for (const int lane : Lanes{lanes}) {
    bool is_new = true;
    for (const int other : Lanes{firsts}) is_new &= access.offsets[other] >> shift != access.offsets[lane] >> shift;
    firsts |= is_new ? bit(lane) : 0;
  }
  return firsts;
}

Cost sectors(const Access& access, const Region& region) {
  const int bytes = access.form.bytes();
  // A few runs in rising order are by far the most common.
  if (access.spread == 0 || std::popcount(access.lanes & ~access.follows) <= 4) {
    std::int64_t count = 0;
    std::int64_t total = 0;
    std::int64_t reached = 0;
    bool rises = true;
    access.for_runs([&](std::int64_t begin, std::int64_t end) {
      rises &= begin >= reached;
      count += ceil_div(end, sector_bytes) - std::max(begin / sector_bytes, ceil_div(reached, sector_bytes));
      total += end - begin;
      reached = end;
    });
    if (rises) return {static_cast<int>(count), static_cast<int>(ceil_div(total, sector_bytes))};
  }
  const int addresses = std::popcount(distinct(access, region, access.lanes, 0));
  return {std::popcount(distinct(access, region, access.lanes, std::countr_zero(unsigned{sector_bytes}))),
          static_cast<int>(ceil_div(addresses * bytes, sector_bytes))};
}

/// Each bank serves one word a pass, to any number of lanes. Wide accesses go half or a quarter of a warp at a time.
Cost passes(const Access& access, const Region& region) {
  const int shift = std::countr_zero(static_cast<unsigned>(std::max(access.form.bytes(), bank_bytes)));
  const int group = banks * bank_bytes >> shift;
  const bool within_one_row = access.spread <= banks * bank_bytes - bank_bytes;
  if (within_one_row && group == warp_size) return {1, 1};
  Cost cost;
  for (int first = 0; first < warp_size; first += group) {
    const Mask lanes = access.lanes & (all_lanes >> (warp_size - group) << first);
    if (lanes == 0) continue;
    ++cost.least;
    int deepest = 1;
    if (!within_one_row && (lanes & (lanes - 1) & ~access.follows) != 0) {
      std::array<std::uint8_t, banks> depth{};
      for (const int lane : Lanes{distinct(access, region, lanes, shift)})
        deepest = std::max<int>(deepest, ++depth[(access.offsets[lane] >> shift) & (group - 1)]);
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

void count(Counters& counters, const Access& access, const Region& region, Cost cost) {
  const int requests = access.continues ? 0 : 1;
  const bool reads = access.form.kind == AccessKind::read;
  if (access.form.kind == AccessKind::atomic) {
    counters.atomic_requests += requests;
    counters.atomic_collisions += std::popcount(access.lanes & ~distinct(access, region, access.lanes, 0));
  } else if (region.space == Space::shared) {
    (reads ? counters.shared_load_requests : counters.shared_store_requests) += requests;
    (reads ? counters.shared_load_conflicts : counters.shared_store_conflicts) += cost.actual - cost.least;
  } else {
    (reads ? counters.global_load_requests : counters.global_store_requests) += requests;
    (reads ? counters.global_load_sectors : counters.global_store_sectors) += cost.actual;
    (reads ? counters.global_load_fewest_sectors : counters.global_store_fewest_sectors) += cost.least;
  }
}

int waste_of(const WarpRequest& request) { return request.cost - request.least_cost; }

/// Whether `some` is more than one run among the lanes of `all`.
bool is_scattered(Mask some, Mask all) {
  const Mask span = (all_lanes >> std::countl_zero(some)) & (all_lanes << first_lane(some));
  return (all & span) != some;
}

}  // namespace

inline Traffic::Line& Traffic::line_at(int number) {
  auto& [known, line] = recent_lines_[static_cast<unsigned>(number) % recent_lines_.size()];
  if (line == nullptr || known != number) line = &lines_[known = number];
  return *line;
}

inline Traffic::Site& Traffic::site_of(const Access& access, Line& line) {
  const std::tuple key(access.line, access.region, access.form.kind);
  const unsigned hash = 11U * access.line + 3U * access.region + static_cast<unsigned>(access.form.kind);
  RecentSite& recent = recent_sites_[hash % recent_sites_.size()];
  if (recent.site == nullptr || recent.key != key) recent = {key, &line.sites[{access.region, access.form.kind}]};
  return *recent.site;
}

void Traffic::share_out(Stretch& stretch) {
  for (const Instruction& instruction : stretch.instructions) {
    if (!instruction.counted) continue;
    Counters& counters = line_at(instruction.line != 0 ? instruction.line : stretch.calling_line).counters;
    counters.instructions += stretch.times;
    counters.active_lanes += stretch.lanes;
  }
  stretch = {};
}

void Traffic::ended() {
  for (Stretch& stretch : stretches_) share_out(stretch);
}

void Traffic::ran(const Warp& warp, std::span<const Instruction> instructions) {
  const int calling_line = warp.path().top.line;
  const std::uintptr_t hash =
      reinterpret_cast<std::uintptr_t>(instructions.data()) / sizeof(Instruction) + calling_line;
  Stretch& stretch = stretches_[hash % stretches_.size()];
  if (stretch.instructions.data() != instructions.data() || stretch.calling_line != calling_line) {
    share_out(stretch);
    stretch = {instructions, calling_line,
               static_cast<int>(std::ranges::count(instructions, true, &Instruction::counted))};
  }
  ++stretch.times;
  stretch.lanes += count_lanes(warp.active);
  // Neighbouring lanes mostly wait for the same branch.
  const Causes& causes = diverged_at_[warp.number];
  Line* cause = nullptr;
  std::int64_t lanes = 0;
  for (const int lane : Lanes{warp.live & ~warp.active}) {
    if (causes[lane] != cause) {
      if (cause != nullptr) cause->idle_lanes += lanes * stretch.counted;
      cause = causes[lane];
      lanes = 0;
    }
    ++lanes;
  }
  if (cause != nullptr) cause->idle_lanes += lanes * stretch.counted;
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
  const Cost cost = shared ? passes(access, region) : sectors(access, region);
  Line& line = line_at(access.line);
  count(line.counters, access, region, cost);
  if (region.is_internal) return;

  Site& site = site_of(access, line);
  if (site.requests == 0 || cost.actual - cost.least > waste_of(site.worst)) {
    site.worst = picture(access, region, cost);
    site.worst_block = access.warp.block.number;
  }
  ++site.requests;
  site.lanes += count_lanes(access.lanes);
  site.cost += cost.actual;
  site.least_cost += cost.least;
}

void Traffic::merge(Observer& twin) {
  for (auto& [number, theirs] : dynamic_cast<Traffic&>(twin).lines_) {
    Line& line = lines_[number];
    line.counters += theirs.counters;
    line.idle_lanes += theirs.idle_lanes;
    line.interleaved_branches += theirs.interleaved_branches;
    line.sites.merge(theirs.sites);
    for (auto& [key, other] : theirs.sites) {
      Site& site = line.sites[key];
      if (std::pair(waste_of(other.worst), -other.worst_block) > std::pair(waste_of(site.worst), -site.worst_block))
        std::swap(site, other);
      site.requests += other.requests;
      site.lanes += other.lanes;
      site.cost += other.cost;
      site.least_cost += other.least_cost;
    }
  }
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
