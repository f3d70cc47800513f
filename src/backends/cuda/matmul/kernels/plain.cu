// Products too small or too thin for tiles, the split-K reduction, and the mirroring of a symmetric product.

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

// Adds the partial sums in a fixed order, so that the same call always gives the same bits. A thread has many loads in
// flight.
template <int per_thread, int splits_at_once>
__device__ void reduce(const Real* partials, const Output<Real>& out, const Geometry& g, int k_splits) {
  const i64 outputs = g.batches * g.m * g.n;
  const i64 first = i64{blockIdx.x} * blockDim.x * per_thread + threadIdx.x;
  // Finding an element's place takes three divisions. They overlap the kernel before, or a dense output avoids them.
  const bool is_dense = g.batches == 1 && g.c.column == 1 && g.c.row == g.n && out.beta == 0;
  const auto place_of = [&](i64 number) {
    if (is_dense) return out.from(0, 0, number);
    const Element at(g, number);
    return out.from(at.batch, at.row, at.column);
  };
  const Output<Real> first_place = place_of(first);
  const Real* from = partials + first;
  grid_dependency_wait();
  Real sums[per_thread] = {};
#pragma unroll 1
  for (int left = k_splits; left > 0; left -= splits_at_once) {
    Real loaded[splits_at_once][per_thread];
#pragma unroll
    for (int split = 0; split < splits_at_once; ++split, from += outputs) {
      asm volatile("" : "+l"(from));
#pragma unroll
      for (int i = 0; i < per_thread; ++i)
        loaded[split][i] = split < left && first + i * THREADS < outputs ? __ldcg(from + i * THREADS) : 0;
    }
#pragma unroll
    for (int n = 0; n < splits_at_once * per_thread; ++n)
      sums[n % per_thread] += loaded[n / per_thread][n % per_thread];
  }
#pragma unroll
  for (int i = 0; i < per_thread; ++i) {
    if (first + i * blockDim.x < outputs) (i == 0 ? first_place : place_of(first + i * blockDim.x)).store(sums[i]);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, sizeof(Real) == 4 ? 8 : 4)
    matmul_reduce(const Real* partials, Real* c, const __grid_constant__ Geometry g, i64 k_splits, Real alpha,
                  Real beta, const Real* addend, OutputStrides addend_strides) {
  const Output<Real> out{c, g.c, alpha, beta, addend, addend_strides};
  launch_dependents();
  const bool has_thread_each = i64{gridDim.x} * blockDim.x >= g.batches * g.m * g.n;
  if (!has_thread_each) return reduce<4, 6>(partials, out, g, k_splits);
  k_splits <= 12 ? reduce<1, 12>(partials, out, g, k_splits) : reduce<1, 32>(partials, out, g, k_splits);
}

// Copies the lower triangle over the upper. A block takes one square, through shared memory so that it both reads and
// writes along rows.
extern "C" __global__ void __launch_bounds__(THREADS) matmul_mirror(Real* c, const __grid_constant__ Geometry g) {
  constexpr int side = 64, rows_at_once = THREADS / side;
  __shared__ Real square[side][side + 1];
  const TilePosition at = triangle_position(blockIdx.x, ceil_div(g.m, side), 1);
  const i64 top = i64{at.row} * side, left = i64{at.column} * side;
  const int across = threadIdx.x % side, first = threadIdx.x / side;
  grid_dependency_wait();
#pragma unroll 16
  for (int down = first; down < side + first; down += rows_at_once) {
    if (top + down < g.m && left + across < top + down)
      square[down][across] = c[g.c.offset(at.batch, top + down, left + across)];
  }
  __syncthreads();
#pragma unroll 16
  for (int down = first; down < side + first; down += rows_at_once) {
    if (top + across < g.m && left + down < top + across)
      c[g.c.offset(at.batch, left + down, top + across)] = square[across][down];
  }
}
