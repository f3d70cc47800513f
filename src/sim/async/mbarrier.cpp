#include <utility>
#include "core/fail.hpp"
#include "sim/address.hpp"
#include "sim/async/cluster.hpp"

// A phase of an mbarrier completes when it has had all its arrivals, and copies have delivered all the bytes it
// expects.
namespace gridstride::sim {
namespace {

// The slots of the inputs.
enum { place, amount };

constexpr std::int64_t most_arrivals = (1 << 20) - 1;
/// A token holds the phase below this bit, and the pending count from it on.
constexpr int pending_shift = 32;

struct Form {
  bool arrives = false;
  bool drops = false;
  bool expects_bytes = false;
  bool after_copies = false;  ///< the arrival is that of the thread's cp.async copies
  bool orders_memory = true;
  bool across_cluster = false;
};

void complete_if_due(Cluster& cluster, Mbarrier& barrier) {
  cluster.progress();
  if (barrier.pending != 0 || barrier.bytes_expected != barrier.bytes_copied) return;
  ++barrier.phase;
  barrier.pending = barrier.expected;
  barrier.bytes_expected = barrier.bytes_copied = 0;
  if (!cluster.in_flight) return;
  cluster.in_flight->complete(barrier.agent, barrier.gathering);
  barrier.completed = barrier.gathering;
}

int channel_of(const Mbarrier& barrier, u32 phase) { return barrier.channel + static_cast<int>(phase % 2); }

void release(Warp& warp, Cluster& cluster, Mbarrier& barrier) {
  if (!cluster.in_flight) return;
  cluster.in_flight->release(warp, barrier.gathering);
  if (barrier.rank == cluster.rank) cluster.signal(warp, channel_of(barrier, barrier.phase));
}

/// "full[2]", if the address is a place for an mbarrier.
std::string name_at(Warp& warp, const Instruction& instruction, int lane, u64 at) {
  const Memory& memory = warp.machine.memory;
  const Region& region = memory.regions[memory.region_at(at)];
  const auto offset = static_cast<s64>(static_cast<u32>(at) - address::of_shared(address::window(at))) - region.shift;
  const bool is_inside = region.space == Space::shared && offset >= 0 && offset + 8 <= region.bytes;
  if (is_inside && offset % 8 == 0) return region.bytes == 8 ? region.layout.name : Elements(region, 8).at(offset);
  warp.active = bit(lane);
  warp.machine.halt(warp,
                    {.kind = is_inside ? FindingKind::misaligned : FindingKind::out_of_bounds,
                     .line = warp.line(instruction),
                     .message = is_inside ? "this mbarrier is misaligned" : "this mbarrier lies in no shared array",
                     .advice = "an mbarrier takes 8 bytes of shared memory, at a multiple of 8"});
}

void initialise(Warp& warp, const Instruction& instruction) {
  Cluster& cluster = cluster_of(warp);
  const std::vector<Staged>& slots = slots_of(warp);
  for (const int lane : Lanes{warp.active}) {
    const u64 at = slots[place].values[lane];
    Mbarrier& barrier = cluster.members[cluster.rank].mbarriers[static_cast<u32>(at)];
    if (barrier.channel == 0) {
      barrier = {name_at(warp, instruction, lane, at), cluster.rank, cluster.next_channel};
      cluster.next_channel += 2;
      if (cluster.in_flight) barrier.agent = cluster.in_flight->add_mbarrier();
    }
    barrier.is_valid = true;
    barrier.expected = barrier.pending = static_cast<s64>(slots[amount].values[lane]) & most_arrivals;
    barrier.bytes_expected = barrier.bytes_copied = barrier.phase = 0;
    if (cluster.in_flight) barrier.initialised = cluster.in_flight->now(warp, lane, warp.line(instruction));
  }
}

void invalidate(Warp& warp, const Instruction& instruction) {
  for (const int lane : Lanes{warp.active})
    mbarrier_at(warp, instruction, lane, slots_of(warp)[place].values[lane]).is_valid = false;
}

/// Gives each lane's token.
void arrive(Warp& warp, const Instruction& instruction) {
  const auto form = form_of<Form>(instruction);
  Cluster& cluster = cluster_of(warp);
  std::vector<Staged>& slots = slots_of(warp);
  std::pair<const Mbarrier*, u32> last_released;
  for (const int lane : Lanes{warp.active}) {
    Mbarrier& barrier = mbarrier_at(warp, instruction, lane, slots[place].values[lane]);
    const s64 given = static_cast<u32>(slots[amount].values[lane]);
    if (form.orders_memory && cluster.in_flight &&
        std::exchange(last_released, {&barrier, barrier.phase}) !=
            std::pair<const Mbarrier*, u32>(&barrier, barrier.phase)) {
      release(warp, cluster, barrier);
      if (form.across_cluster) cluster.signal_beyond_block(warp, instruction, channel_of(barrier, barrier.phase));
      if (form.after_copies)
        cluster.in_flight->complete(cluster.in_flight->agent(warp, InFlight::copies), barrier.gathering);
    }
    slots[place].values[lane] = barrier.phase | static_cast<u64>(barrier.pending) << pending_shift;
    const s64 arrivals = !form.arrives ? 0 : form.expects_bytes ? 1 : given;
    if (form.expects_bytes) barrier.bytes_expected += given;
    if (form.drops) barrier.expected -= arrivals;
    barrier.pending -= arrivals;
    complete_if_due(cluster, barrier);
  }
}

void deliver(Warp& warp, const Instruction& instruction) {
  const std::vector<Staged>& slots = slots_of(warp);
  for (const int lane : Lanes{warp.active}) {
    complete_bytes(warp, mbarrier_at(warp, instruction, lane, slots[place].values[lane]),
                   static_cast<u32>(slots[amount].values[lane]));
  }
}

/// Gives whether the phase has completed. Like the GPU, it knows a phase only by its parity.
void test(Warp& warp, const Instruction& instruction) {
  const auto form = form_of<Form>(instruction);
  Cluster& cluster = cluster_of(warp);
  std::vector<Staged>& slots = slots_of(warp);
  const Mbarrier* barrier = nullptr;
  const Mbarrier* acquired = nullptr;
  const Mbarrier* awaited = nullptr;
  Mask waiting = 0;
  u64 last_address = 0;
  for (const int lane : Lanes{warp.active}) {
    if (std::exchange(last_address, slots[place].values[lane]) != slots[place].values[lane] || barrier == nullptr)
      barrier = &mbarrier_at(warp, instruction, lane, last_address);
    const bool is_complete = ((barrier->phase ^ slots[amount].values[lane]) & 1) != 0;
    slots[place].values[lane] = is_complete ? 1 : 0;
    if (!is_complete) {
      waiting |= bit(lane);
      awaited = barrier;
    } else if (cluster.in_flight && std::exchange(acquired, barrier) != barrier) {
      cluster.in_flight->acquire(warp, barrier->completed);
      cluster.hear(warp, channel_of(*barrier, barrier->phase - 1));
      if (form.across_cluster) cluster.hear_beyond_block(warp, instruction, channel_of(*barrier, barrier->phase - 1));
    }
  }
  if (waiting != 0) cluster.stall(warp, waiting, {Cluster::Wait::For::mbarrier, warp.line(instruction), awaited});
}

u64 pending_count(u64 token) { return token >> pending_shift; }

}  // namespace

Mbarrier& mbarrier_at(Warp& warp, const Instruction& instruction, int lane, u64 address) {
  Cluster& cluster = cluster_of(warp);
  const int line = warp.line(instruction);
  auto [rank, at] = cluster.locate(address);
  if (!cluster.can_reach(warp, line, bit(lane), rank)) rank = cluster.rank;
  std::map<u32, Mbarrier>& known = cluster.members[rank].mbarriers;
  const auto found = address::region(at) == address::shared_tag ? known.find(static_cast<u32>(at)) : known.end();
  constexpr const char* advice = "let one thread initialise it, and put a barrier between that and its first use";
  if (found == known.end() || !found->second.is_valid) {
    const std::string name = name_at(warp, instruction, lane, at);
    warp.active = bit(lane);
    warp.machine.halt(warp, {.kind = FindingKind::uninitialized,
                             .line = line,
                             .message = fmt::format("the mbarrier {} is used, but is not initialised", name),
                             .advice = advice});
  }
  Mbarrier& barrier = found->second;
  // Between blocks, a relaxed barrier and fence.mbarrier_init are enough, and `can_reach` has asked for the barrier.
  if (!cluster.in_flight || rank != cluster.rank || cluster.barriers_completed > 0 ||
      cluster.in_flight->happens_before(barrier.initialised, warp, lane)) {
    return barrier;
  }
  if (Finding* finding =
          warp.machine.findings.note({FindingKind::race, line, barrier.initialised.line, 0, 4}, warp, bit(lane))) {
    finding->array = barrier.name;
    finding->message = fmt::format("race on the mbarrier {} with its initialisation", barrier.name);
    finding->detail =
        fmt::format("{} may use it before line {} has run", to_string(*finding->thread), barrier.initialised.line);
    finding->advice = advice;
  }
  return barrier;
}

void complete_bytes(Warp& warp, Mbarrier& barrier, std::int64_t bytes) {
  Cluster& cluster = cluster_of(warp);
  release(warp, cluster, barrier);
  barrier.bytes_copied += bytes;
  complete_if_due(cluster, barrier);
}

bool decode_mbarrier(Decoder& d) {
  Opcode& opcode = d.opcode;
  Form form{.after_copies = opcode.name() == "cp" && opcode.take("mbarrier")};
  if (opcode.name() != "mbarrier" && !form.after_copies) return false;
  if (opcode.take("pending_count")) {
    d.finish(d.compute(lanewise<pending_count>, {d.source(1)}));
    return true;
  }
  d.linker.code.leaves_work_in_flight = true;
  const bool is_shared = opcode.take_one({"shared", "shared::cta", "shared::cluster"}) >= 0;
  form.orders_memory = opcode.take_one({"relaxed", "release", "acquire"}) != 0;
  form.across_cluster = opcode.take_one({"cluster", "cta"}) == 0;
  if (form.across_cluster) add_cluster_flags(d);
  const int arrival = opcode.take_one({"arrive", "arrive_drop"});
  const bool waits = opcode.take_one({"test_wait", "try_wait"}) >= 0;
  const std::size_t results = waits || (arrival >= 0 && !form.after_copies) ? 1 : 0;
  Staging staging(d);
  staging.add_address(d.operand(results), is_shared);
  staging.add(d.operand_count() > results + 1 ? d.source(results + 1) : d.constant(1));
  form.expects_bytes = opcode.take("expect_tx");
  if (waits) {
    opcode.take("parity");
    staging.run(test, form);
  } else if (arrival >= 0 || form.expects_bytes) {
    // Without .noinc, the copies' arrival is one that the instruction itself has added to those pending.
    form.arrives = form.after_copies ? opcode.take("async") && opcode.take("noinc") : arrival >= 0;
    form.drops = arrival == 1;
    form.orders_memory &= arrival >= 0;
    opcode.take("noComplete");
    staging.run(arrive, form);
  } else {
    staging.run(std::array{initialise, invalidate, deliver}[opcode.choose({"init", "inval", "complete_tx"})]);
  }
  if (results == 1) staging.assign_all(d.operand(0), 1);
  return true;
}

}  // namespace gridstride::sim
