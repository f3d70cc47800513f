// The float32 product on Hopper's tensor cores, from panels of halves (halves.cuh).
//
// The kernel is persistent and warp-specialised. A block takes one tile after another, each BANDS x 128 rows by
// COLUMNS. One producer thread fills a pipeline of seven stages by TMA, one panel in each. Two consumer warpgroups
// multiply, each 64 rows of every band. The blocks of a cluster sit side by side, and each multicasts half of the A
// that they share.
//
// Tensor cores truncate as they accumulate, so they only ever sum one panel, the small terms first. That sum is then
// added to the total with ordinary adds, while the other warpgroup has the tensor cores.

#include "backends/cuda/matmul/kernels/epilogue.cuh"
#include "backends/cuda/matmul/kernels/stages.cuh"

constexpr int consumers = 2;
constexpr int warpgroup_rows = panel_lines / consumers;
constexpr int stages = 7;
constexpr int lane_sums = strips_across * strip_sums;

using Stage = StageRing<stages, panel_bytes>;

__device__ void produce(const TensorJob& job, Stage next) {
  const auto load_a = [&](const u8* panel) {
    const Stage stage = next.acquire(panel_bytes);
    if (CLUSTER == 1) return bulk_copy(stage.data(), panel, panel_bytes, stage.full());
    const u32 share = panel_bytes / CLUSTER, start = blockIdx.x % CLUSTER * share;
    bulk_copy_multicast(stage.data() + start, panel + start, share, stage.full(), (1 << CLUSTER) - 1);
  };
  const auto load_b = [&](const u8* first_line) {
    constexpr u32 bytes = COLUMNS * panel_line_bytes;
    const Stage stage = next.acquire(2 * bytes);
    bulk_copy(stage.data(), first_line, bytes, stage.full());
    bulk_copy(stage.data() + plane_bytes, first_line + plane_bytes, bytes, stage.full());
  };
  for (u32 number = blockIdx.x / CLUSTER; number < job.tasks; number += gridDim.x / CLUSTER) {
    const Task task(job, number, blockIdx.x % CLUSTER);
    const u32 column = min(task.tile.column, job.b_halves.bands - 1);
    // As late as possible, so that the prologue overlaps the end of the split kernel.
    grid_dependency_wait();
#pragma unroll 1
    for (u32 k_panel = task.first_panel; k_panel < task.end_panel; ++k_panel) {
      // This is also the order in which the consumers release the stages.
      load_a(job.panel(job.a_halves, task.tile.batch, task.tile.row, k_panel));
      load_b(job.panel(job.b_halves, task.tile.batch, column, k_panel) + task.first_column * panel_line_bytes);
      if (task.bands > 1) load_a(job.panel(job.a_halves, task.tile.batch, task.tile.row + 1, k_panel));
    }
  }
}

class Consumer {
 public:
  __device__ Consumer(Stage first, int warpgroup) : next_(first), warpgroup_(warpgroup) {}

  __device__ void run(const TensorJob& job, const Task& task) {
    const u32 bands = task.has_outputs(job) ? task.bands : 0;
    f32 totals[BANDS * lane_sums] = {};
    for (u32 k_panel = task.first_panel; k_panel < task.end_panel; ++k_panel) {
      const Stage a = next_.advance(), b = next_.advance();
      multiply(a, b, true);
      a.release();
      if (k_panel == task.first_panel) {
        grid_dependency_wait();
        if (!task.is_split_k) prefetch(job, task, bands);
      }
      const bool has_lower = BANDS > 1 && task.bands > 1;
      if (!has_lower) b.release();
      add_to(totals);
      if (!has_lower) continue;

      const Stage lower = next_.advance();
      multiply(lower, b, false);
      b.release();
      lower.release();
      add_to(totals + (BANDS - 1) * lane_sums);
    }

    // One copy of this code serves both bands, since a second would take longer to fetch than to run.
#pragma unroll 1
    for (u32 band = 0; band < bands; ++band) {
      epilogue<strips_across>(job, task, first_strip(band), totals);
#pragma unroll
      for (int j = lane_sums; j < BANDS * lane_sums; ++j) totals[j - lane_sums] = totals[j];
    }
  }

 private:
  // A warp has one or two strips side by side in each band.
  __device__ static u32 first_strip(u32 band) {
    return (band * panel_lines / strip_rows + threadIdx.x / warp_size) * strips_across;
  }

  __device__ static void prefetch(const TensorJob& job, const Task& task, u32 bands) {
#pragma unroll 1
    for (u32 i = 0; i < bands * strips_across; ++i)
      prefetch_stats(job, task.strip(first_strip(i / strips_across) + i % strips_across));
  }

  __device__ void multiply(const Stage& a, const Stage& b, bool is_b_new) {
    const u32 a_hi = warp_uniform((a.data() + warpgroup_ * warpgroup_rows * panel_line_bytes) % 0x40000 / 16);
    const u32 b_hi = warp_uniform(b.data() % 0x40000 / 16);
    constexpr u32 lo = plane_bytes / 16, sixteen_steps = 32 / 16;

    a.full().wait(a.phase);
    if (is_b_new) b.full().wait(b.phase);
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      k == 0 ? wgmma_set(sums_, a_hi + lo, b_hi)
             : wgmma_add(sums_, a_hi + lo + k * sixteen_steps, b_hi + k * sixteen_steps);
      wgmma_add(sums_, a_hi + k * sixteen_steps, b_hi + lo + k * sixteen_steps);
    }
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      wgmma_add(sums_, a_hi + k * sixteen_steps, b_hi + k * sixteen_steps);
    }
    wgmma_commit();
    wgmma_wait();
  }

  __device__ void add_to(f32* totals) {
#pragma unroll
    for (int i = 0; i < lane_sums; ++i) add_in_order(totals[i], sums_[i]);
  }

  Stage next_;
  const int warpgroup_;
  f32 sums_[lane_sums];
};

extern "C" __global__ void __launch_bounds__((consumers + 1) * warpgroup_threads, 1)
    matmul_tensor(const __grid_constant__ TensorJob job) {
  extern __shared__ u8 memory[];
  const Stage first{warp_uniform((shared_address(memory) + 1023) / 1024 * 1024)};
  first.init(1, consumers * warpgroup_threads / warp_size);
  CLUSTER > 1 ? cluster_sync() : __syncthreads();
  launch_dependents();

  const int warpgroup = warp_uniform(threadIdx.x / warpgroup_threads);
  if (job.is_abandoned()) return;
  if (warpgroup == consumers) {
    deallocate_registers<24>();
    if (threadIdx.x % warpgroup_threads == 0) produce(job, first);
  } else {
    allocate_registers<240>();
    Consumer consumer(first, warpgroup);
    for (u32 number = blockIdx.x / CLUSTER; number < job.tasks; number += gridDim.x / CLUSTER)
      consumer.run(job, Task(job, number, blockIdx.x % CLUSTER));
  }
  // No block may leave while another can still signal it.
  if (CLUSTER > 1) cluster_sync();
}
