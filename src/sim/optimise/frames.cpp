#include <algorithm>
#include <map>

#include "sim/address.hpp"
#include "sim/decode/steps.hpp"
#include "sim/machine/access.hpp"
#include "sim/optimise/graph.hpp"

// Unoptimised code passes its arguments, and keeps its variables, in the frame. These two passes take them out.
namespace gridstride::sim {
namespace {

constexpr std::size_t most_inlined = 128;  // instructions
constexpr std::size_t most_grown = 1 << 15;

bool holds(ByteRange range, const Instruction& step) {
  return step.offset >= range.offset && step.offset + step.memory.element_bytes <= range.offset + range.bytes;
}

/// The arguments, and then the results.
std::vector<ByteRange> ranges_of(const Call& call) {
  std::vector<ByteRange> ranges = call.arguments;
  ranges.insert(ranges.end(), call.results.begin(), call.results.end());
  return ranges;
}

bool matches(const Call& call, const Call& signature) {
  const auto alike = [](ByteRange a, ByteRange b) { return a.bytes == b.bytes; };
  return std::ranges::equal(call.arguments, signature.arguments, alike) &&
         std::ranges::equal(call.results, signature.results, alike);
}

/// The callee's parameters and results become the caller's own ranges.
void append_body(std::vector<Instruction>& out, Function& caller, const Instruction& call, const Function& callee) {
  const std::vector<ByteRange> theirs = ranges_of(callee.signature);
  const std::vector<ByteRange> ours = ranges_of(std::exchange(caller.calls[call.mode], {}));
  const int start = static_cast<int>(out.size()) + 1;
  out.push_back({.flow = Flow::jump, .line = call.line, .targets = {start}});
  for (Instruction step : callee.instructions) {
    for_registers(step, [&](Operand& operand) { operand = register_at(operand.row + caller.registers); });
    for (int& target : successors(step)) target += start;
    if (step.flow == Flow::leave) {
      step.flow = Flow::jump;
      step.targets = {start + static_cast<int>(callee.instructions.size())};
    }
    if (loads_frame(step) || stores_frame(step)) {
      const auto range = std::ranges::find_if(theirs, [&](ByteRange each) { return holds(each, step); });
      step.offset += ours[range - theirs.begin()].offset - range->offset;
    }
    if (step.line == 0) step.line = call.line;
    step.in_library |= call.in_library;
    out.push_back(step);
  }
  caller.registers += callee.registers;
  caller.declarations.insert(caller.declarations.end(), callee.declarations.begin(), callee.declarations.end());
}

/// The accesses that start at one byte of the frame.
struct Slot {
  int widest = 0;
  int widest_load = 0;
  int narrowest_store = 8;
  bool stays = false;  ///< in the frame
  Operand value;
};

using Slots = std::map<std::int64_t, Slot>;

Slots find_slots(FlowGraph& graph, const Code& code) {
  Slots slots;
  std::vector<ByteRange> exposed = ranges_of(graph.function.signature);
  for (const Call& call : graph.function.calls) std::ranges::copy(ranges_of(call), std::back_inserter(exposed));
  for (const FlowGraph::Block& block : graph.blocks) {
    for (const Instruction& step : block) {
      if (step.run == local_address) {
        const Region& region = code.regions[step.mode];
        exposed.push_back({static_cast<int>(region.place), static_cast<int>(region.bytes)});
      }
      if (!loads_frame(step) && !stores_frame(step)) continue;
      Slot& slot = slots[step.offset];
      const int bytes = step.memory.element_bytes;
      slot.widest = std::max(slot.widest, bytes);
      if (loads_frame(step)) slot.widest_load = std::max(slot.widest_load, bytes);
      if (stores_frame(step)) slot.narrowest_store = std::min(slot.narrowest_store, bytes);
    }
  }
  const auto keep = [&](std::int64_t begin, std::int64_t end, const Slot* but) {
    bool any = false;
    for (auto slot = slots.lower_bound(begin - 7); slot != slots.end() && slot->first < end; ++slot) {
      if (&slot->second != but && slot->first + slot->second.widest > begin) any = slot->second.stays = true;
    }
    return any;
  };
  for (const ByteRange range : exposed) keep(range.offset, range.offset + range.bytes, nullptr);
  for (auto& [offset, slot] : slots)
    slot.stays |= keep(offset, offset + slot.widest, &slot) || slot.widest_load > slot.narrowest_store;
  return slots;
}

void move_to_registers(FlowGraph& graph, Linker& linker, const Slots& slots) {
  for (FlowGraph::Block& block : graph.blocks) {
    for (Instruction& step : block) {
      const bool loads = loads_frame(step);
      if ((!loads && !stores_frame(step)) || slots.at(step.offset).stays) continue;
      const Operand slot = slots.at(step.offset).value;
      const Operand other = step.operands[0];
      const MemoryForm form = std::exchange(step.memory, {});
      step.run = steps::copy;
      step.operands = {loads ? other : slot, loads ? slot : other};
      step.carry = Carry::copy;
      step.purity = Purity::arithmetic;
      step.results = 1;
      step.offset = step.mode = 0;
      if (!loads || graph.function.declarations[other.row].bytes <= form.element_bytes) continue;
      const u64 sign = u64{1} << (8 * form.element_bytes - 1);
      step.run = steps::extension;
      step.operands = {other, slot, linker.constant(2 * sign - 1), linker.constant(form.is_signed ? sign : 0)};
    }
  }
}

}  // namespace

bool is_worth_inlining(const Function& function) {
  const std::vector<ByteRange> signature = ranges_of(function.signature);
  const auto needs_own_frame = [&](const Instruction& step) {
    if (step.flow == Flow::call || step.run == local_address) return true;
    if (step.purity == Purity::opaque && !ends_block(step.flow)) return true;
    return (loads_frame(step) || stores_frame(step)) &&
           std::ranges::none_of(signature, [&](ByteRange range) { return holds(range, step); });
  };
  return function.instructions.size() <= most_inlined && function.unset_registers.empty() &&
         std::ranges::none_of(function.instructions, needs_own_frame);
}

void inline_calls(Function& caller, const Code& code, const std::vector<bool>& can_inline) {
  std::vector<Instruction> out;
  std::vector<int> places;
  std::vector<std::size_t> own;
  for (const Instruction& step : caller.instructions) {
    places.push_back(static_cast<int>(out.size()));
    if (step.flow == Flow::call && step.operands[0].is_constant != 0 && out.size() < most_grown) {
      const u64 pointer = code.constants[step.operands[0].row][0];
      const u64 callee = address::function(pointer);
      if (callee < can_inline.size() && pointer == address::of_function(callee) && can_inline[callee] &&
          matches(caller.calls[step.mode], code.functions[callee].signature)) {
        append_body(out, caller, step, code.functions[callee]);
        continue;
      }
    }
    own.push_back(out.size());
    out.push_back(step);
  }
  for (const std::size_t index : own) {
    for (int& target : successors(out[index])) target = places[target];
  }
  caller.instructions = std::move(out);
}

void promote_locals(FlowGraph& graph, Linker& linker) {
  Slots slots = find_slots(graph, linker.code);
  if (std::ranges::all_of(slots, [](const auto& slot) { return slot.second.stays; })) return;
  for (auto& [offset, slot] : slots) slot.value = slot.stays ? Operand{} : graph.new_register();
  // A variable that some path reads before writing stays in the frame, where that read can be reported by its name.
  FlowGraph trial = graph;
  move_to_registers(trial, linker, slots);
  const Registers unwritten = trial.liveness()[0];
  for (auto& [offset, slot] : slots) slot.stays = slot.stays || unwritten.has(slot.value.row);
  move_to_registers(graph, linker, slots);
}

}  // namespace gridstride::sim
