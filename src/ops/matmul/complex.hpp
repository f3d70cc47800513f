#pragma once

#include <cstdint>

#include "gridstride/matmul.hpp"

namespace gridstride {

/// The ways to compute a complex product as one real product of the same work.
enum class ComplexForm : std::uint8_t {
  expand_b,  ///< A as real M x 2K, times B expanded to 2K x 2N, is C as real M x 2N
  expand_a,  ///< the same for the transposes
  combine,   ///< A as real 2M x K, times B as real K x 2N, gives four real sums an element, which a pass combines
};

/// The form that moves the fewest bytes around the real product, or the one in the setting "matmul_complex_form".
ComplexForm choose_complex_form(const Array& a, const Array& b, const Array& c);

/// c = alpha * a @ b + beta * addend. All four have two axes or more and one complex type, though the inputs may have
/// any type where alpha is 0. The addend has c's shape, and is c itself or lies apart from it.
void multiply_complex(const Array& a, const Array& b, const Array& c, const Array& addend,
                      const MatmulOptions& options);

}  // namespace gridstride
