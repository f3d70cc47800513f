// The shape of a product, as backends/plans/matmul.hpp declares it, and the epilogue that all its kernels share.

#include "backends/opencl/runtime/kernels/prelude.cl"

#define JOINED(a, b) a##b
#define FOUR_OF(type) JOINED(type, 4)
typedef REAL Real;
typedef FOUR_OF(REAL) Real4;

typedef struct {
  long batch, line, k;
} OperandStrides;

typedef struct {
  long batch, row, column;
} OutputStrides;

typedef struct {
  long batches, m, n, k;
  OperandStrides a, b;
  OutputStrides c;
} Geometry;

// With beta at zero, the old value is never read.
void store_output(global Real* element, Real sum, Real alpha, Real beta) {
  *element = beta == 0 ? alpha * sum : fma(alpha, sum, beta * *element);
}
