#pragma once

#include <string_view>

#include "sim/decode/linker.hpp"

// Makes decoded code quicker to run. Unlike a compiler, it keeps every access to memory that could be at fault, every
// check, and every path by which an unset value can reach a use.
namespace gridstride::sim {

/// Packs each function's registers, and finds the atomics whose results are unused. `rewrites` also inlines small
/// functions, promotes local variables to registers and simplifies the rest, which changes the counts.
void optimise(Linker& linker, bool rewrites);

/// Sets the purity and the results of a step of the statement `name`. Whatever it does not know stays opaque.
void classify(Instruction& step, std::string_view name, bool only_computes);

}  // namespace gridstride::sim
