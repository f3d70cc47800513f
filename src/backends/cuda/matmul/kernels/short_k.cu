// A float32 product with a short K, whose cost is writing its output.
//
// All of K fits in shared memory, so there is no pipeline to set up. A block has 128 columns, and each of its warps
// takes eight rows at a time. A lane's columns are 32 apart, so it stores straight from its registers, at any
// alignment.

#include "backends/cuda/matmul/kernels/async_copy.cuh"
#include "backends/cuda/matmul/kernels/geometry.cuh"

constexpr int tile_columns = 128;
constexpr int warp_rows = 8;

// The grid is columns by rows by batches. Shared memory holds B's steps, and then A's.
extern "C" __global__ void __launch_bounds__(256, 4)
    matmul_short_k(const f32* __restrict__ a, const f32* __restrict__ b, const __grid_constant__ Output<f32> c,
                   const __grid_constant__ Geometry g, int tile_rows) {
  extern __shared__ __align__(16) f32 memory[];
  const i64 top = i64{blockIdx.y} * tile_rows, left = i64{blockIdx.x} * tile_columns;
  const int steps = g.k, rows = min(g.m - top, i64{tile_rows}), columns = min(g.n - left, i64{tile_columns});
  const int lane = threadIdx.x % warp_size, warp = threadIdx.x / warp_size, warps = blockDim.x / warp_size;
  const int pitch = tile_rows + 4;  // spreads eight steps of four rows over all the banks
  f32* const a_steps = memory + steps * tile_columns;

  // A lane's four columns of B lie together, for one load.
  if (const int place = threadIdx.x % tile_columns, column = place / 4 + place % 4 * warp_size; column < columns) {
    const int first = threadIdx.x / tile_columns, stride = blockDim.x / tile_columns;
    const f32* from = b + blockIdx.z * g.b.batch + (left + column) * g.b.line + first * g.b.k;
#pragma unroll 4
    for (int k = first; k < steps; k += stride, from += stride * g.b.k)
      cp_async<4>(memory + k * tile_columns + place, from);
  }
  const f32* own_a = a + blockIdx.z * g.a.batch + top * g.a.line + lane % 8 * g.a.k;
#pragma unroll 1
  for (int row = threadIdx.x / 8; row < rows; row += blockDim.x / 8) {
    const f32* from = own_a + row * g.a.line;
#pragma unroll 2
    for (int k = lane % 8; k < steps; k += 8, from += 8 * g.a.k) cp_async<4>(a_steps + k * pitch + row, from);
  }
  cp_async_commit();
  const Output<f32> corner = c.from(blockIdx.z, top, left + lane);
  cp_async_wait<0>();
  __syncthreads();

#pragma unroll 1
  for (int first = warp * warp_rows; first < rows; first += warps * warp_rows) {
    f32 sums[warp_rows][4] = {};
    const Quad<f32>* of_b = reinterpret_cast<const Quad<f32>*>(memory) + lane;
    const f32* of_a = a_steps + first;
#pragma unroll 4
    for (int k = 0; k < steps; ++k, of_a += pitch, of_b += warp_size) {
      const auto x = *reinterpret_cast<const Vector<f32, warp_rows>*>(of_a);
      const Quad<f32> y = *of_b;
#pragma unroll
      for (int i = 0; i < 4 * warp_rows; ++i) {
        // Serpentine order keeps one operand in the register reuse cache at each turn.
        const int row = i / 4, j = row % 2 == 0 ? i % 4 : 3 - i % 4;
        sums[row][j] = fmaf(x.at[row], y.at[j], sums[row][j]);
      }
    }

    const Output<f32> own = corner.from(0, first, 0);
    const auto is_inside = [&](int i) { return first + i / 4 < rows && lane + i % 4 * warp_size < columns; };
    if (__builtin_expect(c.beta != 0, false)) {
      // The last row and column stand in for those past them, so that the loads need no branches.
      const Output<f32> start = c.from(blockIdx.z, top, left);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const f32* column = start.from(0, 0, min(lane + j * warp_size, columns - 1)).addend;
#pragma unroll
        for (int row = 0; row < warp_rows; ++row)
          sums[row][j] = c.scaled(sums[row][j], column[min(first + row, rows - 1) * c.addend_strides.row]);
      }
    } else if (__builtin_expect(c.alpha != 1, false)) {
#pragma unroll
      for (int i = 0; i < 4 * warp_rows; ++i) sums[i / 4][i % 4] *= c.alpha;
    }
    f32* into = own.data;
#pragma unroll
    for (int row = 0; row < warp_rows; ++row, into += c.strides.row) {
      asm volatile("" : "+l"(into));
#pragma unroll
      for (int j = 0; j < 4; ++j) store_if(is_inside(4 * row + j), into + j * warp_size, sums[row][j]);
    }
  }
}
