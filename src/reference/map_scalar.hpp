#pragma once

#include <cstdint>

#include "expr/steps.hpp"

namespace gridstride::reference {

/// One value of any type. Integers and bools are exact in `whole`, and floats in `real`.
struct Scalar {
  __int128 whole = 0;
  double real = 0;
  double imag = 0;
};

/// The element of type `type` at `address`.
Scalar read_scalar(const void* address, DType type);

/// One typed step that has operands. `from` is the type of the last of them.
Scalar compute(expr::Op op, DType from, DType to, const Scalar& a, const Scalar& b, const Scalar& c);

}  // namespace gridstride::reference
