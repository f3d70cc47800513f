#pragma once

#include "sim/machine/observer.hpp"

// Puts one lane's bad access into words.
namespace gridstride::sim {

void report_out_of_bounds(const Access& access, int lane, std::uint64_t address);
void report_misaligned(const Access& access, int lane);
void report_unset(Warp& warp, int line, int region, const MemoryForm& form, int lane, std::int64_t offset);

/// Reports the active lanes in which one of the instruction's `maybe_unset` operands was never assigned.
void check_registers(Warp& warp, const Instruction& instruction);

/// A handler. Reports the active lanes in which the second operand, of `mode` bits, is zero.
void check_divisor(Warp& warp, const Instruction& instruction);

}  // namespace gridstride::sim
