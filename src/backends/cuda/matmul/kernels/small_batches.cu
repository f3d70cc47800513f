// Many products of small matrices, whose cost is reading and writing them.
//
// A block copies several pairs of matrices into shared memory, in the order in which they lie in global memory. Each
// thread computes 4 x 4 outputs of one product, and the outputs go back through shared memory in their own order.
// The sizes and strides are arguments, so one compiled kernel serves them all.

#include "backends/cuda/matmul/kernels/async_copy.cuh"
#include "backends/cuda/matmul/kernels/geometry.cuh"

using Real = REAL;

constexpr int vector_width = 16 / sizeof(Real);

// ../small_batches.cpp declares the same structures.

// An offset is linear in the number of a piece, of its line and of its matrix, each counted from the block's first.
struct Steps {
  int piece, line, matrix;
};

// How a block goes through a stack of matrices, in pieces of one value or of one vector.
struct Walk {
  u32 pieces;                       // in a matrix
  u32 by_pieces_in_line, by_lines;  // reciprocals, times 2^18
  u32 has_vectors;
  Steps global, shared;
};

struct Rows {
  int start, matrix, pitch;  // in shared memory
};

struct SmallBatches {
  Walk a, b, c;
  Rows a_rows, b_rows, c_rows;
  u32 matrices;      // for each block
  u32 across, down;  // a product's threads
};

template <bool is_dense, class Visit>
__device__ void walk_pieces(const Walk& walk, u32 matrices, Visit visit) {
#pragma unroll 4
  for (u32 piece = threadIdx.x; piece < matrices * walk.pieces; piece += THREADS) {
    const u32 line = piece * walk.by_pieces_in_line >> 18, matrix = line * walk.by_lines >> 18;
    const auto offset = [&](Steps steps) {
      return int(piece * steps.piece + line * steps.line + matrix * steps.matrix);
    };
    is_dense ? visit(i64{piece}, offset(walk.shared)) : visit(i64{offset(walk.global)}, offset(walk.shared));
  }
}

// Single values are the costly ones to address, and usually lie one after another.
template <class VisitVector, class VisitValue>
__device__ void for_each_piece(const Walk& walk, u32 matrices, VisitVector visit_vector, VisitValue visit_value) {
  if (walk.has_vectors) return walk_pieces<false>(walk, matrices, visit_vector);
  const bool is_dense = walk.global.piece == 1 && walk.global.line == 0 && walk.global.matrix == 0;
  is_dense ? walk_pieces<true>(walk, matrices, visit_value) : walk_pieces<false>(walk, matrices, visit_value);
}

__device__ inline void fetch(Real* into, const Real* from, const Walk& walk, u32 matrices) {
  for_each_piece(
      walk, matrices, [&](i64 global, int shared) { cp_async<16>(into + shared, from + global); },
      [&](i64 global, int shared) { cp_async<sizeof(Real)>(into + shared, from + global); });
}

// A thread's rows are `a_step` apart, so that neighbouring threads read neighbouring rows, in different banks.
__device__ inline void multiply(Quad<Real> (&sums)[4], const Real* a, int a_step, const Real* b, int b_pitch,
                                int steps) {
  const auto accumulate = [&](auto of_row) {
    const Quad<Real> of_b = *reinterpret_cast<const Quad<Real>*>(b);
    b += b_pitch;
#pragma unroll
    for (int i = 0; i < 16; ++i) sums[i / 4].at[i % 4] = fma(of_row(i / 4), of_b.at[i % 4], sums[i / 4].at[i % 4]);
  };
  int k = 0;
#pragma unroll 2
  for (; k + 4 <= steps; k += 4) {
    Quad<Real> of_a[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) of_a[i] = *reinterpret_cast<const Quad<Real>*>(a + i * a_step + k);
#pragma unroll
    for (int j = 0; j < 4; ++j) accumulate([&](int i) { return of_a[i].at[j]; });
  }
#pragma unroll 1
  for (; k < steps; ++k) accumulate([&](int i) { return a[i * a_step + k]; });
}

extern "C" __global__ void __launch_bounds__(THREADS)
    matmul_small_batches(const Real* __restrict__ a, const Real* __restrict__ b, const __grid_constant__ Output<Real> c,
                         const __grid_constant__ Geometry g, const __grid_constant__ SmallBatches job) {
  extern __shared__ __align__(16) Real memory[];
  const i64 first = i64{blockIdx.x} * job.matrices;
  const u32 matrices = min(g.batches - first, i64{job.matrices});
  fetch(memory + job.a_rows.start, a + first * g.a.batch, job.a, matrices);
  fetch(memory + job.b_rows.start, b + first * g.b.batch, job.b, matrices);
  cp_async_commit();

  const u32 line = threadIdx.x / job.across, matrix = line / job.down;
  const int row = line % job.down, column = threadIdx.x % job.across * 4;
  const auto place = [&](Rows rows, int r, int offset) {
    return memory + rows.start + matrix * rows.matrix + r * rows.pitch + offset;
  };
  Quad<Real> sums[4] = {};
  cp_async_wait<0>();
  __syncthreads();
  if (matrix < matrices) {
    multiply(sums, place(job.a_rows, row, 0), job.down * job.a_rows.pitch, place(job.b_rows, 0, column),
             job.b_rows.pitch, g.k);
  }
  __syncthreads();

  if (matrix < matrices) {
    if (c.beta != 0) {
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const Output<Real> own =
            c.from(first + matrix, min(i64(row + i / 4 * job.down), g.m - 1), min(i64{column + i % 4}, g.n - 1));
        sums[i / 4].at[i % 4] = c.scaled(sums[i / 4].at[i % 4], *own.addend);
      }
    } else if (c.alpha != 1) {
#pragma unroll
      for (int i = 0; i < 16; ++i) sums[i / 4].at[i % 4] *= c.alpha;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) *reinterpret_cast<Quad<Real>*>(place(job.c_rows, row + i * job.down, column)) = sums[i];
  }
  __syncthreads();

  Real* const out = c.data + first * g.c.batch;
  using Piece = Vector<Real, vector_width>;
  for_each_piece(
      job.c, matrices,
      [&](i64 global, int shared) {
        *reinterpret_cast<Piece*>(out + global) = *reinterpret_cast<const Piece*>(memory + shared);
      },
      [&](i64 global, int shared) { out[global] = memory[shared]; });
}
