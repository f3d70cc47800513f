#include "sim/machine/warp.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/fail.hpp"
#include "sim/address.hpp"
#include "sim/machine/collectives.hpp"
#include "sim/machine/machine.hpp"
#include "sim/simd.hpp"

namespace gridstride::sim {
namespace {

constexpr int iterations_per_turn = 1 << 14;
// A loop counts as a spin-wait when its polls read the same values again, or change nothing for a long time.
constexpr int identical_polls = 2;
constexpr int fruitless_polls = 1 << 12;
constexpr int most_stack_rows = 1 << 17;

Mask lanes_present(std::int64_t threads) { return threads >= warp_size ? all_lanes : bit(threads) - 1; }

}  // namespace

int compare_places(const Path& a, const Path& b) {
  for (std::size_t depth = 0;; ++depth) {
    const bool a_ends = depth == a.callers.size();
    const bool b_ends = depth == b.callers.size();
    const Frame& x = a_ends ? a.top : a.callers[depth];
    const Frame& y = b_ends ? b.top : b.callers[depth];
    if (x.function != y.function) return x.function - y.function;
    if (x.pc != y.pc) return x.pc - y.pc;
    if (a_ends || b_ends) return static_cast<int>(b_ends) - static_cast<int>(a_ends);
  }
}

Warp::Warp(Block& owner, int index)
    : block(owner),
      machine(owner.machine),
      number(index),
      present(lanes_present(machine.launch.block.count() - index * warp_size)) {
  for (const int lane : Lanes{present}) {
    const auto position = unflatten(thread(lane), machine.launch.block);
    for (int axis = 0; axis < 3; ++axis) thread_index[axis][lane] = position[axis];
  }
  banks_[1] = machine.code.constants.data();
}

void Warp::start() {
  live = active = present;
  polling_ = {};
  paths_.clear();
  paths_.push_back({.lanes = present});
  // Nothing of the last block may show through, or results would depend on which core ran which block.
  registers_.clear();
  locals_.clear();
  written_locals_.clear();
  unset.clear();
  reserve(paths_[0].top);
}

void Warp::reserve(const Frame& frame) {
  const Function& function = machine.code.functions[frame.function];
  registers_.resize(std::max<std::size_t>(registers_.size(), frame.first_register + function.registers));
  locals_.resize(std::max<std::size_t>(locals_.size(), frame.first_local + function.local_rows));
  written_locals_.resize(8 * locals_.size());
  if (machine.mode == Machine::Mode::check) unset.enter(frame, function);
}

void Warp::write(Operand operand, const Row& values) {
  Row& row = target(operand);
  if (active == live) {
    row = values;
  } else {
    blend(row, values, active);
  }
}

const Instruction& Warp::instruction(const Path& path) const {
  return machine.code.functions[path.top.function].instructions[path.top.pc];
}

int Warp::line(const Path& path) const {
  const int own = instruction(path).line;
  return own != 0 ? own : path.top.line;
}

const Row& Warp::read(const Path& path, Operand operand) const {
  return operand.is_constant != 0 ? banks_[1][operand.row] : registers_[path.top.first_register + operand.row];
}

ThreadId Warp::thread_id(int lane) const { return machine.thread_id(block.number, thread(lane)); }

bool Warp::can_run() const {
  return std::any_of(paths_.begin(), paths_.end(), [](const Path& path) { return path.state <= Path::State::yielded; });
}

void Warp::release(Mask lanes) {
  for (std::size_t index = paths_.size(); index-- > 0;) {
    if ((paths_[index].lanes & lanes) == 0) continue;
    if ((paths_[index].lanes & ~lanes) != 0) {
      paths_.push_back(paths_[index]);
      paths_.back().lanes &= ~lanes;
    }
    Path& path = paths_[index];
    path.lanes &= lanes;
    path.state = Path::State::ready;
    ++path.top.pc;
  }
}

Path* Warp::earliest_path() {
  if (paths_.size() == 1) return paths_[0].state == Path::State::ready ? paths_.data() : nullptr;
  std::size_t best = paths_.size();
  for (std::size_t index = 0; index < paths_.size(); ++index) {
    if (paths_[index].state != Path::State::ready) continue;
    if (best == paths_.size() || compare_places(paths_[index], paths_[best]) < 0) best = index;
  }
  if (best == paths_.size()) return nullptr;
  if (best != 0) std::swap(paths_[0], paths_[best]);
  for (std::size_t index = paths_.size(); index-- > 1;) {
    if (compare_places(paths_[0], paths_[index]) != 0) continue;
    paths_[0].lanes |= paths_[index].lanes;
    paths_.erase(paths_.begin() + static_cast<std::ptrdiff_t>(index));
  }
  return paths_.data();
}

void Warp::run() {
  for (Path& path : paths_) {
    if (path.state == Path::State::yielded) path.state = Path::State::ready;
  }
  for (iterations_left_ = iterations_per_turn; iterations_left_ > 0;) {
    if (Path* path = earliest_path()) {
      advance(*path);
    } else if (!complete_collectives(*this)) {
      return;
    }
  }
}

void Warp::run_with_care(const Instruction& instruction) {
  if (instruction.guarded) {
    unset.decide(instruction, instruction.guard);
    active &= true_lanes(read(instruction.guard)) ^ (instruction.guard_negated ? all_lanes : 0);
  }
  if (active != 0) {
    if (unset.any()) unset.follow(instruction);
    instruction.run(*this, instruction);
  }
  active = path_->lanes;
}

inline const Instruction& Warp::run_straight(Path& path, const Instruction* code) {
  const Instruction* const first = code + path.top.pc;
  const Instruction* next = first;
  int counted = 0;
  for (; next->flow == Flow::next; ++next) {
    counted += static_cast<int>(next->counted);
    if (next->guarded || unset.any()) [[unlikely]] {
      run_with_care(*next);
    } else {
      next->run(*this, *next);
    }
  }
  path.top.pc += static_cast<int>(next - first);
  for (Observer* observer : machine.flow_observers) observer->ran(*this, {first, next + 1});
  machine.tick(*this, (counted + static_cast<int>(next->counted)) * count_lanes(active));
  return *next;
}

void Warp::advance(Path& path) {
  path_ = &path;
  banks_[0] = frame_registers_ = registers_.data() + path.top.first_register;
  active = path.lanes;
  const Instruction* const code = machine.code.functions[path.top.function].instructions.data();
  // A warp that has not diverged needs no scheduling.
  do {
    const Instruction& last = run_straight(path, code);
    switch (last.flow) {
      case Flow::next: break;
      case Flow::jump: path.top.pc = last.targets[0]; break;
      case Flow::repeat: repeat(path, last); break;
      case Flow::branch: branch(path, last); break;
      case Flow::call: return call(path, last);
      case Flow::leave: return leave(path);
      case Flow::exit: return retire(path);
      case Flow::collective: return arrive_at_collective(*this, path);
      case Flow::barrier:
        path.state = Path::State::at_barrier;
        if (block.arrive(*this, path)) iterations_left_ = 0;
        return;
    }
  } while (paths_.size() == 1 && path.state == Path::State::ready && iterations_left_ > 0);
}

void Warp::branch(Path& path, const Instruction& instruction) {
  unset.decide(instruction, instruction.operands[0]);
  const Mask taken = path.lanes & true_lanes(read(instruction.operands[0]));
  for (Observer* observer : machine.flow_observers) observer->branched(*this, line(instruction), taken);
  path.top.pc = instruction.targets[taken == 0 ? 1 : 0];
  if (taken == 0 || taken == path.lanes) return;
  Path rest = path;
  rest.lanes &= ~taken;
  rest.top.pc = instruction.targets[1];
  path.lanes = taken;
  paths_.push_back(std::move(rest));
}

void Warp::polled(std::uint64_t signature, bool in_global_memory, bool changed) {
  polling_.signature = (polling_.signature * 31 + signature) | 1;
  polling_.is_global |= in_global_memory;
  if (changed) polling_.identical = polling_.fruitless = 0;
}

void Warp::repeat(Path& path, const Instruction& instruction) {
  path.top.pc = instruction.targets[0];
  machine.looped(line(instruction));
  --iterations_left_;
  if (polling_.signature == 0) return;
  polling_.identical = polling_.signature == polling_.previous ? polling_.identical + 1 : 0;
  polling_.previous = std::exchange(polling_.signature, 0);
  if (polling_.identical < identical_polls && ++polling_.fruitless < fruitless_polls) return;
  path.state = Path::State::yielded;
  if (polling_.is_global) block.futile_waits += polling_.identical < identical_polls ? Block::spin_limit : 1;
  polling_ = {};
}

void Warp::copy_ranges(const std::vector<ByteRange>& from, const Frame& source, const std::vector<ByteRange>& into,
                       const Frame& destination) {
  for (std::size_t index = 0; index < std::min(from.size(), into.size()); ++index) {
    const int rows = (std::min(from[index].bytes, into[index].bytes) + 7) / 8;
    for (int row = 0; row < rows; ++row) {
      const Row& in = locals_[source.first_local + from[index].offset / 8 + row];
      Row& out = locals_[destination.first_local + into[index].offset / 8 + row];
      blend(out, in, active);
    }
    unset.copy_locals(8 * source.first_local + from[index].offset, 8 * destination.first_local + into[index].offset,
                      8 * rows);
  }
}

void Warp::call(Path& path, const Instruction& instruction) {
  const Row& pointers = read(instruction.operands[0]);
  const std::uint64_t pointer = pointers[first_lane(active)];
  for (const int lane : Lanes{active}) {
    if (pointers[lane] != pointer) active &= ~bit(lane);
  }
  const auto& functions = machine.code.functions;
  const std::uint64_t index = address::function(pointer);
  if (index == 0 || index >= functions.size() || pointer != address::of_function(index)) {
    machine.halt(*this, {.kind = FindingKind::out_of_bounds,
                         .line = line(instruction),
                         .message = "call through a pointer that leads to no function",
                         .advice = "an object with virtual functions must be constructed on the device"});
  }

  const Function& caller = functions[path.top.function];
  const Function& callee = functions[index];
  const Frame frame{.function = static_cast<int>(index),
                    .first_register = path.top.first_register + caller.registers,
                    .first_local = path.top.first_local + caller.local_rows,
                    .line = line(instruction)};
  if (std::ssize(path.callers) + 1 >= address::most_depth ||
      frame.first_register + frame.first_local > most_stack_rows) {
    machine.halt(*this, {.kind = FindingKind::out_of_bounds,
                         .line = frame.line,
                         .message = fmt::format("the stack overflowed, {} calls deep", path.callers.size() + 1),
                         .advice = "check that the recursion ends, or write it as a loop"});
  }
  reserve(frame);
  std::for_each_n(written_locals_.begin() + 8 * frame.first_local, 8 * callee.local_rows,
                  [&](Mask& written) { written &= ~active; });
  copy_ranges(caller.calls[instruction.mode].arguments, path.top, callee.signature.arguments, frame);

  Path rest;
  if (active != path.lanes) rest = {path.lanes & ~active, Path::State::ready, path.top, path.callers};
  path.lanes = active;
  path.callers.push_back(std::exchange(path.top, frame));
  if (rest.lanes != 0) paths_.push_back(std::move(rest));
}

void Warp::leave(Path& path) {
  const Frame callee = std::exchange(path.top, path.callers.back());
  path.callers.pop_back();
  const auto& functions = machine.code.functions;
  const Call& call = functions[path.top.function].calls[instruction(path).mode];
  copy_ranges(functions[callee.function].signature.results, callee, call.results, path.top);
  unset.leave(callee, functions[callee.function]);
  ++path.top.pc;
}

void Warp::retire(Path& path) {
  live &= ~path.lanes;
  paths_.erase(paths_.begin() + (&path - paths_.data()));
}

}  // namespace gridstride::sim
