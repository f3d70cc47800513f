#include <map>
#include <set>

#include "sim/decode/steps.hpp"
#include "sim/machine/access.hpp"

// NVRTC keeps a plain variable in registers even when it does not optimise, so `float sum;` is a register that some
// path never assigns. Such registers start with a marker, which moves carry along, and the few instructions that
// could receive one look for it.
namespace gridstride::sim {
namespace {

constexpr std::int64_t most_flags = std::int64_t{1} << 28;

/// One flag a register: whether it may still be unset.
using Flags = std::vector<bool>;

std::size_t result_count(const Instruction& instruction) {
  if (instruction.flow == Flow::collective) return 2;
  if (instruction.flow == Flow::branch || instruction.flow == Flow::call) return 0;
  return instruction.memory.kind == AccessKind::write ? 0 : instruction.memory.elements;
}

/// Follows one instruction. Returns its inputs that may be unset, one bit an operand.
unsigned follow(const Instruction& instruction, Flags& unset) {
  const std::size_t results = result_count(instruction);
  unsigned maybe_unset = 0;
  for (std::size_t index = results; index < instruction.operands.size(); ++index) {
    const Operand input = instruction.operands[index];
    if (input.is_constant == 0 && unset[input.row]) maybe_unset |= 1U << index;
  }
  for (std::size_t index = 0; index < results; ++index) {
    const Operand result = instruction.operands[index];
    if (result.is_constant == 0) unset[result.row] = instruction.run == steps::copy && maybe_unset != 0;
  }
  return maybe_unset;
}

/// Passing a value on is no fault: a lane may well give __shfl_sync a variable that only another lane has set.
bool uses_value(const Instruction& instruction) {
  const bool stores_in_frame = instruction.memory.kind == AccessKind::write && instruction.run != access_memory;
  return instruction.run != steps::copy && instruction.run != steps::select && !stores_in_frame;
}

/// True if that added anything.
bool merge(Flags& into, const Flags& from) {
  bool grew = into.empty();
  into.resize(from.size());
  for (std::size_t row = 0; row < from.size(); ++row) {
    if (!from[row] || into[row]) continue;
    into[row] = true;
    grew = true;
  }
  return grew;
}

}  // namespace

void watch_unset_registers(Function& function) {
  std::vector<Instruction>& code = function.instructions;
  if (function.registers == 0 || std::ssize(code) * function.registers > most_flags) return;
  std::map<int, Flags> at_start{{0, Flags(function.registers, true)}};
  std::set<std::uint32_t> marked;
  for (std::set<int> work{0}; !work.empty();) {
    int pc = work.extract(work.begin()).value();
    Flags unset = at_start[pc];
    for (;; ++pc) {
      Instruction& instruction = code[pc];
      const unsigned maybe_unset = follow(instruction, unset);
      for (const int index : Lanes{maybe_unset}) marked.insert(instruction.operands[index].row);
      if (instruction.flow == Flow::next && uses_value(instruction)) instruction.maybe_unset |= maybe_unset;
      if (ends_block(instruction.flow)) break;
    }
    for (const int target : successors(code[pc])) {
      if (merge(at_start[target], unset)) work.insert(target);
    }
  }
  function.unset_registers.assign(marked.begin(), marked.end());
}

}  // namespace gridstride::sim
