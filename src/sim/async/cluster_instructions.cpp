#include <algorithm>
#include <utility>
#include "core/fail.hpp"
#include "sim/address.hpp"
#include "sim/async/cluster.hpp"
#include "sim/machine/access.hpp"

// A cluster's registers, its barrier and its distributed shared memory; and Hopper's small instructions.
namespace gridstride::sim {
namespace {

enum Quantity : std::uint8_t { cluster_index, cluster_count, block_index, block_count, rank, ranks, is_explicit };

std::int64_t along(const Dim3& size, int axis) { return std::array{size.x, size.y, size.z}[axis]; }

std::int64_t rank_of(const Block& block, const Dim3& size) {
  return block.index[0] % size.x + size.x * (block.index[1] % size.y + size.y * (block.index[2] % size.z));
}

/// `mode` is three times the quantity, plus the axis.
void cluster_register(Warp& warp, const Instruction& instruction) {
  const Dim3 size = cluster_size(warp.machine.code, warp.machine.launch);
  const int axis = instruction.mode % 3;
  const std::int64_t index = warp.block.index[axis];
  const std::int64_t side = along(size, axis);
  const std::array<std::int64_t, 7> values{index / side,
                                           along(warp.machine.launch.grid, axis) / side,
                                           index % side,
                                           side,
                                           rank_of(warp.block, size),
                                           size.count(),
                                           size.count() > 1 ? 1 : 0};
  Row row;
  row.fill(values[instruction.mode / 3]);
  warp.write(instruction.operands[0], row);
}

/// Threads that have exited count as arrived.
void complete_if_all_arrived(Cluster& cluster) {
  Mask any = 0;
  for (const Cluster::Member& member : cluster.members) {
    for (const Warp& warp : member.block->warps) {
      if ((warp.live & ~member.warps[warp.number].arrived) != 0) return;
      any |= member.warps[warp.number].arrived;
    }
  }
  if (any == 0) return;
  for (Cluster::Member& member : cluster.members) {
    for (Cluster::WarpState& state : member.warps) state.released |= std::exchange(state.arrived, 0);
  }
  cluster.completed = cluster.gathering;
  ++cluster.barriers_completed;
  cluster.progress();
}

void arrive(Warp& warp, const Instruction& instruction) {
  Cluster& cluster = cluster_of(warp);
  const auto releases = form_of<bool>(instruction);
  const int channel = Cluster::of_cluster + static_cast<int>(cluster.barriers_completed % 2);
  if (cluster.in_flight && releases) {
    cluster.in_flight->release(warp, cluster.gathering);
    cluster.signal(warp, channel);
  }
  cluster.signal_beyond_block(warp, instruction, channel, !releases);
  cluster.state(warp).arrived |= warp.active;
  cluster.progress();
  complete_if_all_arrived(cluster);
}

/// Gives whether each lane may go on.
void test_barrier(Warp& warp, const Instruction& instruction) {
  Cluster& cluster = cluster_of(warp);
  Cluster::WarpState& state = cluster.state(warp);
  if ((warp.active & ~state.released) != 0) complete_if_all_arrived(cluster);
  const Mask passing = warp.active & state.released;
  Staged& result = slots_of(warp)[0];
  result.unset = 0;
  for (int lane = 0; lane < warp_size; ++lane) result.values[lane] = has(passing, lane) ? 1 : 0;
  if (passing != warp.active)
    cluster.stall(warp, warp.active & ~passing, {Cluster::Wait::For::cluster, warp.line(instruction)});
  if (passing == 0) return;
  state.released &= ~passing;
  state.barriers_passed = cluster.barriers_completed;
  if (!cluster.in_flight) return;
  const int channel = Cluster::of_cluster + static_cast<int>((cluster.barriers_completed - 1) % 2);
  cluster.in_flight->acquire(warp, cluster.completed);
  cluster.hear(warp, channel);
  cluster.hear_beyond_block(warp, instruction, channel);
}

void decode_cluster_barrier(Decoder& d) {
  d.opcode.take("aligned");
  d.linker.code.leaves_work_in_flight = true;
  add_cluster_flags(d);
  Staging staging(d);
  if (d.opcode.choose({"arrive", "wait"}) == 0) {
    staging.run(arrive, d.opcode.take_one({"relaxed", "release"}) != 0);
    return;
  }
  d.opcode.take("acquire");
  staging.run(test_barrier);
  d.emit(Flow::branch, {staging.result()}).targets = {d.next_statement(), d.next_statement() - 1};
}

/// `mode` is 1 for a generic address.
std::pair<int, u64> locate(const Warp& warp, const Instruction& instruction, int lane) {
  const u64 given = warp.read(instruction.operands[1])[lane];
  return cluster_of(warp).locate(instruction.mode != 0 ? given : address::shared_to_generic(given));
}

void map_to_rank(Warp& warp, const Instruction& instruction) {
  if (std::ssize(warp.machine.code.windows) > address::windows_per_rank) {
    fail(ErrorKind::argument, "the kernel has {} shared arrays; with distributed shared memory the simulator takes {}",
         warp.machine.code.windows.size() - 1, address::windows_per_rank - 1);
  }
  Row mapped{};
  for (const int lane : Lanes{warp.active}) {
    const int other =
        static_cast<int>(std::min<u32>(warp.read(instruction.operands[2])[lane], address::most_ranks - 1));
    mapped[lane] =
        locate(warp, instruction, lane).second + (other == cluster_of(warp).rank ? 0 : address::rank_step(other));
    if (instruction.mode == 0) mapped[lane] &= UINT32_MAX;
  }
  warp.write(instruction.operands[0], mapped);
}

void rank_of_address(Warp& warp, const Instruction& instruction) {
  Row found{};
  for (const int lane : Lanes{warp.active}) found[lane] = locate(warp, instruction, lane).first;
  warp.write(instruction.operands[0], found);
}

void decode_mapping(Decoder& d) {
  Code& code = d.linker.code;
  code.needs_clusters = code.leaves_work_in_flight = code.maps_ranks = true;
  const int is_generic = d.opcode.take("shared::cluster") ? 0 : 1;
  d.finish(d.opcode.name() == "mapa" ? d.compute(map_to_rank, {d.source(1), d.source(2)}, is_generic)
                                     : d.compute(rank_of_address, {d.source(1)}, is_generic));
}

u64 is_shared(u64 generic) { return address::region(generic) == address::shared_tag ? 1 : 0; }

/// Each rank's lanes make their access in turn, as if the memory were their own block's.
void access_across_cluster(Warp& warp, const Instruction& instruction) {
  if (!warp.machine.code.maps_ranks) return instruction.inner(warp, instruction);
  Cluster& cluster = cluster_of(warp);
  std::array<Mask, address::most_ranks> by_rank{};
  const Row& bases = warp.read(instruction.operands[address_operand]);
  for (const int lane : Lanes{warp.active}) {
    const u64 given = bases[lane] + instruction.offset;
    by_rank[cluster.locate(instruction.memory.shared_address ? address::shared_to_generic(given) : given).first] |=
        bit(lane);
  }
  const Mask active = warp.active;
  for (int other = 0; other < address::most_ranks; ++other) {
    warp.active = by_rank[other];
    if (warp.active == 0 || !cluster.can_reach(warp, warp.line(instruction), warp.active, other)) continue;
    if (other == cluster.rank) {
      instruction.inner(warp, instruction);
      continue;
    }
    Instruction moved = instruction;
    moved.memory.is_improvised = true;
    moved.offset -= static_cast<s64>(address::rank_step(other));
    const Detour detour(warp, other);
    access_memory(warp, moved);
    // A loop that polls another block's memory must let that block run.
    if (instruction.memory.order != Order::plain) warp.polled(0, true, false);
    if (!cluster.in_flight) continue;
    const int lane = first_lane(warp.active);
    const InFlight::Record record = cluster.in_flight->now(warp, lane, warp.line(instruction));
    const Cluster::WarpState& state = cluster.state(warp);
    cluster.members[other].visits[record.agent] = {
        record, cluster.barriers_completed + (has(state.arrived, lane) ? 1 : 0), warp.thread_id(lane)};
  }
  warp.active = active;
}

void fence_proxy(Warp& warp, const Instruction& /*instruction*/) {
  if (std::optional<InFlight>& check = cluster_of(warp).in_flight) check->fence_proxy(warp);
}

/// False for an ordinary fence.
bool decode_special_fence(Decoder& d) {
  if (!d.opcode.has_any({"proxy", "mbarrier_init"})) return false;
  d.linker.code.needs_clusters = true;
  if (d.opcode.has_any({"async", "async::generic"})) d.emit(fence_proxy);
  d.opcode.drop_prefixed("");
  return true;
}

u32 lowest_lane(u32 members) { return std::countr_zero(members); }
bool same_lane(u32 a, u32 b) { return a == b; }

void decode_election(Decoder& d) {
  d.opcode.choose({"sync"});
  if (d.operand(0).kind != ptx::Operand::Kind::pair) throw Unsupported{};
  if (const std::optional<Operand> guard = d.take_guard())
    d.emit(Flow::branch, {*guard}).targets = {-1, d.next_statement()};
  const Operand present = d.temporary();
  d.emit(Flow::collective, {present, d.temporary(), d.constant(1), {}, {}, d.source(1)}).mode =
      static_cast<int>(Collective::ballot);
  const Operand leader = d.compute(lanewise<lowest_lane>, {present});
  const Operand lane = d.source({.kind = ptx::Operand::Kind::name, .name = "%laneid"});
  d.assign(d.operand(0).items[1], d.compute(lanewise<same_lane>, {leader, lane}));
  d.assign(d.operand(0).items[0], leader);
}

}  // namespace

void add_cluster_flags(Decoder& d) {
  if (d.linker.code.cluster_flags_region != 0) return;
  d.linker.code.cluster_flags_region = d.linker.add_region(
      {.layout = {.name = "the clusters' flags"}, .space = Space::global, .bytes = 1 << 16, .is_internal = true});
}

void reach_across_cluster(Instruction& access) { access.inner = std::exchange(access.run, access_across_cluster); }

bool read_cluster_register(std::string_view name, Instruction& instruction) {
  constexpr std::array<std::string_view, 7> names{"%clusterid",          "%nclusterid",      "%cluster_ctaid",
                                                  "%cluster_nctaid",     "%cluster_ctarank", "%cluster_nctarank",
                                                  "%is_explicit_cluster"};
  const std::size_t dot = std::min(name.find('.'), name.size());
  const auto quantity = static_cast<int>(std::ranges::find(names, name.substr(0, dot)) - names.begin());
  const std::size_t axis = quantity >= rank ? 0 : std::string_view(".x.y.z").find(name.substr(dot));
  if (quantity > is_explicit || axis > 4) return false;
  instruction.run = cluster_register;
  instruction.mode = 3 * quantity + static_cast<int>(axis / 2);
  return true;
}

bool decode_cluster(Decoder& d) {
  const std::string_view name = d.opcode.name();
  if (name == "fence") return decode_special_fence(d);
  if (name == "barrier" && d.opcode.take("cluster")) {
    decode_cluster_barrier(d);
  } else if (name == "mapa" || name == "getctarank") {
    decode_mapping(d);
  } else if (name == "isspacep" && d.opcode.take("shared::cluster")) {
    d.finish(d.compute(lanewise<is_shared>, {d.source(1)}));
  } else if (name == "elect") {
    decode_election(d);
  } else if (name == "setmaxnreg" || name == "createpolicy" || name == "applypriority" ||
             (name == "prefetch" && d.opcode.has_any({"tensormap"}))) {
    // Registers are not rationed, and there are no caches.
    d.opcode.drop_prefixed("");
    if (name == "createpolicy") d.finish(d.constant(0));
  } else {
    return false;
  }
  return true;
}

}  // namespace gridstride::sim
