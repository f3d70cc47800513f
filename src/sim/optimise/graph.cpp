#include "sim/optimise/graph.hpp"

#include <algorithm>
#include <ranges>

#include "sim/machine/access.hpp"

namespace gridstride::sim {

bool loads_frame(const Instruction& step) {
  return step.memory.element_bytes != 0 && step.run == frame_loader(step.memory);
}
bool stores_frame(const Instruction& step) {
  return step.memory.element_bytes != 0 && step.run == frame_storer(step.memory);
}

FlowGraph::FlowGraph(Function& of) : function(of) {
  const std::vector<Instruction>& code = function.instructions;
  std::vector<int> block_at(code.size());
  for (std::size_t first = 0, last = 0; last < code.size(); ++last) {
    if (!ends_block(code[last].flow)) continue;
    block_at[first] = static_cast<int>(blocks.size());
    blocks.emplace_back(&code[first], &code[last] + 1);
    first = last + 1;
  }
  for (Block& block : blocks) {
    for (int& target : successors(block.back())) target = block_at[target];
  }
}

void FlowGraph::flatten() {
  std::vector<Instruction> code;
  std::vector<int> starts;
  for (const Block& block : blocks) {
    starts.push_back(static_cast<int>(code.size()));
    code.insert(code.end(), block.begin(), block.end());
  }
  for (Instruction& step : code) {
    for (int& target : successors(step)) target = starts[target];
  }
  function.instructions = std::move(code);
}

Operand FlowGraph::new_register() {
  function.declarations.emplace_back();
  return register_at(function.registers++);
}

std::vector<std::vector<int>> FlowGraph::predecessors() {
  std::vector<std::vector<int>> found(blocks.size());
  for (int index = 0; index < std::ssize(blocks); ++index) {
    for (const int target : successors(blocks[index].back())) found[target].push_back(index);
  }
  return found;
}

void FlowGraph::tidy() {
  // Every loop holds a `repeat`, so a chain of jumps ends.
  for (Block& block : std::views::reverse(blocks)) {
    for (int& target : successors(block.back())) {
      while (blocks[target][0].flow == Flow::jump) target = blocks[target][0].targets[0];
    }
  }
  std::vector<int> entries(blocks.size());
  entries[0] = 1;
  for (std::vector<int> work{0}; !work.empty();) {
    Block& block = blocks[work.back()];
    work.pop_back();
    for (const int target : successors(block.back())) {
      if (entries[target]++ == 0) work.push_back(target);
    }
  }
  std::vector<Block> kept;
  std::vector<int> numbers(blocks.size());
  for (int index = 0; index < std::ssize(blocks); ++index) {
    if (entries[index] == 0) continue;
    if (index > 0 && entries[index] == 1 && kept.back().back().flow == Flow::jump &&
        kept.back().back().targets[0] == index) {
      kept.back().pop_back();
      kept.back().insert(kept.back().end(), blocks[index].begin(), blocks[index].end());
    } else {
      numbers[index] = static_cast<int>(kept.size());
      kept.push_back(std::move(blocks[index]));
    }
  }
  blocks = std::move(kept);
  for (Block& block : blocks) {
    for (int& target : successors(block.back())) target = numbers[target];
  }
}

bool FlowGraph::step_back(const Instruction& step, Registers& live, bool keeps_all) const {
  const Operand result = step.operands[0];
  if (!keeps_all && step.purity >= Purity::invariant && result.is_constant == 0 && !live.has(result.row) &&
      !is_pinned(result))
    return false;
  if (!step.guarded) for_results(step, [&](Operand operand) { live.remove(operand.row); });
  for_inputs(step, [&](Operand operand) { live.add(operand.row); });
  return true;
}

Registers FlowGraph::live_after(int block, const std::vector<Registers>& live) {
  Registers after(function.registers);
  for (const int target : successors(blocks[block].back())) after.add(live[target]);
  return after;
}

std::vector<Registers> FlowGraph::liveness(bool keeps_all) {
  std::vector<Registers> live(blocks.size(), Registers(function.registers));
  const std::vector<std::vector<int>> before = predecessors();
  std::vector<bool> is_stale(blocks.size(), true);
  while (std::ranges::find(is_stale, true) != is_stale.end()) {
    for (int index = static_cast<int>(blocks.size()); index-- > 0;) {
      if (!is_stale[index]) continue;
      is_stale[index] = false;
      Registers now = live_after(index, live);
      for (const Instruction& step : std::views::reverse(blocks[index])) step_back(step, now, keeps_all);
      if (now == live[index]) continue;
      live[index] = std::move(now);
      for (const int predecessor : before[index]) is_stale[predecessor] = true;
    }
  }
  return live;
}

}  // namespace gridstride::sim
