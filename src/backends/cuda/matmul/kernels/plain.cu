// Products too small or too thin for tiles, and the split-K reduction.

#include "backends/cuda/matmul/kernels/geometry.cuh"

using Real = REAL;

// Where the output with this row-major number, and the lines that make it, begin.
struct Element {
  __device__ Element(const Geometry& g, i64 number)
      : batch(number / g.n / g.m),
        row(number / g.n % g.m),
        column(number % g.n),
        a(batch * g.a.batch + row * g.a.line),
        b(batch * g.b.batch + column * g.b.line) {}

  i64 batch, row, column, a, b;
};

// One thread for each output. blockIdx.y is the split-K index.
extern "C" __global__ void matmul_direct(const Real* a, const Real* b, Real* c, const __grid_constant__ Geometry g,
                                         i64 k_per_split, Real alpha, Real beta, const Real* addend,
                                         OutputStrides addend_strides) {
  const Output<Real> out{c, g.c, alpha, beta, addend, addend_strides};
  launch_dependents();
  const i64 number = i64{blockIdx.x} * blockDim.x + threadIdx.x;
  if (number >= g.batches * g.m * g.n) return;
  const Element at(g, number);
  const i64 k_begin = blockIdx.y * k_per_split;
  const Real sum = partial_dot(a + at.a, b + at.b, g, k_begin, min(g.k, k_begin + k_per_split), 1);
  out.from(blockIdx.y * g.batches + at.batch, at.row, at.column).store(sum);
}

// One block for each output. blockIdx.y is the split-K index.
extern "C" __global__ void matmul_dot(const Real* a, const Real* b, Real* c, const __grid_constant__ Geometry g,
                                      i64 k_per_split, Real alpha, Real beta, const Real* addend,
                                      OutputStrides addend_strides) {
  const Output<Real> out{c, g.c, alpha, beta, addend, addend_strides};
  const Element at(g, blockIdx.x);
  const i64 k_begin = blockIdx.y * k_per_split;
  const Real sum =
      block_sum(partial_dot(a + at.a, b + at.b, g, k_begin + threadIdx.x, min(g.k, k_begin + k_per_split), blockDim.x));
  if (threadIdx.x == 0) out.from(blockIdx.y * g.batches + at.batch, at.row, at.column).store(sum);
}

// Adds the partial sums in a fixed order, so that the same call always gives the same bits.
extern "C" __global__ void matmul_reduce(const Real* partials, Real* c, const __grid_constant__ Geometry g,
                                         i64 k_splits, Real alpha, Real beta, const Real* addend,
                                         OutputStrides addend_strides) {
  const Output<Real> out{c, g.c, alpha, beta, addend, addend_strides};
  const i64 outputs = g.batches * g.m * g.n;
  const i64 first = i64{blockIdx.x} * blockDim.x * SUMS_PER_THREAD + threadIdx.x;
  // Finding an element's place takes three divisions, which would be most of this kernel's work.
  const bool is_dense = g.batches == 1 && g.c.column == 1 && g.c.row == g.n && beta == 0;
  grid_dependency_wait();
  Real sums[SUMS_PER_THREAD] = {};
#pragma unroll 8
  for (i64 split = 0; split < k_splits; ++split) {
#pragma unroll
    for (int i = 0; i < SUMS_PER_THREAD; ++i)
      sums[i] += partials[split * outputs + min(first + i * blockDim.x, outputs - 1)];
  }
#pragma unroll
  for (int i = 0; i < SUMS_PER_THREAD; ++i) {
    const i64 number = first + i * blockDim.x;
    if (number >= outputs) return;
    if (is_dense) {
      c[number] = alpha * sums[i];
    } else {
      const Element at(g, number);
      out.from(at.batch, at.row, at.column).store(sums[i]);
    }
  }
}
