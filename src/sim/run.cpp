#include <algorithm>
#include <atomic>
#include <deque>
#include <utility>

#include "core/numbers.hpp"
#include "core/parallel.hpp"
#include "sim/heap.hpp"
#include "sim/launch.hpp"
#include "sim/machine/machine.hpp"

// Blocks run speculatively on all cores. If one core writes a word that another touches, or anything faults, the
// buffers are rolled back and the blocks run again in order. The result is therefore the same on any number of
// cores, even for a kernel with a race.
namespace gridstride::sim {
namespace {

constexpr std::int64_t most_workers = 64;
constexpr std::int64_t tasks_per_worker = 16;

/// The words of global memory that one worker has read and written.
class Footprint final : public Observer {
 public:
  using Bits = std::vector<std::uint64_t>;

  explicit Footprint(const Memory& memory) : memory_(memory), regions_(memory.regions.size()) {}

  void accessed(const Access& access) override {
    const Region& region = memory_.regions[access.region];
    if (region.space != Space::global) return;
    Bits& bits = regions_[access.region][access.form.kind == AccessKind::read ? 0 : 1];
    if (bits.empty()) bits.resize(ceil_div(region.bytes, 4 * 64));
    const std::uint64_t words = (std::uint64_t{1} << ceil_div(access.form.bytes(), 4)) - 1;
    for (const int lane : Lanes{access.lanes}) {
      const std::uint64_t word = access.offsets[lane] >> 2;
      bits[word / 64] |= words << (word % 64);
    }
  }

  /// Adds the other's words to these. False if one of the two wrote a word that the other touched.
  bool merge(const Footprint& other) {
    for (std::size_t region = 0; region < regions_.size(); ++region) {
      auto& [read, written] = regions_[region];
      const auto& [other_read, other_written] = other.regions_[region];
      if (intersect(written, other_read) || intersect(written, other_written) || intersect(read, other_written))
        return false;
      unite(read, other_read);
      unite(written, other_written);
    }
    return true;
  }

 private:
  static bool intersect(const Bits& a, const Bits& b) {
    for (std::size_t index = 0; index < std::min(a.size(), b.size()); ++index) {
      if ((a[index] & b[index]) != 0) return true;
    }
    return false;
  }

  static void unite(Bits& into, const Bits& from) {
    into.resize(std::max(into.size(), from.size()));
    for (std::size_t index = 0; index < from.size(); ++index) into[index] |= from[index];
  }

  const Memory& memory_;
  std::vector<std::array<Bits, 2>> regions_;
};

struct Worker {
  Worker(const Code& code, const Launch& launch, const Memory& memory, Stopwatch clock)
      : footprint(memory), machine(code, launch, memory, Machine::Mode::run, clock) {
    machine.observers = {&footprint};
  }

  Footprint footprint;
  Machine machine;
};

/// Nothing if the blocks must run again in order.
std::optional<Outcome> run_in_parallel(const Code& code, const Launch& launch, const Memory& memory, std::int64_t cores,
                                       Stopwatch clock) {
  const std::int64_t blocks = launch.grid.count();
  const std::int64_t grain = ceil_div(blocks, cores * tasks_per_worker);
  std::vector<std::string> printed(ceil_div(blocks, grain));
  std::deque<Worker> workers;
  for (std::int64_t core = 0; core < cores; ++core) workers.emplace_back(code, launch, memory, clock);

  // Each worker takes its blocks in rising order, so only accesses by two workers can be out of order.
  std::atomic<std::int64_t> next_task = 0;
  std::atomic<bool> stopped = false;
  parallel_for(cores, [&](std::int64_t core, int) {
    Machine& machine = workers[core].machine;
    for (std::int64_t task = 0; !stopped && (task = next_task++) < std::ssize(printed);) {
      if (!machine.run(task * grain, std::min(blocks, (task + 1) * grain))) stopped = true;
      printed[task] = std::exchange(machine.printed, {});
    }
  });

  Outcome outcome;
  const bool timed_out = clock.seconds() >= launch.timeout_seconds;
  for (Worker& worker : workers) {
    if (timed_out && outcome.faults.empty()) outcome.faults = worker.machine.findings.list();
    if (&worker != &workers.front() && !workers.front().footprint.merge(worker.footprint)) stopped = true;
    outcome.thread_instructions += worker.machine.thread_instructions;
  }
  if (stopped && outcome.faults.empty()) return std::nullopt;
  for (const std::string& text : printed) outcome.printed += text;
  return outcome;
}

}  // namespace

Outcome run(const Code& code, const Launch& launch) {
  if (code.uses_heap && launch.context == nullptr) return run(code, Heap().serve(code, launch));
  const Stopwatch clock;
  const Memory memory(code, launch);
  const std::int64_t cores = std::min({std::int64_t{thread_count()}, most_workers, launch.grid.count()});
  std::optional<Outcome> outcome;
  if (cores > 1 && !code.blocks_communicate) {
    std::vector<std::pair<std::byte*, std::vector<std::byte>>> saved;
    for (const Region& region : memory.regions) {
      if (region.space == Space::global) saved.push_back({region.data, {region.data, region.data + region.bytes}});
    }
    outcome = run_in_parallel(code, launch, memory, cores, clock);
    for (const auto& [data, bytes] : saved) {
      if (!outcome) std::copy(bytes.begin(), bytes.end(), data);
    }
  }
  if (!outcome) {
    Machine machine(code, launch, memory, Machine::Mode::run, clock);
    machine.run(0, launch.grid.count());
    outcome = {machine.findings.list(), std::move(machine.printed), machine.thread_instructions};
  }
  memory.return_variables();
  return *outcome;
}

}  // namespace gridstride::sim
