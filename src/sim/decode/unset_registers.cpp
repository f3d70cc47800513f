#include <map>
#include <set>

#include "sim/decode/steps.hpp"

// NVRTC keeps a plain variable in registers even when it does not optimise, so `float sum;` is a register that some
// path never assigns. Such registers start unset, and machine/unset_values.hpp follows them from there.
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

/// Follows one instruction, and adds its inputs that may be unset to `found`.
void follow(const Instruction& instruction, Flags& unset, std::set<std::uint32_t>& found) {
  const std::span operands = instruction.operands;
  const std::size_t results = result_count(instruction);
  for (const Operand input : operands.subspan(results)) {
    if (input.is_constant == 0 && unset[input.row]) found.insert(input.row);
  }
  for (const Operand result : operands.first(results)) {
    if (result.is_constant == 0) unset[result.row] = false;
  }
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

void find_unset_registers(Function& function) {
  std::vector<Instruction>& code = function.instructions;
  if (function.registers == 0 || std::ssize(code) * function.registers > most_flags) return;
  std::map<int, Flags> at_start{{0, Flags(function.registers, true)}};
  std::set<std::uint32_t> marked;
  for (std::set<int> work{0}; !work.empty();) {
    int pc = work.extract(work.begin()).value();
    Flags unset = at_start[pc];
    for (;; ++pc) {
      follow(code[pc], unset, marked);
      if (ends_block(code[pc].flow)) break;
    }
    for (const int target : successors(code[pc])) {
      if (merge(at_start[target], unset)) work.insert(target);
    }
  }
  function.unset_registers.assign(marked.begin(), marked.end());
}

Carry carry_of(const Instruction& step, const ptx::Statement& statement) {
  if (step.memory.element_bytes != 0) return Carry::memory;
  if (step.run == steps::copy) return Carry::copy;
  if (step.run == steps::select) return Carry::select;
  const std::string_view opcode = statement.opcode;
  const std::string_view name = opcode.substr(0, opcode.find('.'));
  if (opcode.ends_with(".pred") || name == "setp") {
    if (step.run == steps::bit_and) return Carry::logical_and;
    return step.run == steps::bit_or ? Carry::logical_or : Carry::arithmetic;
  }
  const bool is_real = opcode.find("f16") != std::string_view::npos || opcode.find(".f") != std::string_view::npos;
  if (name == "sub" && !is_real) return Carry::subtraction;
  if (name == "cvta" || (name == "cvt" && !is_real)) return Carry::copy;
  for (const std::string_view bitwise :
       {"mov", "and", "or", "xor", "shl", "shr", "shf", "prmt", "bfe", "bfi", "lop3"}) {
    if (name == bitwise) return Carry::bits;
  }
  return Carry::arithmetic;
}

}  // namespace gridstride::sim
