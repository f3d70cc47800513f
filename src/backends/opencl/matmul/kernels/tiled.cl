// A product in plain fused multiply-adds: one tile for each work-group. The second dimension is the split-K index.
//
// The group walks along K. Each round it multiplies a slice of A and of B that lie in local memory, while the next
// two slices travel from global memory through registers into a second buffer. A work-item keeps
// THREAD_M x THREAD_N sums in registers, so each value read from local memory feeds several of them.

#include "backends/opencl/matmul/kernels/geometry.cl"

#define DOWN (TILE_M / THREAD_M)
#define ACROSS (TILE_N / THREAD_N)
#define THREADS (DOWN * ACROSS)
#define INLINE static inline __attribute__((always_inline))

// A slice holds TILE_K rows of adjacent lines. The padding spreads the transposing stores over the banks.
#define PITCH(lines) ((lines) + 4)
#define QUADS(lines) (((lines) * TILE_K / 4 + THREADS - 1) / THREADS)

// How an operand lies. Every field is a constant, so the functions below fold to one case.
typedef struct {
  int lines;
  bool along_k, aligned;
} Form;

// The line (x) and step (y) at which a work-item's q-th vector of four values begins.
INLINE int2 quad_place(Form form, int q) {
  const uint vectors_along = (form.along_k ? TILE_K : form.lines) / 4, item = get_local_id(0);
  const int across = item / vectors_along + q * (THREADS / vectors_along), along = item % vectors_along * 4;
  return form.along_k ? (int2)(across, along) : (int2)(along, across);
}

INLINE bool has_quad(Form form, int q) {
  return form.lines * TILE_K / 4 % THREADS == 0 || (uint)get_local_id(0) + q * THREADS < form.lines * TILE_K / 4;
}

// Reads a slice, of which `lines` x `steps` lie within the matrix. The rest becomes zero.
INLINE void fetch(Form form, Real4* held, global const Real* own, OperandStrides strides, int lines, int steps) {
  const long unit = form.aligned ? 1 : form.along_k ? strides.k : strides.line;
  const long next_quad = form.along_k ? THREADS * 4 / TILE_K * strides.line : THREADS * 4 / form.lines * strides.k;
  if (lines == form.lines && steps == TILE_K) {
#pragma unroll
    for (int q = 0; q < QUADS(form.lines); ++q) {
      global const Real* from = own + q * next_quad;
      if (!has_quad(form, q)) continue;
      // An aligned vector starts on 16 bytes, which is enough for a float4 but not for a double4.
      held[q] = form.aligned && sizeof(Real) == 4 ? *(global const Real4*)from
                                                  : (Real4)(from[0], from[unit], from[2 * unit], from[3 * unit]);
    }
    return;
  }
#pragma unroll
  for (int q = 0; q < QUADS(form.lines); ++q) {
    global const Real* from = own + q * next_quad;
    const int2 room = (int2)(lines, steps) - quad_place(form, q);
    const int count = room.x <= 0 || room.y <= 0 ? 0 : form.along_k ? room.y : room.x;
    held[q] = (Real4)(count > 0 ? from[0] : 0, count > 1 ? from[unit] : 0, count > 2 ? from[2 * unit] : 0,
                      count > 3 ? from[3 * unit] : 0);
  }
}

INLINE void stash(Form form, const Real4* held, local Real4* slice) {
  const int pitch = PITCH(form.lines);
#pragma unroll
  for (int q = 0; q < QUADS(form.lines); ++q) {
    if (!has_quad(form, q)) continue;
    const int2 at = quad_place(form, q);
    local Real* into = (local Real*)slice + at.y * pitch + at.x;
    if (form.along_k) {
      into[0] = held[q].x, into[pitch] = held[q].y, into[2 * pitch] = held[q].z, into[3 * pitch] = held[q].w;
    } else {
      *(local Real4*)into = held[q];
    }
  }
}

// Both slices begin at this work-item's first values.
INLINE void multiply_slices(Real4 sums[THREAD_M][THREAD_N / 4], local const Real4* a, local const Real4* b) {
#pragma unroll
  for (int k = 0; k < TILE_K; ++k) {
#pragma unroll
    for (int i = 0; i < THREAD_M; i += 4) {
      const Real4 left = a[k * PITCH(TILE_M) / 4 + i / 4 * DOWN];
#pragma unroll
      for (int q = 0; q < THREAD_N / 4; ++q) {
        const Real4 right = b[k * PITCH(TILE_N) / 4 + q * ACROSS];
        sums[i][q] = fma((Real4)left.x, right, sums[i][q]);
        sums[i + 1][q] = fma((Real4)left.y, right, sums[i + 1][q]);
        sums[i + 2][q] = fma((Real4)left.z, right, sums[i + 2][q]);
        sums[i + 3][q] = fma((Real4)left.w, right, sums[i + 3][q]);
      }
    }
  }
}

// Stores the first `count` of four neighbours in a row.
INLINE void store_quad(global Real* first, long stride, Real4 sums, long count, Real alpha, Real beta) {
  if (count >= 4 && stride == 1 && beta == 0 && (size_t)first % sizeof(Real4) == 0) {
    *(global Real4*)first = alpha * sums;
    return;
  }
  if (count > 0) store_output(first, sums.x, alpha, beta);
  if (count > 1) store_output(first + stride, sums.y, alpha, beta);
  if (count > 2) store_output(first + 2 * stride, sums.z, alpha, beta);
  if (count > 3) store_output(first + 3 * stride, sums.w, alpha, beta);
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void matmul_tiled(ARRAY(a), ARRAY(b), ARRAY(c), Geometry g,
                                                                              long k_per_split, Real alpha, Real beta) {
  local Real4 a_slices[2][TILE_K * PITCH(TILE_M) / 4];
  local Real4 b_slices[2][TILE_K * PITCH(TILE_N) / 4];
  const Form a_form = {TILE_M, A_ALONG_K, A_ALIGNED}, b_form = {TILE_N, B_ALONG_K, B_ALIGNED};

  // Tiles go down bands of sixteen rows, so that those in flight share their inputs in the cache.
  const uint rows = (g.m + TILE_M - 1) / TILE_M, columns = (g.n + TILE_N - 1) / TILE_N, group = get_group_id(0);
  const uint tile = group % (rows * columns), band = tile / (16 * columns) * 16, height = min(16u, rows - band);
  const long batch = group / (rows * columns), split = get_group_id(1);
  const long top = (long)(band + (tile - band * columns) % height) * TILE_M;
  const long left = (long)((tile - band * columns) / height) * TILE_N;

  // Thirty-two work-items cover 4 x 8 places, so that their reads of A and of B each take one pass.
  const uint item = get_local_id(0), stack = DOWN < 4 ? DOWN : 4;
  const int down = item / (stack * ACROSS) * stack + item / 2 % stack;
  const int across = item % (stack * ACROSS) / (2 * stack) * 2 + item % 2;

  const long k_begin = split * k_per_split;
  const int2 a_place = quad_place(a_form, 0), b_place = quad_place(b_form, 0);
  global const Real* from_a =
      ELEMENTS(Real, a) + batch * g.a.batch + (top + a_place.x) * g.a.line + (k_begin + a_place.y) * g.a.k;
  global const Real* from_b =
      ELEMENTS(Real, b) + batch * g.b.batch + (left + b_place.x) * g.b.line + (k_begin + b_place.y) * g.b.k;
  const int a_lines = min(g.m - top, (long)TILE_M), b_lines = min(g.n - left, (long)TILE_N);

  Real4 held_a[QUADS(TILE_M)], held_b[QUADS(TILE_N)];
  Real4 sums[THREAD_M][THREAD_N / 4];
#pragma unroll
  for (int i = 0; i < THREAD_M * THREAD_N / 4; ++i) sums[i % THREAD_M][i / THREAD_M] = 0;

  long remaining = min(k_per_split, g.k - k_begin);
  fetch(a_form, held_a, from_a, g.a, a_lines, min(remaining, (long)TILE_K));
  fetch(b_form, held_b, from_b, g.b, b_lines, min(remaining, (long)TILE_K));
  for (int buffer = 0; remaining > 0; buffer ^= 1) {
    stash(a_form, held_a, a_slices[buffer]);
    stash(b_form, held_b, b_slices[buffer]);
    barrier(CLK_LOCAL_MEM_FENCE);
    remaining -= TILE_K;
    from_a += TILE_K * g.a.k;
    from_b += TILE_K * g.b.k;
    fetch(a_form, held_a, from_a, g.a, a_lines, min(remaining, (long)TILE_K));
    fetch(b_form, held_b, from_b, g.b, b_lines, min(remaining, (long)TILE_K));
    multiply_slices(sums, a_slices[buffer] + down, b_slices[buffer] + across);
  }

  global Real* matrix = ELEMENTS(Real, c) + (split * g.batches + batch) * g.c.batch;
#pragma unroll
  for (int i = 0; i < THREAD_M; ++i) {
    const long row = top + (down + i / 4 * DOWN) * 4 + i % 4;
#pragma unroll
    for (int q = 0; q < THREAD_N / 4; ++q) {
      const long column = left + (across + q * ACROSS) * 4;
      if (row < g.m)
        store_quad(matrix + row * g.c.row + column * g.c.column, g.c.column, sums[i][q], g.n - column, alpha, beta);
    }
  }
}
