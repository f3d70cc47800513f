#include <algorithm>
#include <map>
#include <optional>

#include "sim/decode/steps.hpp"
#include "sim/machine/machine.hpp"
#include "sim/optimise/graph.hpp"

// Value numbering over the dominator tree. What is known of registers that are assigned only once holds in every block
// that the present one dominates. What is known of any others holds until two paths join.
namespace gridstride::sim {
namespace {

/// Computes a step with constant inputs by running it, on a machine of one thread.
class Calculator {
 public:
  u64 result_of(Instruction step, const Rows& constants) {
    for (std::uint32_t index = 1; index < step.operands.size(); ++index) {
      code_.constants[index] = constants[step.operands[index].row];
      step.operands[index].row = index & INT32_MAX;
    }
    step.operands[0] = register_at(0);
    code_.functions[0].instructions = {step, {.flow = Flow::exit}};
    block_.start(0);
    block_.run();
    return block_.warps[0].read(Path{}, register_at(0))[0];
  }

 private:
  DefaultArithmetic arithmetic_;
  Code code_{.functions = {{.registers = 1}}, .constants = Rows(std::tuple_size_v<decltype(Instruction::operands)>)};
  Launch launch_;
  Memory memory_{code_, launch_};
  Machine machine_{code_, launch_, memory_, Machine::Mode::run};
  Block block_{machine_};
};

/// By block, those that it is the immediate dominator of.
std::vector<std::vector<int>> dominator_tree(const std::vector<std::vector<int>>& predecessors) {
  const int count = static_cast<int>(predecessors.size());
  std::vector<int> parents(count, -1);
  parents[0] = 0;
  for (bool changed = true; std::exchange(changed, false);) {
    for (int block = 1; block < count; ++block) {
      int common = -1;
      for (int other : predecessors[block]) {
        if (parents[other] < 0) continue;
        while (common >= 0 && common != other) (common > other ? common : other) = parents[std::max(common, other)];
        common = other;
      }
      // A loop with two entries can put a block ahead of its dominator. The function's entry then stands in.
      if (common >= block) common = 0;
      changed |= std::exchange(parents[block], common) != common;
    }
  }
  std::vector<std::vector<int>> children(count);
  for (int block = 1; block < count; ++block) children[std::max(parents[block], 0)].push_back(block);
  return children;
}

class Numbering {
 public:
  Numbering(FlowGraph& graph, Linker& linker)
      : graph_(graph), linker_(linker), states_(graph.function.registers), assignments_(states_.size()) {
    for (const FlowGraph::Block& block : graph.blocks) {
      for (const Instruction& step : block)
        for_results(step, [&](Operand result) { assignments_[result.row] += step.guarded ? 2 : 1; });
    }
    graph.liveness(true)[0].for_each([&](std::size_t row) { assignments_[row] += 2; });
  }

  void run();

 private:
  /// That a register held some value when it had this version.
  struct Holder {
    Operand operand;
    int version = -1;
    int stretch = 0;  ///< the only one in which that can be relied on; 0 for any
  };

  struct State {
    int version = 0;
    Holder copy_of;
    Holder inverse_of;
  };

  using Expression = std::array<u64, 2 + std::tuple_size_v<decltype(Instruction::operands)>>;

  bool is_fixed(Operand operand) const { return operand.is_constant != 0 || assignments_[operand.row] == 1; }
  int version(Operand operand) const { return operand.is_constant != 0 ? 0 : states_[operand.row].version; }
  Holder holder(Operand operand, bool lasts) const {
    return {operand, graph_.is_pinned(operand) ? -1 : version(operand), lasts && is_fixed(operand) ? 0 : stretch_};
  }
  bool holds(const Holder& holder) const {
    return holder.version == version(holder.operand) && (holder.stretch == 0 || holder.stretch == stretch_);
  }

  void visit(Instruction& step);
  void settle_branch(Instruction& step);
  Holder* simplify(Instruction& step);

  FlowGraph& graph_;
  Linker& linker_;
  std::optional<Calculator> calculator_;
  std::vector<State> states_;
  std::vector<int> assignments_;
  std::vector<std::pair<std::uint32_t, State>> undo_;
  std::map<Expression, Holder> computed_;
  int clock_ = 0;
  int stretch_ = 0;  ///< names the blocks since paths last joined
};

void Numbering::run() {
  struct Visit {
    int block;
    int stretch;
    std::size_t changes;
  };
  const std::vector<std::vector<int>> predecessors = graph_.predecessors();
  const std::vector<std::vector<int>> children = dominator_tree(predecessors);
  for (std::vector<Visit> work{{0, ++clock_, 0}}; !work.empty();) {
    const auto [block, stretch, changes] = work.back();
    work.pop_back();
    for (; undo_.size() > changes; undo_.pop_back()) states_[undo_.back().first] = undo_.back().second;
    stretch_ = stretch;
    for (Instruction& step : graph_.blocks[block]) visit(step);
    for (const int child : children[block])
      work.push_back({child, predecessors[child] == std::vector{block} ? stretch : ++clock_, undo_.size()});
  }
}

void Numbering::visit(Instruction& step) {
  if (step.purity == Purity::opaque) return;
  for_inputs(step, [&](Operand& input) {
    if (const Holder& source = states_[input.row].copy_of; holds(source)) input = source.operand;
  });
  if (step.flow == Flow::branch) return settle_branch(step);
  const Operand result = step.operands[0];
  const bool is_plain = step.purity >= Purity::invariant && !loads_frame(step) && !step.guarded &&
                        result.is_constant == 0 && !graph_.is_pinned(result);
  Holder* const first = is_plain ? simplify(step) : nullptr;
  bool lasts = is_fixed(result);
  for_inputs(step, [&](Operand input) { lasts &= is_fixed(input); });
  State state{.version = ++clock_};
  if (is_plain && step.run == steps::copy) state.copy_of = holder(step.operands[1], lasts);
  if (is_plain && step.run == steps::invert) state.inverse_of = holder(step.operands[1], lasts);
  for_results(step, [&](Operand each) {
    undo_.emplace_back(std::uint32_t{each.row}, std::exchange(states_[each.row], state));
  });
  if (first != nullptr) *first = holder(result, lasts);
}

void Numbering::settle_branch(Instruction& step) {
  Operand& condition = step.operands[0];
  if (condition.is_constant == 0 && holds(states_[condition.row].inverse_of)) {
    condition = states_[condition.row].inverse_of.operand;
    std::swap(step.targets[0], step.targets[1]);
  }
  if (condition.is_constant == 0) return;
  step.flow = Flow::jump;
  step.targets = {step.targets[(linker_.code.constants[condition.row][0] & 1) != 0 ? 0 : 1]};
}

/// Makes the step a copy if its value is known. Otherwise returns where to note the register that will hold it.
Numbering::Holder* Numbering::simplify(Instruction& step) {
  if (step.run == steps::copy) return nullptr;
  const auto become_copy = [&](Operand source) {
    step = {.run = steps::copy,
            .counted = step.counted,
            .carry = Carry::copy,
            .purity = Purity::arithmetic,
            .results = 1,
            .operands = {step.operands[0], source},
            .line = step.line};
    return nullptr;
  };
  Expression expression{
      reinterpret_cast<u64>(step.run), reinterpret_cast<u64>(step.inner),
      static_cast<u64>(step.offset) << 40 | u64{static_cast<u32>(step.mode)} << 8 | static_cast<u64>(step.carry)};
  bool is_constant = step.purity == Purity::arithmetic;
  for (std::size_t index = 1; index < step.operands.size(); ++index) {
    const Operand input = step.operands[index];
    if (graph_.is_pinned(input)) return nullptr;
    is_constant &= input.is_constant != 0;
    expression.at(index + 2) = static_cast<u64>(version(input)) << 32 | std::bit_cast<u32>(input);
  }
  if (is_constant) {
    if (!calculator_) calculator_.emplace();
    return become_copy(linker_.constant(calculator_->result_of(step, linker_.code.constants)));
  }
  Holder& earlier = computed_[expression];
  return holds(earlier) ? become_copy(earlier.operand) : &earlier;
}

}  // namespace

void number_values(FlowGraph& graph, Linker& linker) { Numbering(graph, linker).run(); }

}  // namespace gridstride::sim
