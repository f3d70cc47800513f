#pragma once

#include <cstdint>
#include <optional>

#include "sim/code.hpp"

// The handlers that touch memory. Every byte that a kernel reaches is checked against a region's bounds here.
namespace gridstride::sim {

/// Where an access keeps its operands. A load or store has up to four values, and an atomic has a result, b and c.
inline constexpr int address_operand = 4;

/// A load, store or atomic at `operands[address_operand] + offset`.
void access_memory(Warp& warp, const Instruction& instruction);

// One value at a fixed `offset` in the running function's local memory, which the decoder has checked.
// `mode` is the variable's region if it starts unset, and otherwise 0.
Handler frame_loader(const MemoryForm& form);
Handler frame_storer(const MemoryForm& form);

/// One value at a fixed `offset` in the kernel's parameters.
Handler parameter_loader(const MemoryForm& form);

/// Gives the active lanes one value.
void broadcast(Warp& warp, Operand target, std::uint64_t value);

/// The address of the local variable whose region is `mode`.
void local_address(Warp& warp, const Instruction& instruction);

/// Whether an address lies in the Space that is `mode`.
void test_space(Warp& warp, const Instruction& instruction);

/// `mode` is made of FenceMode's bits.
void fence(Warp& warp, const Instruction& instruction);

/// One byte at a generic address, as `lane` sees it when it prints on `line`; nothing if it is out of bounds.
std::optional<std::uint8_t> peek(Warp& warp, int lane, std::uint64_t address, int line);

}  // namespace gridstride::sim
