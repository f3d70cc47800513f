#pragma once

#include <vector>

#include "sim/decode/linker.hpp"

namespace gridstride::sim {

/// A set of registers.
class Registers {
 public:
  explicit Registers(std::size_t count = 0) : words_(count / 64 + 1) {}

  bool has(std::uint32_t row) const { return ((words_[row / 64] >> (row % 64)) & 1) != 0; }
  void add(std::uint32_t row) { words_[row / 64] |= std::uint64_t{1} << (row % 64); }
  void remove(std::uint32_t row) { words_[row / 64] &= ~(std::uint64_t{1} << (row % 64)); }
  void add(const Registers& other) {
    for (std::size_t index = 0; index < words_.size(); ++index) words_[index] |= other.words_[index];
  }
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::size_t index = 0; index < words_.size(); ++index) {
      for (std::uint64_t word = words_[index]; word != 0; word &= word - 1) visit(64 * index + std::countr_zero(word));
    }
  }
  bool operator==(const Registers&) const = default;

 private:
  std::vector<std::uint64_t> words_;
};

inline Operand register_at(std::size_t row) { return {static_cast<std::uint32_t>(row) & INT32_MAX, 0}; }

template <class Step, class Visit>
void for_results(Step& step, Visit visit) {
  for (auto& operand : std::span(step.operands).first(step.results)) {
    if (operand.is_constant == 0) visit(operand);
  }
}

template <class Step, class Visit>
void for_inputs(Step& step, Visit visit) {
  for (auto& operand : std::span(step.operands).subspan(step.results)) {
    if (operand.is_constant == 0) visit(operand);
  }
  if (step.guarded && step.guard.is_constant == 0) visit(step.guard);
}

template <class Step, class Visit>
void for_registers(Step& step, Visit visit) {
  for_inputs(step, visit);
  for_results(step, visit);
}

bool loads_frame(const Instruction& step);
bool stores_frame(const Instruction& step);

/// A function's basic blocks, in the order in which diverged lanes run them. Their targets are blocks.
class FlowGraph {
 public:
  using Block = std::vector<Instruction>;

  explicit FlowGraph(Function& of);
  /// Gives the function its instructions back.
  void flatten();

  Operand new_register();
  bool is_pinned(Operand operand) const {
    return operand.is_constant == 0 && function.declarations[operand.row].is_pinned;
  }
  std::vector<std::vector<int>> predecessors();

  /// Drops the blocks that cannot be reached or only jump, and joins those that always run one after the other.
  void tidy();

  /// By block, the registers whose values at its start can matter. `keeps_all` counts those that are only computed
  /// with.
  std::vector<Registers> liveness(bool keeps_all = false);
  Registers live_after(int block, const std::vector<Registers>& live);
  /// Turns what is live after `step` into what is live before. False if the step can be dropped.
  bool step_back(const Instruction& step, Registers& live, bool keeps_all = false) const;

  Function& function;
  std::vector<Block> blocks;
};

// The passes.

/// Replaces the calls of those functions that `can_inline`.
void inline_calls(Function& caller, const Code& code, const std::vector<bool>& can_inline);
bool is_worth_inlining(const Function& function);
/// Keeps in registers the parts of the frame whose address is not taken, and which are always written before being
/// read.
void promote_locals(FlowGraph& graph, Linker& linker);
/// Propagates copies and constants, reuses what has been computed, and settles constant branches.
void number_values(FlowGraph& graph, Linker& linker);

}  // namespace gridstride::sim
