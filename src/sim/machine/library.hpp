#pragma once

#include <string_view>

#include "sim/code.hpp"

// What the driver and the hardware supply to a kernel.
namespace gridstride::sim {

inline constexpr std::int64_t most_printed = 16 << 20;  ///< bytes, by one launch

/// The handler for a function that has no body in the PTX, such as vprintf; null if there is none.
/// It finds its arguments through the call whose index is `mode`.
Handler library_function(std::string_view name);

/// Makes `instruction` read a special register such as %tid.x. False if there is none of that name.
bool read_special_register(std::string_view name, Instruction& instruction);

void trap(Warp& warp, const Instruction& instruction);

/// Throws, naming `Code::refusals[mode]` and the line.
void refuse(Warp& warp, const Instruction& instruction);

}  // namespace gridstride::sim
