#include "sim/async/port.hpp"
#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "sim/address.hpp"
#include "sim/async/cluster.hpp"
#include "sim/machine/access.hpp"

namespace gridstride::sim {
namespace {

constexpr std::size_t inputs_per_step = 5;

u64 shared_to_generic(u64 shared) { return address::shared_to_generic(shared); }

/// `offset` inputs go to the slots from `mode` on.
void stage(Warp& warp, const Instruction& instruction) {
  const Frame& frame = warp.path().top;
  for (int index = 0; index < instruction.offset; ++index) {
    const Operand input = instruction.operands[1 + index];
    Staged& slot = slots_of(warp)[instruction.mode + index];
    slot.values = warp.read(input);
    slot.unset = warp.unset.any() ? warp.unset.lanes(frame, input) & warp.active : 0;
    if (slot.unset != 0)
      slot.origin =
          warp.machine.origins.placed(warp.unset.origin(frame, input, first_lane(slot.unset)), warp.line(instruction));
  }
}

void unstage(Warp& warp, const Instruction& instruction) {
  const Staged& slot = slots_of(warp)[instruction.mode];
  warp.write(instruction.operands[0], slot.values);
  for (const int lane : Lanes{slot.unset & warp.active})
    warp.unset.unassign(warp.path().top, instruction.operands[0], lane, slot.origin);
}

std::span<const ptx::Operand> items_of(const ptx::Operand& list, int count) {
  if (list.kind != ptx::Operand::Kind::list && count == 1) return {&list, 1};
  if (std::ssize(list.items) != count) throw Unsupported{};
  return list.items;
}

}  // namespace

Staging::Staging(Decoder& decoder) : decoder_(decoder) { decoder.linker.code.needs_clusters = true; }

void Staging::add_all(const ptx::Operand& list, int count, Type type) {
  for (int index = 0; index < count; ++index) add(decoder_.source(items_of(list, count)[index], type));
}

void Staging::add_address(const ptx::Operand& address, bool is_shared) {
  using Kind = ptx::Operand::Kind;
  if (address.kind != Kind::address) throw Unsupported{};
  const Operand value = decoder_.source(
      {.kind = address.name.empty() ? Kind::integer : Kind::name, .name = address.name, .value = address.value});
  add(is_shared ? decoder_.compute(lanewise<shared_to_generic>, {value}) : value);
}

Instruction& Staging::run(Handler handler) {
  if (inputs_.size() > most_slots) throw Unsupported{};
  for (std::size_t first = 0; first < inputs_.size(); first += inputs_per_step) {
    Instruction& step = decoder_.emit(stage);
    step.mode = static_cast<int>(first);
    step.offset = static_cast<s64>(std::min(inputs_per_step, inputs_.size() - first));
    std::copy_n(&inputs_[first], step.offset, step.operands.begin() + 1);
  }
  std::array<Operand, 5> spare;
  for (Operand& each : spare) each = decoder_.temporary();
  Instruction& instruction = decoder_.emit(handler, {spare[0], spare[1], spare[2], spare[3], spare[4]});
  instruction.memory.elements = spare.size();  // all are results
  return instruction;
}

void Staging::assign_all(const ptx::Operand& list, int count) {
  for (int index = 0; index < count; ++index)
    decoder_.emit(unstage, {decoder_.target(items_of(list, count)[index])}).mode = index;
}

Operand Staging::result() { return decoder_.compute(unstage, {}); }

void converge(Decoder& d) {
  d.opcode.choose({"sync"});
  d.opcode.take("aligned");
  if (const std::optional<Operand> guard = d.take_guard())
    d.emit(Flow::branch, {*guard}).targets = {-1, d.next_statement()};
  d.emit(Flow::collective, {d.temporary(), d.temporary(), {}, {}, {}, d.constant(all_lanes)}).mode =
      static_cast<int>(Collective::any);
}

bool is_whole_warp(Warp& warp, const Instruction& instruction, const char* name) {
  if (warp.active == all_lanes) return true;
  if (Finding* finding =
          warp.machine.findings.note({FindingKind::divergent_barrier, warp.line(instruction)}, warp, warp.active, "")) {
    finding->message = fmt::format("only some lanes of the warp reach this {}", name);
    finding->detail = fmt::format("{} is here with the lanes {:#010x}", to_string(*finding->thread), warp.active);
    finding->advice = "all 32 lanes hold a part of each matrix: let whole warps take the same branches";
  }
  return false;
}

Port::Port(Warp& warp, const Instruction& carrier) : warp_(warp), access_(carrier) {
  access_.offset = 0;
  access_.mode = 0;
  access_.carry = Carry::memory;
  warp.unset.assign(warp.path().top, access_.operands[address_operand], all_lanes);
  clear(all_lanes);
}

Origin Port::origin(int index, int lane) const {
  return warp_.unset.any() ? warp_.unset.origin(warp_.path().top, access_.operands[index], lane) : Origin{};
}

void Port::set(int index, int lane, std::uint64_t value, Origin from) {
  word(index)[lane] = value;
  if (from) {
    warp_.unset.unassign(warp_.path().top, access_.operands[index], lane, from);
  } else if (warp_.unset.any()) {
    warp_.unset.assign(warp_.path().top, access_.operands[index], bit(lane));
  }
}

void Port::clear(Mask lanes) {
  for (int index = 0; index < 4; ++index) {
    for_lanes(lanes, [&row = word(index)](int lane) { row[lane] = 0; });
    if (warp_.unset.any()) warp_.unset.assign(warp_.path().top, access_.operands[index], lanes);
  }
}

MemoryForm Port::form(AccessKind kind, int bytes) const {
  return {.kind = kind,
          .element_bytes = static_cast<std::uint8_t>(std::min(bytes, 4)),
          .elements = static_cast<std::uint8_t>(std::max(bytes / 4, 1)),
          .is_bulk = is_bulk};
}

void Port::reduce(Mask lanes, int bytes, Combine combine) {
  access_.combine = combine;
  access(lanes, {.kind = AccessKind::atomic,
                 .order = Order::relaxed,
                 .element_bytes = static_cast<std::uint8_t>(bytes),
                 .is_reduction = true,
                 .is_bulk = is_bulk});
}

void Port::access(Mask lanes, const MemoryForm& how) {
  if (lanes == 0) return;
  access_.memory = how;
  access_.memory.is_improvised = true;
  const Mask active = std::exchange(warp_.active, lanes);
  if (warp_.unset.any()) warp_.unset.follow(access_);
  access_memory(warp_, access_);
  warp_.active = active;
}

}  // namespace gridstride::sim
