#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <span>

#include "sim/async/decode.hpp"
#include "sim/decode/linker.hpp"
#include "sim/decode/opcode.hpp"

namespace gridstride::sim {

/// Where a variable that is not a register lies, if the decoder can tell without running anything.
struct Place {
  enum class Kind : std::uint8_t { frame, parameters };

  Kind kind = Kind::frame;
  ByteRange range;
  int region = 0;
};

/// Turns one function's statements into instructions. A statement becomes a short chain of simple steps, so that
/// a modifier such as .ftz or .sat is a step of its own rather than a variant of every handler.
class Decoder {
 public:
  Decoder(Linker& owner, const ptx::Function& function, int index);
  Function decode();

  // The rest is for the families of opcodes, and concerns the current statement. Any of it may throw Unsupported.

  const ptx::Statement& statement() const { return *statement_; }
  int target_capability() const { return function_.target; }
  bool is_predicate(const ptx::Operand& operand) const;
  std::size_t operand_count() const { return statement_->operands.size(); }
  const ptx::Operand& operand(std::size_t index) const;

  /// `type` says how to read a literal.
  Operand source(const ptx::Operand& operand, Type type = b64);
  Operand source(std::size_t index, Type type = b64) { return source(operand(index), type); }
  Operand target(const ptx::Operand& operand);
  Operand constant(std::uint64_t value) { return linker.constant(value); }
  Operand temporary();
  Operand carry();

  Instruction& emit(Handler handler, std::initializer_list<Operand> operands = {});
  Instruction& emit(Flow flow, std::initializer_list<Operand> operands = {});
  /// Adds a step, and returns the temporary that holds its result.
  Operand compute(Handler handler, std::initializer_list<Operand> inputs, int mode = 0);
  Instruction& last() { return out_.instructions.back(); }
  void assign(const ptx::Operand& destination, Operand value);
  /// Assigns to the first operand.
  void finish(Operand value) { assign(operand(0), value); }

  /// The index of the statement that follows a label. Branch targets are such indices until the end.
  int label(const ptx::Operand& operand);
  int next_statement();
  const ptx::Statement& statement_at(const ptx::Operand& label);
  /// Takes over the statement's guard, as a predicate that is true where the statement applies.
  std::optional<Operand> take_guard();

  std::optional<Place> place_of(std::string_view name);
  /// The region of the source variable that starts at, or else holds, a byte of the function's local memory; or 0.
  int local_variable(std::int64_t offset, bool must_start_there) const;
  int add_call(Call call);
  bool is_kernel() const { return function_.is_kernel; }
  bool in_library() const { return linker.is_library(function_, *statement_); }

  Linker& linker;
  Opcode opcode;

 private:
  const ptx::Variable* find_variable(std::string_view name) const;
  std::optional<Operand> find_register(std::string_view name);
  Operand new_register(std::int64_t bytes = 8);
  Operand named(const ptx::Operand& operand);
  Place allocate(const ptx::Variable& variable);
  void declare_signature();
  void decode_statement();
  void apply_guard(std::size_t first);

  const ptx::Function& function_;
  int index_;
  Function out_;
  const ptx::Statement* statement_ = nullptr;
  bool guard_taken_ = false;
  std::map<std::pair<int, std::string_view>, Operand> registers_;  ///< by scope and name
  std::map<const ptx::Variable*, Place> places_;
  std::vector<int> local_variables_;
  std::vector<Operand> named_registers_;  ///< by the current statement
  std::vector<Operand> temporaries_;
  std::size_t temporaries_used_ = 0;
  std::optional<Operand> carry_;
  std::int64_t local_bytes_ = 0;
  ProductRegisters products_{function_};
};

/// The bits of a number in the PTX, as a value of `type`.
std::uint64_t literal_bits(const ptx::Operand& number, Type type);

using DecodeRule = std::pair<std::string_view, void (*)(Decoder&)>;

/// Applies the rule that has the current opcode's name. False if there is none.
bool decode_by_name(Decoder& decoder, std::span<const DecodeRule> rules);

// Each decodes the current statement if its opcode is in the family, and otherwise returns false.
bool decode_integer(Decoder& decoder);
bool decode_bits(Decoder& decoder);
bool decode_real(Decoder& decoder);
bool decode_comparison(Decoder& decoder);
bool decode_conversion(Decoder& decoder);
bool decode_memory(Decoder& decoder);
bool decode_control(Decoder& decoder);
bool decode_texture(Decoder& decoder);
bool decode_video(Decoder& decoder);

/// Orders the basic blocks so that the earliest is the right one to run first, and drops those never reached.
/// `drops_jumps` also joins a block to the one before it if nothing else leads there, which changes the counts.
std::vector<Instruction> arrange(const std::vector<Instruction>& instructions, bool drops_jumps);

/// Finds the registers that may be used before they are assigned. Only unoptimised code has no right to do so.
void find_unset_registers(Function& function);

/// How one step of `statement` passes on an unset value.
Carry carry_of(const Instruction& step, const ptx::Statement& statement);

}  // namespace gridstride::sim
