#include "sim/optimise/optimise.hpp"

#include <algorithm>
#include <optional>
#include <queue>

#include "sim/address.hpp"
#include "sim/decode/steps.hpp"
#include "sim/machine/access.hpp"
#include "sim/machine/faults.hpp"
#include "sim/machine/library.hpp"
#include "sim/optimise/graph.hpp"

namespace gridstride::sim {
namespace {

constexpr std::int64_t most_liveness_bits = std::int64_t{1} << 28;
constexpr int rounds = 3;

bool is_too_large(const FlowGraph& graph) {
  return std::ssize(graph.blocks) * graph.function.registers > most_liveness_bits;
}

/// The decoder uses the same temporaries again and again. Each value that stays within its block gets a register here.
void split_temporaries(FlowGraph& graph) {
  Registers crosses(graph.function.registers);
  for (const Registers& live : graph.liveness(true)) crosses.add(live);
  std::vector<std::optional<Operand>> names(graph.function.registers);
  for (FlowGraph::Block& block : graph.blocks) {
    for (Instruction& step : block) {
      for_inputs(step, [&](Operand& input) { input = names[input.row].value_or(input); });
      for_results(step, [&](Operand& result) {
        if (crosses.has(result.row) || graph.is_pinned(result)) return;
        std::optional<Operand>& name = names[result.row];
        if (!name) {
          name = result;
        } else if (!step.guarded) {
          name = graph.new_register();
          graph.function.declarations.back() = graph.function.declarations[result.row];
        }
        result = *name;
      });
    }
  }
}

/// If the block's step `at` copies a value that nothing else needs, lets the step that computes it do that instead.
bool absorbs_copy(const FlowGraph& graph, FlowGraph::Block& block, std::size_t at, const Registers& live) {
  constexpr std::size_t reach = 16;
  const Instruction& copy = block[at];
  const Operand into = copy.operands[0];
  const Operand value = copy.operands[1];
  if (copy.run != steps::copy || copy.guarded || copy.purity == Purity::opaque) return false;
  if (into == value) return true;
  if (value.is_constant != 0 || live.has(value.row) || graph.is_pinned(value) || graph.is_pinned(into)) return false;
  for (std::size_t index = at; index-- > at - std::min(at, reach);) {
    Instruction& step = block[index];
    if (step.purity == Purity::arithmetic && !step.guarded && step.operands[0] == value) {
      step.operands[0] = into;
      return true;
    }
    bool interferes = false;
    for_registers(step, [&](Operand operand) { interferes |= operand == into || operand == value; });
    if (interferes) break;
  }
  return false;
}

void drop_dead_steps(FlowGraph& graph) {
  const std::vector<Registers> live_before = graph.liveness();
  for (int index = 0; index < std::ssize(graph.blocks); ++index) {
    FlowGraph::Block& block = graph.blocks[index];
    Registers live = graph.live_after(index, live_before);
    auto kept = block.end();
    for (std::size_t at = block.size(); at-- > 0;) {
      if (!absorbs_copy(graph, block, at, live) && graph.step_back(block[at], live)) *--kept = block[at];
    }
    block.erase(block.begin(), kept);
  }
}

/// An exchange stays as it is, since it may release a lock.
void find_reductions(FlowGraph& graph, const std::vector<Registers>& live_before) {
  for (int index = 0; index < std::ssize(graph.blocks); ++index) {
    Registers live = graph.live_after(index, live_before);
    for (auto step = graph.blocks[index].rbegin(); step != graph.blocks[index].rend(); ++step) {
      MemoryForm& form = step->memory;
      const Operand result = step->operands[0];
      if (form.kind == AccessKind::atomic && step->purity == Purity::effect && !graph.is_pinned(result) &&
          !live.has(result.row) && !(form.exchanges && form.tolerates_stale_read)) {
        form.is_reduction = true;
        form.exchanges = false;
      }
      graph.step_back(*step, live);
    }
  }
}

/// By linear scan. PTX never uses a register twice, and a warp's thousands of rows would not stay in the host's cache.
void pack_registers(FlowGraph& graph, const std::vector<Registers>& live) {
  struct Interval {
    int first = INT32_MAX;
    int last = -1;
    std::size_t row = 0;
  };
  Function& function = graph.function;
  std::vector<Interval> intervals(function.registers);
  int now = 0;
  const auto touch = [&](std::size_t row) { intervals[row] = {std::min(intervals[row].first, now), now, row}; };
  for (int index = 0; index < std::ssize(graph.blocks); ++index) {
    live[index].for_each(touch);
    for (const Instruction& step : graph.blocks[index]) {
      ++now;
      for_inputs(step, [&](Operand input) { touch(input.row); });
      // Only arithmetic is sure to read a lane's inputs before it writes that lane's result.
      now += step.purity == Purity::arithmetic ? 1 : 0;
      for_results(step, [&](Operand result) { touch(result.row); });
    }
    graph.live_after(index, live).for_each(touch);
    ++now;
  }
  std::erase_if(intervals,
                [&](const Interval& each) { return each.last < 0 || function.declarations[each.row].is_pinned; });
  std::ranges::stable_sort(intervals, {}, &Interval::first);

  std::vector<std::size_t> rows(function.registers);
  std::size_t count = 0;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (function.declarations[row].is_pinned) count = (rows[row] = row) + 1;
  }
  std::priority_queue<std::pair<int, std::size_t>, std::vector<std::pair<int, std::size_t>>, std::greater<>> taken;
  std::vector<std::size_t> free;
  std::size_t next = 0;
  for (const Interval& interval : intervals) {
    for (; !taken.empty() && taken.top().first < interval.first; taken.pop()) free.push_back(taken.top().second);
    for (; free.empty(); ++next) {
      if (!function.declarations[next].is_pinned) free.push_back(next);
    }
    taken.emplace(interval.last, rows[interval.row] = free.back());
    free.pop_back();
  }

  for (FlowGraph::Block& block : graph.blocks) {
    for (Instruction& step : block)
      for_registers(step, [&](Operand& operand) { operand = register_at(rows[operand.row]); });
  }
  std::erase_if(function.unset_registers,
                [&](std::uint32_t row) { return !live[0].has(row) && !function.declarations[row].is_pinned; });
  for (std::uint32_t& row : function.unset_registers) row = rows[row];
  function.registers = static_cast<int>(std::max(count, next));
}

/// Only the rows that are still used need be cleared for each warp.
void trim_frame(const FlowGraph& graph) {
  const auto uses_frame = [](const Instruction& step) {
    return loads_frame(step) || stores_frame(step) || step.run == local_address || step.flow == Flow::call ||
           (step.purity == Purity::opaque && !ends_block(step.flow));
  };
  Function& function = graph.function;
  if (function.signature.arguments.empty() && function.signature.results.empty() &&
      std::ranges::none_of(function.instructions, uses_frame)) {
    function.local_rows = 0;
  }
}

/// Callees first, as far as recursion allows.
std::vector<std::size_t> bottom_up(const Code& code) {
  std::vector<std::size_t> order;
  std::vector<bool> seen(code.functions.size());
  for (std::size_t root = 0; root < seen.size(); ++root) {
    if (seen[root]) continue;
    seen[root] = true;
    for (std::vector<std::pair<std::size_t, std::size_t>> stack{{root, 0}}; !stack.empty();) {
      const auto [function, pc] = stack.back();
      if (stack.back().second++ == code.functions[function].instructions.size()) {
        order.push_back(function);
        stack.pop_back();
        continue;
      }
      const Instruction& step = code.functions[function].instructions[pc];
      if (step.flow != Flow::call || step.operands[0].is_constant == 0) continue;
      const u64 callee = address::function(code.constants[step.operands[0].row][0]);
      if (callee >= seen.size() || seen[callee]) continue;
      seen[callee] = true;
      stack.emplace_back(callee, 0);
    }
  }
  return order;
}

void rewrite(Function& function, Linker& linker) {
  FlowGraph graph(function);
  graph.tidy();
  if (is_too_large(graph)) return;
  split_temporaries(graph);
  drop_dead_steps(graph);
  promote_locals(graph, linker);
  for (int round = 0; round < rounds; ++round) {
    number_values(graph, linker);
    graph.tidy();
    drop_dead_steps(graph);
  }
  graph.tidy();
  graph.flatten();
  trim_frame(graph);
}

}  // namespace

void optimise(Linker& linker, bool rewrites) {
  std::vector<Function>& functions = linker.code.functions;
  std::vector<bool> can_inline(functions.size());
  for (const std::size_t index : rewrites ? bottom_up(linker.code) : std::vector<std::size_t>{}) {
    inline_calls(functions[index], linker.code, can_inline);
    rewrite(functions[index], linker);
    can_inline[index] = index != 0 && is_worth_inlining(functions[index]);
  }
  for (Function& function : functions) {
    if (FlowGraph graph(function); !is_too_large(graph)) {
      const std::vector<Registers> live = graph.liveness();
      find_reductions(graph, live);
      pack_registers(graph, live);
      graph.flatten();
    }
    function.declarations = {};
  }
}

void classify(Instruction& step, std::string_view name, bool only_computes) {
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  const auto runs = [&](std::initializer_list<Handler> handlers) {
    return std::ranges::find(handlers, step.run) != handlers.end();
  };
  const auto set = [&](Purity purity, int results) {
    step.purity = purity;
    step.results = static_cast<std::uint8_t>(results);
  };
  const MemoryForm& form = step.memory;
  if (step.purity != Purity::opaque) return;
  if (ends_block(step.flow) || step.flow == Flow::call || runs({fence, check_subscript, trap, refuse}))
    return set(Purity::effect, 0);
  if (step.flow == Flow::barrier && is({"bar", "barrier", "workgroup"})) return set(Purity::effect, 1);
  if (step.flow == Flow::collective && is({"bar", "barrier", "shfl", "vote", "match", "redux"}))
    return set(Purity::effect, 2);
  if (step.flow != Flow::next) return;
  if (runs({check_divisor, test_space})) return set(Purity::effect, 1);
  if (step.run == local_address) return set(Purity::invariant, 1);
  if (form.element_bytes != 0 && is({"ld", "ldu", "st", "atom", "red"})) {
    // A read of the frame cannot be at fault by itself, and so may be dropped, though never moved.
    if (runs({parameter_loader(form), frame_loader(form)})) return set(Purity::invariant, 1);
    if (runs({access_memory, frame_storer(form)}))
      set(Purity::effect, form.kind == AccessKind::write ? 0 : form.elements);
    return;
  }
  if (only_computes || is({"cvta", "brx"}) || runs({steps::copy, steps::add, steps::invert, steps::extension}))
    set(Purity::arithmetic, 1);
}

}  // namespace gridstride::sim
