#include <algorithm>
#include <climits>
#include <numeric>
#include <span>

#include "sim/decode/decoder.hpp"

// The machine always runs the lanes that are earliest in the code. That brings a warp together again at the first
// place where it can be, provided that every block comes after the blocks that lead to it, a loop's blocks come
// before its exits, and all lanes go round a loop from one place at its end. Compilers promise none of this.
namespace gridstride::sim {
namespace {

struct BasicBlock {
  std::vector<Instruction> instructions;  // the last one names its successors by block
  std::vector<int> predecessors;
  int rank = -1;           // in reverse post-order; -1 if never reached
  std::vector<int> order;  // the ranks of the loops around it, outermost first, and then its own

  std::span<int> successors() { return sim::successors(instructions.back()); }
};

std::vector<BasicBlock> cut(const std::vector<Instruction>& instructions) {
  std::vector<int> block_at(instructions.size() + 1);
  for (std::size_t index = 0; index < instructions.size(); ++index) {
    const Instruction& instruction = instructions[index];
    if (ends_block(instruction.flow)) block_at[index + 1] = 1;
    if (instruction.flow == Flow::jump || instruction.flow == Flow::branch) block_at[instruction.targets[0]] = 1;
    if (instruction.flow == Flow::branch) block_at[instruction.targets[1]] = 1;
  }
  block_at[0] = 0;
  std::partial_sum(block_at.begin(), block_at.end(), block_at.begin());

  std::vector<BasicBlock> blocks(block_at.back());
  for (std::size_t index = 0; index < instructions.size(); ++index) {
    BasicBlock& block = blocks[block_at[index]];
    block.instructions.push_back(instructions[index]);
    if (block_at[index + 1] == block_at[index]) continue;
    if (!ends_block(instructions[index].flow)) {
      block.instructions.push_back(
          {.flow = Flow::jump, .line = instructions[index].line, .targets = {static_cast<int>(index) + 1}});
    }
    for (int& target : block.successors()) target = block_at[target];
  }
  return blocks;
}

/// Returns the blocks that can be reached, by rank. Where the flow leaves a choice, the written order stands.
std::vector<int> rank(std::vector<BasicBlock>& blocks) {
  std::vector<int> finished;
  std::vector<bool> seen(blocks.size());
  seen[0] = true;
  for (std::vector<int> stack{0}; !stack.empty();) {
    int next = -1;
    for (const int successor : blocks[stack.back()].successors())
      next = seen[successor] ? next : std::max(next, successor);
    if (next < 0) {
      finished.push_back(stack.back());
      stack.pop_back();
    } else {
      seen[next] = true;
      stack.push_back(next);
    }
  }
  std::reverse(finished.begin(), finished.end());
  for (int position = 0; position < std::ssize(finished); ++position) {
    BasicBlock& block = blocks[finished[position]];
    block.rank = position;
    for (const int successor : block.successors()) blocks[successor].predecessors.push_back(finished[position]);
  }
  return finished;
}

/// If `header` starts a loop, marks the loop's blocks, and sends all its backward branches through one new block.
void close_loop(std::vector<BasicBlock>& blocks, int header) {
  const int rank = blocks[header].rank;
  const int latch = static_cast<int>(blocks.size());
  std::vector<int> work;
  int line = 0;
  for (const int predecessor : blocks[header].predecessors) {
    if (blocks[predecessor].rank < rank) continue;
    std::ranges::replace(blocks[predecessor].successors(), header, latch);
    line = blocks[predecessor].instructions.back().line;
    work.push_back(predecessor);
  }
  if (work.empty()) return;

  blocks[header].order.push_back(rank);
  while (!work.empty()) {
    BasicBlock& block = blocks[work.back()];
    work.pop_back();
    if (block.rank < rank || (!block.order.empty() && block.order.back() == rank)) continue;
    block.order.push_back(rank);
    work.insert(work.end(), block.predecessors.begin(), block.predecessors.end());
  }
  blocks.push_back({.instructions = {{.flow = Flow::repeat, .line = line, .targets = {header}}},
                    .rank = INT_MAX,
                    .order = blocks[header].order});
}

}  // namespace

std::vector<Instruction> arrange(const std::vector<Instruction>& instructions, bool drops_jumps) {
  std::vector<BasicBlock> blocks = cut(instructions);
  for (const int header : rank(blocks)) close_loop(blocks, header);

  std::vector<int> sequence;
  for (int index = 0; index < std::ssize(blocks); ++index) {
    blocks[index].order.push_back(blocks[index].rank);
    if (blocks[index].rank >= 0) sequence.push_back(index);
  }
  std::sort(sequence.begin(), sequence.end(), [&](int a, int b) { return blocks[a].order < blocks[b].order; });

  std::vector<Instruction> arranged;
  std::vector<int> starts(blocks.size());
  for (const int index : sequence) {
    if (drops_jumps && !arranged.empty() && arranged.back().flow == Flow::jump && arranged.back().targets[0] == index &&
        blocks[index].predecessors.size() == 1) {
      arranged.pop_back();
    }
    starts[index] = static_cast<int>(arranged.size());
    arranged.insert(arranged.end(), blocks[index].instructions.begin(), blocks[index].instructions.end());
  }
  for (Instruction& instruction : arranged) {
    for (int& target : successors(instruction)) target = starts[target];
  }
  return arranged;
}

}  // namespace gridstride::sim
