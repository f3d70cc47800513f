#include "sim/machine/unset_values.hpp"

#include <algorithm>

#include "sim/machine/access.hpp"
#include "sim/machine/machine.hpp"

namespace gridstride::sim {

void UnsetValues::clear() {
  unset_rows_ = 0;
  unset_.clear();
  local_origins_.clear();
}

Mask UnsetValues::lanes(const Frame& frame, Operand operand) const {
  const std::size_t row = frame.first_register + operand.row;
  return operand.is_constant == 0 && row < unset_.size() ? unset_[row] : 0;
}

Origin UnsetValues::origin(const Frame& frame, Operand operand, int lane) const {
  return has(lanes(frame, operand), lane) ? origins_[frame.first_register + operand.row][lane] : Origin{};
}

void UnsetValues::assign(const Frame& frame, Operand operand, Mask assigned) {
  if ((lanes(frame, operand) & assigned) == 0) return;
  Mask& unset = unset_[frame.first_register + operand.row];
  unset &= ~assigned;
  unset_rows_ -= unset == 0 ? 1 : 0;
}

void UnsetValues::unassign(const Frame& frame, Operand operand, int lane, Origin from) {
  const std::size_t row = frame.first_register + operand.row;
  if (row >= unset_.size()) unset_.resize(row + 1);
  if (row >= origins_.size()) origins_.resize(row + 1);
  unset_rows_ += unset_[row] == 0 ? 1 : 0;
  unset_[row] |= bit(lane);
  origins_[row][lane] = from;
}

void UnsetValues::use(const Path& path, Operand operand, Mask users, Use how) {
  for (const int lane : Lanes{users & lanes(path.top, operand)})
    warp_.machine.origins.report(warp_, lane, origin(path.top, operand, lane), warp_.line(path), how);
}

void UnsetValues::use(const Instruction& instruction, Operand operand, Use how) {
  const Frame& frame = warp_.path().top;
  for (const int lane : Lanes{warp_.active & lanes(frame, operand)}) {
    const Origin from = origin(frame, operand, lane);
    if (how != Use::stored || from.may_be_padding == 0)
      warp_.machine.origins.report(warp_, lane, from, warp_.line(instruction), how);
  }
}

/// A branch in a library, or in an operator that was passed to one, may only pick the larger of two values, say. The
/// library's caller may then drop the result.
bool UnsetValues::serves_library(const Instruction& instruction) const {
  return instruction.in_library || std::ranges::any_of(warp_.path().callers, [&](const Frame& caller) {
           return warp_.machine.code.functions[caller.function].instructions[caller.pc].in_library;
         });
}

void UnsetValues::enter(const Frame& frame, const Function& function) {
  for (const std::uint32_t row : function.unset_registers) {
    for (const int lane : Lanes{warp_.active})
      unassign(frame, {row & INT32_MAX, 0}, lane, Origins::of_variable(warp_.thread(lane), row));
  }
  const std::size_t end = std::min<std::size_t>(local_origins_.size(), 2 * (frame.first_local + function.local_rows));
  for (std::size_t word = 2 * frame.first_local; word < end; ++word) {
    for (const int lane : Lanes{warp_.active}) local_origins_[word][lane] = {};
  }
}

void UnsetValues::leave(const Frame& frame, const Function& function) {
  for (std::uint32_t row = 0; any() && row < static_cast<std::uint32_t>(function.registers); ++row)
    assign(frame, {row & INT32_MAX, 0}, warp_.active);
}

void UnsetValues::follow(const Instruction& instruction) {
  if (instruction.carry == Carry::memory) return follow_access(instruction);
  const Frame& frame = warp_.path().top;
  const Operand result = instruction.operands[0];
  if (result.is_constant != 0) return;
  Mask doubtful = 0;
  for (const Operand input : std::span(instruction.operands).subspan(1)) doubtful |= lanes(frame, input);
  doubtful &= warp_.active;
  // The result may be an input too, so no lane is assigned before its own origin is known.
  assign(frame, result, warp_.active & ~doubtful);
  for (const int lane : Lanes{doubtful}) {
    if (const Origin from = result_of(instruction, lane)) {
      unassign(frame, result, lane, from);
    } else {
      assign(frame, result, bit(lane));
    }
  }
}

void UnsetValues::follow_access(const Instruction& instruction) {
  const MemoryForm& form = instruction.memory;
  use(instruction, instruction.operands[address_operand], Use::address);
  if (form.kind == AccessKind::write) return;
  for (int input = 1; form.kind == AccessKind::atomic && input <= 2; ++input)
    use(instruction, instruction.operands[input], Use::atomic);
  for (int element = 0; element < form.elements; ++element)
    assign(warp_.path().top, instruction.operands[element], warp_.active);
}

/// For a lane in which some input is unset.
Origin UnsetValues::result_of(const Instruction& instruction, int lane) {
  Origins& origins = warp_.machine.origins;
  const auto input = [&](std::size_t index) { return origin(warp_.path().top, instruction.operands[index], lane); };
  const auto is_true = [&](std::size_t index) { return (warp_.read(instruction.operands[index])[lane] & 1) != 0; };
  switch (instruction.carry) {
    case Carry::copy: return input(1);
    case Carry::select:
      if (!input(3)) return input(is_true(3) ? 1 : 2);
      break;
    case Carry::logical_and:
    case Carry::logical_or:
      if (const std::size_t set = input(1) ? 2 : 1;
          !input(set) && is_true(set) == (instruction.carry == Carry::logical_or))
        return {};
      break;
    case Carry::subtraction:
      // An exclusive scan is an inclusive one less the lane's own input, which cancels exactly.
      if (input(1) && input(2) && origins.are_alike(input(1), input(2))) return {};
      break;
    default: break;
  }
  for (std::size_t index = 1; index < instruction.operands.size(); ++index) {
    Origin from = input(index);
    // Compilers pack padding and bit-fields into words with their neighbours.
    if (!from || (instruction.carry == Carry::bits && from.may_be_padding != 0)) continue;
    from.may_be_padding = 0;
    return origins.placed(from, warp_.line(instruction));
  }
  return {};
}

}  // namespace gridstride::sim
