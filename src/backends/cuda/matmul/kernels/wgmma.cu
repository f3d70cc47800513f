// The float32 product on Hopper's tensor cores, from panels of halves (halves.cuh).
//
// A block stays on its multiprocessor and takes one tile after another, each BANDS x 128 rows by COLUMNS. One
// thread keeps a ring of seven panels filled through the copy engine. Two groups of four warps multiply, each 64 rows
// of every band. The blocks of a cluster sit side by side, and each fetches half of the A that they share.
//
// Tensor cores truncate as they accumulate, so they only ever sum one panel, the small terms first. That sum is then
// added to the total in ordinary registers, while the other group has the tensor cores.

#include "backends/cuda/matmul/kernels/epilogue.cuh"
#include "backends/cuda/matmul/kernels/hopper.cuh"

constexpr int group_threads = 128;
constexpr int groups = 2;
constexpr int group_rows = panel_lines / groups;
constexpr int ring_slots = 7;
constexpr int lane_sums = strips_across * strip_sums;

// A position in the ring. The producer and each group keep their own, and go through the panels in the same order.
struct Slot {
  u32 ring;  // the panels, then two barriers for each
  u32 index = 0;
  u32 lap = 0;

  __device__ u32 panel() const { return ring + index * panel_bytes; }
  __device__ Barrier filled() const { return {ring + ring_slots * panel_bytes + index * 16}; }
  __device__ Barrier emptied() const { return {filled().address + 8}; }

  __device__ Slot advance() {
    const Slot current = *this;
    if (++index == ring_slots) index = 0, lap ^= 1;
    return current;
  }
};

__device__ void produce(const TensorJob& job, Slot next) {
  const auto claim = [&](u32 bytes) {
    const Slot slot = next.advance();
    slot.emptied().wait(slot.lap ^ 1);
    slot.filled().arrive_expecting(bytes);
    return slot;
  };
  const auto fill_a = [&](const u8* panel) {
    const Slot slot = claim(panel_bytes);
    if (CLUSTER == 1) return bulk_copy(slot.panel(), panel, panel_bytes, slot.filled());
    const u32 share = panel_bytes / CLUSTER, start = blockIdx.x % CLUSTER * share;
    bulk_copy_to_all(slot.panel() + start, panel + start, share, slot.filled(), (1 << CLUSTER) - 1);
  };
  const auto fill_b = [&](const u8* first_line) {
    constexpr u32 bytes = COLUMNS * panel_line_bytes;
    const Slot slot = claim(2 * bytes);
    bulk_copy(slot.panel(), first_line, bytes, slot.filled());
    bulk_copy(slot.panel() + plane_bytes, first_line + plane_bytes, bytes, slot.filled());
  };
  for (u32 number = blockIdx.x / CLUSTER; number < job.tasks; number += gridDim.x / CLUSTER) {
    const Task task(job, number, blockIdx.x % CLUSTER);
    const u32 column = min(task.tile.column, job.b_halves.bands - 1);
    // As late as can be, so that the setting up overlaps the end of the split.
    wait_for_earlier_kernels();
#pragma unroll 1
    for (u32 step = task.first_step; step < task.end_step; ++step) {
      // This is also the order in which the panels fall free.
      fill_a(job.panel(job.a_halves, task.tile.batch, task.tile.row, step));
      fill_b(job.panel(job.b_halves, task.tile.batch, column, step) + task.first_column * panel_line_bytes);
      if (task.bands > 1) fill_a(job.panel(job.a_halves, task.tile.batch, task.tile.row + 1, step));
    }
  }
}

class Consumer {
 public:
  __device__ Consumer(Slot first, int group) : next_(first), group_(group) {}

  __device__ void run(const TensorJob& job, const Task& task) {
    const u32 bands = task.has_outputs(job) ? task.bands : 0;
    f32 totals[BANDS * lane_sums] = {};
    for (u32 step = task.first_step; step < task.end_step; ++step) {
      const Slot a = next_.advance(), b = next_.advance();
      multiply(a, b, true);
      release(a);
      if (step == task.first_step) {
        wait_for_earlier_kernels();
        if (!task.is_part) prefetch(job, task, bands);
      }
      const bool has_lower = BANDS > 1 && task.bands > 1;
      if (!has_lower) release(b);
      add_to(totals);
      if (!has_lower) continue;

      const Slot lower = next_.advance();
      multiply(lower, b, false);
      release(b);
      release(lower);
      add_to(totals + (BANDS - 1) * lane_sums);
    }

    // One copy of this code serves both bands, since a second would take longer to fetch than to run.
#pragma unroll 1
    for (u32 band = 0; band < bands; ++band) {
      finish_strips<strips_across>(job, task, first_strip(band), totals);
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
      prefetch_facts(job, task.strip(first_strip(i / strips_across) + i % strips_across));
  }

  // Every warp reports, to each block that writes into this one.
  __device__ static void release(const Slot& slot) {
    const u32 lane = threadIdx.x % warp_size;
    if (lane < CLUSTER) CLUSTER > 1 ? slot.emptied().arrive_in(lane) : slot.emptied().arrive();
  }

  __device__ void multiply(const Slot& a, const Slot& b, bool is_b_new) {
    const u32 a_hi = warp_uniform((a.panel() + group_ * group_rows * panel_line_bytes) % 0x40000 / 16);
    const u32 b_hi = warp_uniform(b.panel() % 0x40000 / 16);
    constexpr u32 lo = plane_bytes / 16, sixteen_steps = 32 / 16;

    a.filled().wait(a.lap);
    if (is_b_new) b.filled().wait(b.lap);
    wgmma_begin();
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

  Slot next_;
  const int group_;
  f32 sums_[lane_sums];
};

extern "C" __global__ void __launch_bounds__((groups + 1) * group_threads, 1)
    matmul_tensor(const __grid_constant__ TensorJob job) {
  extern __shared__ u8 memory[];
  const Slot first{warp_uniform((shared_address(memory) + 1023) / 1024 * 1024)};
  if (threadIdx.x < ring_slots) {
    const Slot slot{first.ring, threadIdx.x};
    slot.filled().init(1);
    slot.emptied().init(CLUSTER * groups * group_threads / warp_size);
    publish_barriers();
  }
  CLUSTER > 1 ? cluster_sync() : __syncthreads();
  release_next_kernel();

  const int group = warp_uniform(threadIdx.x / group_threads);
  if (group == groups) {
    give_up_registers<24>();
    if (threadIdx.x % group_threads == 0) produce(job, first);
  } else {
    take_registers<240>();
    Consumer consumer(first, group);
    for (u32 number = blockIdx.x / CLUSTER; number < job.tasks; number += gridDim.x / CLUSTER)
      consumer.run(job, Task(job, number, blockIdx.x % CLUSTER));
  }
  // No block may leave while another can still signal it.
  if (CLUSTER > 1) cluster_sync();
}
