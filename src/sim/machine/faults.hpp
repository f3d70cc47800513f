#pragma once

#include "sim/machine/observer.hpp"

// Puts one lane's bad access into words.
namespace gridstride::sim {

void report_out_of_bounds(const Access& access, int lane, std::uint64_t address);
void report_misaligned(const Access& access, int lane);
void report_unset(Warp& warp, int line, int region, const MemoryForm& form, int lane, std::int64_t offset);
/// Words a finding whose `thread` read `array` where nothing had been written.
void describe_unset(Finding& finding, const Machine& machine, const Region& array, const MemoryForm& form,
                    std::int64_t offset);

/// A handler. Reports the active lanes in which the second operand is no index into as many elements as the third.
/// The fourth is the array's place in Code::subscripted.
void check_subscript(Warp& warp, const Instruction& instruction);

/// A handler. Reports the active lanes in which the second operand, of `mode` bits, is zero.
void check_divisor(Warp& warp, const Instruction& instruction);

}  // namespace gridstride::sim
