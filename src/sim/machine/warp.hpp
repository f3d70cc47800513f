#pragma once

#include <cstddef>
#include <vector>

#include "sim/code.hpp"
#include "sim/machine/unset_values.hpp"

namespace gridstride::sim {

class Block;
class Machine;

/// One call in progress.
struct Frame {
  int function = 0;
  int pc = 0;
  int first_register = 0;
  int first_local = 0;  ///< a row
  int line = 0;         ///< of the call, for a function that has no lines of its own
};

/// Lanes that are at the same place, and so run together.
struct Path {
  enum class State : std::uint8_t { ready, yielded, at_barrier, at_collective };

  Mask lanes = 0;
  State state = State::ready;
  Frame top;
  std::vector<Frame> callers;
};

/// Negative if `a` is earlier in the program than `b`, and 0 if they are at the same place.
int compare_places(const Path& a, const Path& b);

/// Thirty-two threads. A branch may split them into paths. The path with the lowest program counter runs first
/// (min-PC scheduling). The decoder orders the code so that the paths then reconverge as early as they can.
class Warp {
 public:
  Warp(Block& owner, int index);

  void start();
  bool can_run() const;
  /// Runs until every lane waits or has exited, or until other warps deserve a turn.
  void run();

  // For handlers, which act on the `active` lanes of the current path.

  const Row& read(Operand operand) const { return banks_[operand.is_constant][operand.row]; }
  Row& target(Operand operand) { return frame_registers_[operand.row]; }
  void write(Operand operand, const Row& values);
  int line(const Instruction& instruction) const { return instruction.line != 0 ? instruction.line : path_->top.line; }
  const Path& path() const { return *path_; }
  /// Records what a volatile or atomic read saw, by which a loop that only waits is recognised.
  void polled(std::uint64_t signature, bool in_global_memory, bool changed);

  /// A lane's local memory is spread over rows, so that one variable of all lanes lies together.
  std::byte* local(std::int64_t byte, int lane) {
    return reinterpret_cast<std::byte*>(&locals_[byte >> 3][lane]) + (byte & 7);
  }
  Mask* written_locals(std::int64_t byte) { return &written_locals_[byte]; }
  std::int64_t local_base() const { return std::int64_t{8} * path_->top.first_local; }

  // For barriers and collectives, which act on paths that wait.

  std::vector<Path>& paths() { return paths_; }
  const Instruction& instruction(const Path& path) const;
  int line(const Path& path) const;
  const Row& read(const Path& path, Operand operand) const;
  Row& target(const Path& path, Operand operand) { return registers_[path.top.first_register + operand.row]; }
  /// Moves `lanes` past the instruction at which they wait.
  void release(Mask lanes);

  ThreadId thread_id(int lane) const;
  int thread(int lane) const { return number * warp_size + lane; }

  Block& block;
  Machine& machine;
  const int number;
  const Mask present;  ///< short in the last warp of a block that is no multiple of 32
  Mask live = 0;
  Mask active = 0;
  std::array<Row, 3> thread_index{};
  UnsetValues unset{*this};

 private:
  Path* earliest_path();
  /// For an instruction with a guard, or while a register is unset.
  void run_with_care(const Instruction& instruction);
  const Instruction& run_straight(Path& path, const Instruction* code);
  void advance(Path& path);
  void branch(Path& path, const Instruction& instruction);
  void repeat(Path& path, const Instruction& instruction);
  void call(Path& path, const Instruction& instruction);
  void leave(Path& path);
  void retire(Path& path);
  void reserve(const Frame& frame);
  void copy_ranges(const std::vector<ByteRange>& from, const Frame& source, const std::vector<ByteRange>& into,
                   const Frame& destination);

  std::vector<Path> paths_;
  Path* path_ = nullptr;
  std::array<const Row*, 2> banks_{};
  Row* frame_registers_ = nullptr;
  Rows registers_;
  Rows locals_;
  std::vector<Mask> written_locals_;  ///< for each byte of local memory, the lanes that have written it

  struct Polling {
    std::uint64_t signature = 0;  ///< of this iteration; 0 if it has not polled
    std::uint64_t previous = 0;
    int identical = 0;  ///< iterations in a row
    int fruitless = 0;
    bool is_global = false;
  } polling_;
  int iterations_left_ = 0;
};

}  // namespace gridstride::sim
