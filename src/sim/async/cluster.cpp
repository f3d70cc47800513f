#include "sim/async/cluster.hpp"
#include <utility>

#include <algorithm>

#include "core/fail.hpp"
#include "sim/address.hpp"

namespace gridstride::sim {
namespace {

/// So many polls with no progress are a spin-wait, and not a look now and then between other work.
constexpr int polls_per_window = 1 << 14;
constexpr std::size_t most_resident_blocks = 264;

/// The likeliest cause of a deadlock ranks highest: the others only wait for it.
int suspicion(const Cluster::Wait& wait) {
  if (wait.barrier == nullptr) return static_cast<int>(wait.what);
  if (wait.barrier->pending <= 0) return 4;
  return wait.barrier->pending < wait.barrier->expected ? 3 : 2;
}

void describe(const Mbarrier& barrier, Finding& finding) {
  finding.message = fmt::format("phase {} of the mbarrier {} can never complete", barrier.phase, barrier.name);
  if (barrier.pending == 0) {
    finding.detail = fmt::format("it expects {}, and copies have delivered {}",
                                 count_of(barrier.bytes_expected, "byte"), barrier.bytes_copied);
    finding.advice = "give expect_tx exactly the bytes of all the copies that complete on it in this phase";
    return;
  }
  finding.detail = fmt::format("it expects {}, and has had {}; every other thread waits or has exited",
                               count_of(barrier.expected, "arrival"), barrier.expected - barrier.pending);
  finding.advice = "initialise it with the number of arrivals in one phase, and flip the parity after each phase";
}

std::uint64_t flag_address(const Cluster& cluster, int channel) {
  const Code& code = cluster.machine.code;
  const std::int64_t words = code.regions[code.cluster_flags_region].bytes / 4;
  return address::of_global(code.cluster_flags_region) +
         4 * ((cluster.members[0].block->number * 61 + channel) % words);
}

}  // namespace

Cluster::Cluster(Machine& owner, const std::vector<Block*>& blocks) : machine(owner) {
  std::vector<std::int64_t> numbers;
  for (Block* block : blocks) {
    members.push_back({.block = block, .warps = std::vector<WarpState>(block->warps.size())});
    numbers.push_back(block->number);
  }
  if (machine.code.leaves_work_in_flight && machine.mode == Machine::Mode::check && machine.launch.checks_races)
    in_flight.emplace(machine, std::move(numbers));
}

void Cluster::progress() {
  ++steps;
  futile_polls_ = 0;
}

void Cluster::stall(Warp& warp, Mask lanes, const Wait& wait) {
  WarpState& own = state(warp);
  own.polling |= lanes;
  own.wait = wait;
  warp.polled(2 * steps, size() > 1 && wait.what != Wait::For::warpgroup, false);
  if (++futile_polls_ % polls_per_window != 0) return;
  bool is_stuck = futile_polls_ > polls_per_window;
  for (const Member& member : members) {
    for (Warp& each : member.block->warps) {
      for (const Path& path : each.paths())
        is_stuck &= path.state > Path::State::yielded || (path.lanes & ~member.warps[each.number].polling) == 0;
    }
  }
  if (is_stuck) report_deadlock();
  for (Member& member : members) {
    for (WarpState& each : member.warps) each.polling = 0;
  }
}

void Cluster::report_deadlock() {
  Warp* waiter = nullptr;
  const WarpState* worst = nullptr;
  int missing = 0;
  for (const Member& member : members) {
    for (Warp& warp : member.block->warps) {
      const WarpState& each = member.warps[warp.number];
      missing += std::popcount(warp.live & ~each.arrived);
      if (each.polling == 0 || (worst != nullptr && suspicion(each.wait) <= suspicion(worst->wait))) continue;
      waiter = &warp;
      worst = &each;
    }
  }
  if (worst == nullptr) fail(ErrorKind::device, "the simulator lost track of a waiting thread");
  Finding finding{.kind = FindingKind::deadlock, .line = worst->wait.line};
  if (worst->wait.barrier != nullptr) {
    describe(*worst->wait.barrier, finding);
  } else if (worst->wait.what == Wait::For::cluster) {
    finding.message = "this barrier of the cluster can never complete";
    finding.detail = fmt::format("{} of the cluster never arrive", count_of(missing, "thread"));
    finding.advice = "every thread of every block must arrive once, and then wait once";
  } else {
    finding.message = "this wait for the warpgroup's products can never end";
    finding.detail = "another of its four warps never commits them";
    finding.advice = "all 128 threads of a warpgroup must run the same wgmma instructions";
  }
  waiter->active = worst->polling;
  machine.halt(*waiter, finding);
}

void Cluster::signal(const Warp& warp, int channel) {
  if (!in_flight) return;
  is_relaying = true;
  for (Observer* observer : machine.observers) observer->arrived(warp, channel);
  is_relaying = false;
}

void Cluster::hear(const Warp& warp, int channel) {
  if (!in_flight) return;
  const Passage passage{.warp = warp, .name = channel, .warps = bit(warp.number), .fenced = fences_all};
  is_relaying = true;
  for (Observer* observer : machine.observers) observer->passed_barrier(passage);
  is_relaying = false;
}

void Cluster::signal_beyond_block(Warp& warp, const Instruction& carrier, int channel, bool is_relaxed) {
  if (!in_flight || size() == 1) return;
  is_relaying = true;
  if (!is_relaxed) {
    for (Observer* observer : machine.observers) observer->fenced(warp, fence_releases | fence_leaves_block);
  }
  Port port(warp, carrier);
  port.is_bulk = true;
  port.addresses().fill(flag_address(*this, channel));
  port.reduce(warp.active, 4, [](std::uint64_t old, std::uint64_t, std::uint64_t) { return old + 1; });
  is_relaying = false;
}

void Cluster::hear_beyond_block(Warp& warp, const Instruction& carrier, int channel) {
  if (!in_flight || size() == 1) return;
  is_relaying = true;
  Port port(warp, carrier);
  port.addresses().fill(flag_address(*this, channel));
  port.access(warp.active, {.order = Order::relaxed, .element_bytes = 4, .is_bulk = true});
  for (Observer* observer : machine.observers) observer->fenced(warp, fence_acquires | fence_leaves_block);
  is_relaying = false;
}

std::pair<int, std::uint64_t> Cluster::locate(std::uint64_t address) const {
  const int other = machine.code.maps_ranks ? address::mapped_rank(address) : -1;
  return other < 0 ? std::pair(rank, address) : std::pair(other, address - address::rank_step(other));
}

bool Cluster::can_reach(Warp& warp, int line, Mask lanes, int other) {
  if (other == rank) return true;
  const bool exists = other < size();
  const bool is_early = in_flight && barriers_completed == 0;
  if (exists && !members[other].has_exited && !is_early) return true;
  const FindingKind kind = exists ? FindingKind::race : FindingKind::out_of_bounds;
  if (Finding* finding = machine.findings.note({kind, line, 0, 0, 3}, warp, lanes)) {
    finding->array = "distributed shared memory";
    finding->detail = fmt::format("{} reached for rank {}", to_string(*finding->thread), other);
    if (!exists) {
      finding->message = fmt::format("access to a block outside the cluster of {}", count_of(size(), "block"));
      finding->advice = "check the rank, and the cluster's size in the launch";
    } else {
      finding->message = fmt::format("access to the shared memory of a block that {}",
                                     is_early ? "may not have started" : "has exited");
      finding->advice = "call cluster.sync() before the first such access, and again after the last";
    }
  }
  return exists;
}

void Cluster::check_visitors() {
  const Member& member = members[rank];
  for (const auto& [agent, visit] : member.visits) {
    const auto has_waited = [&, &each = visit](const Warp& warp) {
      return member.warps[warp.number].barriers_passed > each.barriers_before ||
             in_flight->happens_before(each.record, warp, 0);
    };
    if (std::ranges::any_of(member.block->warps, has_waited)) continue;
    Finding* const finding =
        machine.findings.note({FindingKind::race, visit.record.line, 0, 0, 3}, member.block->warps[0], 1, "");
    if (finding == nullptr) continue;
    finding->thread = visit.thread;
    finding->array = "distributed shared memory";
    finding->message = "access to the shared memory of a block that may have exited";
    finding->detail = fmt::format("{} reached for rank {}, which does not wait for it", to_string(visit.thread), rank);
    finding->advice = "call cluster.sync() after the last such access";
  }
}

std::shared_ptr<Cluster> Clusters::add(const std::vector<Block*>& blocks) {
  auto cluster = std::make_shared<Cluster>(machine_, blocks);
  for (const Block* block : blocks) by_block_[block->number] = cluster;
  return cluster;
}

void Clusters::run(std::int64_t first, std::int64_t end, const std::function<bool(Block&)>& completes) {
  const Dim3 size = cluster_size(machine_.code, machine_.launch);
  const Dim3& grid = machine_.launch.grid;
  if (grid.x % size.x != 0 || grid.y % size.y != 0 || grid.z % size.z != 0 || size.count() > address::most_ranks) {
    fail(ErrorKind::argument, "a grid of {}x{}x{} blocks cannot be cut into clusters of {}x{}x{}", grid.x, grid.y,
         grid.z, size.x, size.y, size.z);
  }
  std::deque<Block> blocks;
  std::vector<Block*> spare;
  // A cluster keeps its turn while its barriers move on.
  const auto finishes = [&](const std::shared_ptr<Cluster>& cluster) {
    for (std::int64_t before = -1; std::exchange(before, cluster->steps) != cluster->steps;) {
      for (const Cluster::Member& member : cluster->members) {
        if (!member.has_exited) completes(*member.block);
      }
    }
    if (!std::ranges::all_of(cluster->members, &Cluster::Member::has_exited)) return false;
    for (const Cluster::Member& member : cluster->members) spare.push_back(member.block);
    return true;
  };
  std::vector<std::shared_ptr<Cluster>> waiting;
  for (std::int64_t next = first; next < end || !waiting.empty(); std::erase_if(waiting, finishes)) {
    if (next == end || waiting.size() * size.count() >= most_resident_blocks) continue;
    const auto [x, y, z] = unflatten(next++, grid);
    if (x % size.x != 0 || y % size.y != 0 || z % size.z != 0) continue;
    std::vector<Block*> members;
    for (std::int64_t rank = 0; rank < size.count(); ++rank) {
      const auto [right, down, back] = unflatten(rank, size);
      if (spare.empty()) spare.push_back(&blocks.emplace_back(machine_));
      members.push_back(spare.back());
      spare.pop_back();
      members.back()->start(x + right + grid.x * (y + down + grid.y * (z + back)));
    }
    waiting.push_back(add(members));
  }
}

void Clusters::entered(const Block& block) {
  const auto known = by_block_.find(block.number);
  current = (known != by_block_.end() ? known->second : add({&block.warps[0].block})).get();
  current->rank =
      static_cast<int>(std::ranges::find(current->members, &block, &Cluster::Member::block) - current->members.begin());
  if (current->in_flight) current->in_flight->rank = current->in_flight->owner = current->rank;
}

void Clusters::finished(const Block& block) {
  current->members[current->rank].has_exited = true;
  current->progress();
  current->check_visitors();
  by_block_.erase(block.number);
}

void Clusters::accessed(const Access& access) {
  if (InFlight* in_flight = check()) in_flight->accessed(access);
}

void Clusters::arrived(const Warp& warp, int name) {
  if (InFlight* in_flight = check()) in_flight->arrived(warp, name);
}

void Clusters::passed_barrier(const Passage& passage) {
  if (InFlight* in_flight = check()) in_flight->passed_barrier(passage);
}

void Clusters::synchronised(const Warp& warp, Mask /*lanes*/) {
  if (InFlight* in_flight = check()) in_flight->synchronised(warp);
}

void Clusters::fenced(const Warp& warp, int mode) {
  if (InFlight* in_flight = check()) in_flight->fenced(warp, mode);
}

Detour::Detour(Warp& warp, int rank) : warp_(warp), rank_(rank) { exchange(); }
Detour::~Detour() { exchange(); }

void Detour::exchange() {
  Cluster& cluster = cluster_of(warp_);
  std::swap(warp_.machine.observers, warp_.machine.clusters->alone);
  if (rank_ == cluster.rank) return;
  Block& other = *cluster.members[rank_].block;
  std::swap(warp_.block.shared, other.shared);
  std::swap(warp_.block.unset_shared, other.unset_shared);
  if (cluster.in_flight) cluster.in_flight->owner = cluster.in_flight->owner == rank_ ? cluster.rank : rank_;
}

OnBehalf::OnBehalf(Cluster& cluster, int shared_agent, int global_agent) : check_(cluster.in_flight) {
  if (!check_) return;
  check_->shared_agent = shared_agent;
  check_->global_agent = global_agent;
}

OnBehalf::OnBehalf(Warp& warp, InFlight::Queue shared, InFlight::Queue global) : check_(cluster_of(warp).in_flight) {
  if (!check_) return;
  check_->shared_agent = check_->agent(warp, shared);
  check_->global_agent = check_->agent(warp, global);
}

OnBehalf::~OnBehalf() {
  if (check_) check_->shared_agent = check_->global_agent = 0;
}

}  // namespace gridstride::sim
