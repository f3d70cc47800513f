// Products too small or too thin for tiles, and the sum over a split K.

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

// A work-item an output. The second dimension picks a part of K.
kernel void matmul_direct(ARRAY(a), ARRAY(b), ARRAY(c), Geometry g, long k_per_split, Real alpha, Real beta) {
  if (get_global_id(0) >= g.batches * g.m * g.n) return;
  const Element at = element_at(&g, get_global_id(0));
  const long split = get_group_id(1), k_begin = split * k_per_split;
  const Real sum =
      partial_dot(ELEMENTS(Real, a) + at.a, ELEMENTS(Real, b) + at.b, &g, k_begin, min(g.k, k_begin + k_per_split), 1);
  store_output(ELEMENTS(Real, c) + split * g.batches * g.c.batch + at.c, sum, alpha, beta);
}

// A work-group an output. The second dimension picks a part of K.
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

// Adds the parts in a fixed order, so that the same call always gives the same bits.
kernel void matmul_add_parts(ARRAY(parts), ARRAY(c), Geometry g, long splits, Real alpha, Real beta) {
  const long outputs = g.batches * g.m * g.n;
  for (long number = get_global_id(0); number < outputs; number += get_global_size(0)) {
    Real sum = 0;
    for (long part = 0; part < splits; ++part) sum += ELEMENTS(Real, parts)[part * outputs + number];
    store_output(ELEMENTS(Real, c) + element_at(&g, number).c, sum, alpha, beta);
  }
}
