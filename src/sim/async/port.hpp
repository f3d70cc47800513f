#pragma once

#include "sim/decode/steps.hpp"

// An instruction has six operands and makes one access. These two let the tensor-core and copy instructions have more.
namespace gridstride::sim {

/// A register's value, on its way into or out of such an instruction.
struct Staged {
  Row values;
  Mask unset = 0;
  Origin origin;  ///< of one of the unset lanes

  void mark(int lane, Origin from) {
    if (!from) return;
    unset |= bit(lane);
    origin = from;
  }
  Origin origin_at(int lane) const { return has(unset, lane) ? origin : Origin{}; }
};

/// Ordinary steps copy the inputs to numbered slots, and the results from there, so every register that the instruction
/// uses is an operand of some step.
class Staging {
 public:
  explicit Staging(Decoder& decoder);

  void add(Operand value) { inputs_.push_back(value); }
  /// Each item of `{a, b}`, of which there must be `count`.
  void add_all(const ptx::Operand& list, int count, Type type = b64);
  /// The generic address that `[a+4]` stands for.
  void add_address(const ptx::Operand& address, bool is_shared);

  /// The handler finds `form` with `form_of`, and may open a Port.
  template <class Form>
  Instruction& run(Handler handler, const Form& form) {
    static_assert(sizeof form <= sizeof(Instruction::offset) && std::is_trivially_copyable_v<Form>);
    Instruction& instruction = run(handler);
    __builtin_memcpy(&instruction.offset, &form, sizeof form);
    return instruction;
  }
  Instruction& run(Handler handler);

  /// From the first slots.
  void assign_all(const ptx::Operand& list, int count);
  Operand result();

 private:
  Decoder& decoder_;
  std::vector<Operand> inputs_;
};

template <class Form>
Form form_of(const Instruction& instruction) {
  Form form;
  __builtin_memcpy(static_cast<void*>(&form), &instruction.offset, sizeof form);
  return form;
}

/// Holds back the lanes that reach a `.sync.aligned` instruction until the rest of the warp has.
void converge(Decoder& decoder);
/// False, after a report, if some lanes are missing all the same.
bool is_whole_warp(Warp& warp, const Instruction& instruction, const char* name);

/// Makes ordinary loads and stores through spare registers, so that they get every check that those do.
class Port {
 public:
  Port(Warp& warp, const Instruction& carrier);
  ~Port() { clear(all_lanes); }
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  /// Generic ones.
  Row& addresses() { return warp_.target(access_.operands[4]); }
  /// The low 32 bits of each hold up to 16 bytes a lane.
  Row& word(int index) { return warp_.target(access_.operands[index]); }
  Origin origin(int index, int lane) const;
  void set(int index, int lane, std::uint64_t value, Origin from = {});
  /// Makes the lanes' words zero, and set.
  void clear(Mask lanes);

  void load(Mask lanes, int bytes) { access(lanes, form(AccessKind::read, bytes)); }
  void store(Mask lanes, int bytes) { access(lanes, form(AccessKind::write, bytes)); }
  /// With all 64 bits of the second word.
  void reduce(Mask lanes, int bytes, Combine combine);
  void access(Mask lanes, const MemoryForm& how);

  bool is_bulk = false;

 private:
  MemoryForm form(AccessKind kind, int bytes) const;

  Warp& warp_;
  Instruction access_;
};

}  // namespace gridstride::sim
