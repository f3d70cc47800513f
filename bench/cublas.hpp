#pragma once

#include "matmul.hpp"

namespace gridstride::bench {

/// The product, by cuBLAS, into `c`. 16-bit floats are summed in f32.
void cublas_multiply(const Product& product, const Array& c, bool tf32 = false);

Contender cublas(const Product& product, bool tf32 = false);

}  // namespace gridstride::bench
