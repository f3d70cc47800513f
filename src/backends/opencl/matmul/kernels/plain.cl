// Products too small or too thin for tiles, and the split-K reduction.

#include "backends/opencl/matmul/kernels/geometry.cl"

// Where the output with this row-major number, and the lines that make it, begin.
typedef struct {
  long a, b, c;
} Element;

Element element_at(const Geometry* g, long number) {
  const long batch = number / g->n / g->m, row = number / g->n % g->m, column = number % g->n;
  const Element at = {batch * g->a.batch + row * g->a.line, batch * g->b.batch + column * g->b.line,
                      batch * g->c.batch + row * g->c.row + column * g->c.column};
  return at;
}

// Steps first, first + stride ... of a dot product.
Real partial_dot(global const Real* a, global const Real* b, const Geometry* g, long first, long end, int stride) {
  Real sum = 0;
#pragma unroll 8
  for (long k = first; k < end; k += stride) sum = fma(a[k * g->a.k], b[k * g->b.k], sum);
  return sum;
}

// One work-item for each output. The second dimension is the split-K index.
kernel void matmul_direct(ARRAY(a), ARRAY(b), ARRAY(c), Geometry g, long k_per_split, Real alpha, Real beta) {
  if (get_global_id(0) >= g.batches * g.m * g.n) return;
  const Element at = element_at(&g, get_global_id(0));
  const long split = get_group_id(1), k_begin = split * k_per_split;
  const Real sum =
      partial_dot(ELEMENTS(Real, a) + at.a, ELEMENTS(Real, b) + at.b, &g, k_begin, min(g.k, k_begin + k_per_split), 1);
  store_output(ELEMENTS(Real, c) + split * g.batches * g.c.batch + at.c, sum, alpha, beta);
}

// One work-group for each output. The second dimension is the split-K index.
kernel void matmul_dot(ARRAY(a), ARRAY(b), ARRAY(c), Geometry g, long k_per_split, Real alpha, Real beta) {
  local Real sums[THREADS];
  const int item = get_local_id(0);
  const Element at = element_at(&g, get_group_id(0));
  const long split = get_group_id(1), k_begin = split * k_per_split;
  sums[item] = partial_dot(ELEMENTS(Real, a) + at.a, ELEMENTS(Real, b) + at.b, &g, k_begin + item,
                           min(g.k, k_begin + k_per_split), THREADS);
  for (int distance = THREADS / 2; distance > 0; distance /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < distance) sums[item] += sums[item + distance];
  }
  if (item == 0) store_output(ELEMENTS(Real, c) + split * g.batches * g.c.batch + at.c, sums[0], alpha, beta);
}

// Adds the partial sums in a fixed order, so that the same call always gives the same bits.
kernel void matmul_reduce(ARRAY(partials), ARRAY(c), Geometry g, long k_splits, Real alpha, Real beta) {
  const long outputs = g.batches * g.m * g.n;
  for (long number = get_global_id(0); number < outputs; number += get_global_size(0)) {
    Real sum = 0;
    for (long split = 0; split < k_splits; ++split) sum += ELEMENTS(Real, partials)[split * outputs + number];
    store_output(ELEMENTS(Real, c) + element_at(&g, number).c, sum, alpha, beta);
  }
}
