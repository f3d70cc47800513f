// The product of f16 or bf16 matrices on Hopper's tensor cores, summed in f32 and rounded once.
//
// The kernel is persistent and warp-specialised. One producer thread has TMA copy boxes of 64 lines by 64 steps
// straight from the inputs. Two consumer warpgroups each multiply 64 rows by TILE_N columns. The blocks of a cluster
// sit one above the other, and each multicasts half of the B that they share.

#include "backends/cuda/matmul/kernels/geometry.cuh"
#include "backends/cuda/matmul/kernels/sixteen_bit.cuh"
#include "backends/cuda/matmul/kernels/stages.cuh"
#include "backends/cuda/matmul/kernels/tensor_map.cuh"

constexpr int consumers = 2;
constexpr int consumer_warps = consumers * warpgroup_threads / warp_size;
constexpr int box_side = 64;
constexpr int box_bytes = box_side * box_side * 2;
constexpr int b_boxes = TILE_N / box_side;
constexpr int stage_bytes = (consumers + b_boxes) * box_bytes;
constexpr int lane_sums = TILE_N / 2;

// Each warp has two buffers for 16 x 64 outputs on their way out.
constexpr int buffer_bytes = 16 * box_side * 2;
constexpr int staging_bytes = consumer_warps * 2 * buffer_bytes;

using Stage = StageRing<STAGES, stage_bytes>;

// ../sixteen_bit.cpp declares the same fields.
struct Job {
  TensorMap a, b, c;
  Geometry g;
  u16* out;
  f32* partials;  // [split][batch][row][column], for split-K
  const f32* addend;
  OutputStrides addend_strides;
  f32 alpha, beta;
  u32 tasks, k_splits, boxes_per_split;
  u32 has_c_map;

  __device__ void store(i64 batch, i64 row, i64 column, f32 sum) const {
    sum = beta == 0 ? alpha * sum : fmaf(alpha, sum, beta * addend[addend_strides.offset(batch, row, column)]);
    out[g.c.offset(batch, row, column)] = rounded_pair(sum, 0);
  }
};

// One block's tile, over all of K or one split of it.
struct Task {
  __device__ Task(const Job& job, u32 number) : split(number % job.k_splits) {
    const TilePosition at = tile_position(number / job.k_splits, ceil_div(job.g.m, CLUSTER * consumers * box_side),
                                          ceil_div(job.g.n, TILE_N), 8);
    batch = at.batch;
    top = (at.row * CLUSTER + blockIdx.x % CLUSTER) * consumers * box_side;
    left = at.column * TILE_N;
    first_step = split * job.boxes_per_split * box_side;
    end_step = min(u32(job.g.k), first_step + job.boxes_per_split * box_side);
  }

  u32 split, batch, top, left, first_step, end_step;
};

template <bool along_k>
__device__ Corner corner_of(u32 line, u32 step, u32 batch) {
  return along_k ? Corner{step, line, batch} : Corner{line, step, batch};
}

__device__ void produce(const Job& job, Stage next) {
  prefetch_map(job.a), prefetch_map(job.b);
  grid_dependency_wait();
  for (u32 number = blockIdx.x / CLUSTER; number < job.tasks; number += gridDim.x / CLUSTER) {
    const Task task(job, number);
    const u32 a_batch = job.g.a.batch == 0 ? 0 : task.batch, b_batch = job.g.b.batch == 0 ? 0 : task.batch;
#pragma unroll 1
    for (u32 step = task.first_step; step < task.end_step; step += box_side) {
      const Stage stage = next.acquire(stage_bytes);
#pragma unroll
      for (int i = 0; i < consumers; ++i)
        load_box(stage.data() + i * box_bytes, job.a, corner_of<A_ALONG_K>(task.top + i * box_side, step, a_batch),
                 stage.full());
#pragma unroll
      for (int own = 0; own < b_boxes / CLUSTER; ++own) {
        const u32 i = blockIdx.x % CLUSTER * (b_boxes / CLUSTER) + own,
                  into = stage.data() + (consumers + i) * box_bytes;
        const Corner at = corner_of<B_ALONG_K>(task.left + i * box_side, step, b_batch);
        CLUSTER > 1 ? load_box_multicast(into, job.b, at, stage.full(), (1 << CLUSTER) - 1)
                    : load_box(into, job.b, at, stage.full());
      }
    }
  }
}

// The lower word of a descriptor, for 16 steps of the boxes that start at `address`. Where lines are adjacent in
// memory, it also says how far apart the boxes are.
template <bool along_k>
__device__ u32 descriptor_of(u32 address, int sixteen) {
  return address % 0x40000 / 16 + (along_k ? sixteen * 32 / 16 : sixteen * 16 * 128 / 16 + (box_bytes / 16 << 16));
}

// Each stage is released while the next one's products run.
__device__ void multiply(f32 (&sums)[lane_sums], const Task& task, Stage& next, int warpgroup) {
  Stage previous = next;
#pragma unroll 1
  for (u32 step = task.first_step; step < task.end_step; step += box_side) {
    const Stage stage = next.advance();
    stage.full().wait(stage.phase);
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      wgmma(sums, descriptor_of<A_ALONG_K>(stage.data() + warpgroup * box_bytes, k),
            descriptor_of<B_ALONG_K>(stage.data() + consumers * box_bytes, k), k > 0 || step > task.first_step);
    }
    wgmma_commit();
    wgmma_wait<1>();
    if (step > task.first_step) previous.release();
    previous = stage;
  }
  wgmma_wait();
  previous.release();
#pragma unroll
  for (f32& sum : sums) asm volatile("" : "+f"(sum));
}

// The stores finish by themselves, while the warp goes on to its next tile.
__device__ void store_by_tma(const Job& job, const Task& task, const f32 (&sums)[lane_sums], u32 staging) {
  const u32 warp = threadIdx.x / warp_size, lane = threadIdx.x % warp_size;
#pragma unroll
  for (int box = 0; box < b_boxes; ++box) {
    const u32 buffer = staging + (2 * warp + box % 2) * buffer_bytes;
    if (lane == 0) store_wait<(b_boxes > 1)>();
    __syncwarp();
#pragma unroll
    for (int sixteen = 0; sixteen < 4; ++sixteen) {
      const f32* eight = sums + box * 32 + sixteen * 8;
      u32 pairs[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) pairs[i] = rounded_pair(job.alpha * eight[2 * i], job.alpha * eight[2 * i + 1]);
      stmatrix_x4(buffer + lane % 16 * 128 + (2 * sixteen + lane / 16 ^ lane % 8) * 16, pairs);
    }
    fence_proxy_async();
    __syncwarp();
    if (lane == 0) store_box(job.c, {task.left + box * box_side, task.top + warp * 16, task.batch}, buffer);
  }
}

// For partial sums, an addend, or an output that TMA cannot describe. A warp passes 16 x 64 sums at a time through its
// buffers, so that its lanes store neighbours.
__device__ void store_by_lanes(const Job& job, const Task& task, const f32 (&sums)[lane_sums], f32* staging) {
  const int warp = threadIdx.x / warp_size, lane = threadIdx.x % warp_size;
  f32* const buffer = staging + warp * 16 * box_side;
  const i64 top = task.top + warp * 16;
  const int rows = min(job.g.m - top, i64{16});
#pragma unroll
  for (int box = 0; box < b_boxes; ++box) {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 32; i += 2) {
      const int row = lane / 4 + i / 2 % 2 * 8, column = i / 4 * 8 + lane % 4 * 2;
      *reinterpret_cast<Vector<f32, 2>*>(buffer + row * box_side + (column ^ row % 4 * 8)) = {sums[box * 32 + i],
                                                                                              sums[box * 32 + i + 1]};
    }
    __syncwarp();
#pragma unroll 4
    for (int half_row = 0; half_row < 2 * rows; ++half_row) {
      const int row = half_row / 2, within = half_row % 2 * warp_size + lane;
      const i64 column = task.left + box * box_side + within;
      const f32 sum = buffer[row * box_side + (within ^ row % 4 * 8)];
      if (column >= job.g.n) continue;
      if (job.k_splits == 1) {
        job.store(task.batch, top + row, column, sum);
      } else {
        job.partials[((task.split * job.g.batches + task.batch) * job.g.m + top + row) * job.g.n + column] = sum;
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__((consumers + 1) * warpgroup_threads, 1)
    matmul_16_bit(const __grid_constant__ Job job) {
  extern __shared__ __align__(1024) u8 memory[];
  Stage next{warp_uniform(shared_address(memory) + staging_bytes)};
  next.init(1, consumer_warps);
  CLUSTER > 1 ? cluster_sync() : __syncthreads();
  launch_dependents();

  const int warpgroup = warp_uniform(threadIdx.x / warpgroup_threads);
  if (warpgroup == consumers) {
    deallocate_registers<40>();
    if (threadIdx.x % warpgroup_threads == 0) produce(job, next);
  } else {
    allocate_registers<232>();
    f32 sums[lane_sums] = {};
    grid_dependency_wait();
    for (u32 number = blockIdx.x / CLUSTER; number < job.tasks; number += gridDim.x / CLUSTER) {
      const Task task(job, number);
      multiply(sums, task, next, warpgroup);
      job.has_c_map ? store_by_tma(job, task, sums, shared_address(memory))
                    : store_by_lanes(job, task, sums, reinterpret_cast<f32*>(memory));
    }
    store_wait<0>();
  }
  // No block may leave while another can still signal it.
  if (CLUSTER > 1) cluster_sync();
}

// Adds the partial sums in a fixed order, so that the same call always gives the same bits. A block takes part of a
// row.
extern "C" __global__ void matmul_reduce_16_bit(const __grid_constant__ Job job) {
  const Geometry& g = job.g;
  const u32 across = ceil_div(g.n, blockDim.x), line = blockIdx.x / across;
  const i64 column = blockIdx.x % across * blockDim.x + threadIdx.x;
  grid_dependency_wait();
  if (column >= g.n) return;
  f32 sum = 0;
#pragma unroll 8
  for (u32 split = 0; split < job.k_splits; ++split)
    sum += job.partials[(split * g.batches * g.m + line) * g.n + column];
  job.store(line / u32(g.m), line % u32(g.m), column, sum);
}
