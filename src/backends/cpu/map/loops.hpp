#pragma once

#include <cstdint>

#include "expr/operation.hpp"
#include "gridstride/dtype.hpp"

namespace gridstride::cpu {

/// Loops work in whole groups of this many elements, so they need no code for a remainder.
inline constexpr std::int64_t loop_group = 64;

/// One step of an expression on `count` elements, rounded up to whole groups. `out` may be the very same memory
/// as an operand of its element size.
using Loop = void (*)(const void* a, const void* b, const void* c, void* out, std::int64_t count);

/// Each gives the loop for this processor's widest vectors, for the steps that expr/lower.hpp leaves.
Loop arithmetic_loop(expr::Op op, DType operands);
Loop function_loop(expr::Op op, DType operands);
Loop cast_loop(DType from, DType to);

}  // namespace gridstride::cpu
