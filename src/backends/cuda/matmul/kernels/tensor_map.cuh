// TMA copies of boxes that a tensor map describes. The map knows the matrix's edges: what lies outside is read as zero,
// and is not written.

#include "backends/cuda/matmul/kernels/hopper.cuh"

struct alignas(64) TensorMap {
  u64 opaque[16];
};

// A box's corner, from the fastest axis to the slowest.
struct Corner {
  u32 x, y, z;
};

__device__ inline void prefetch_map(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

__device__ inline void load_box(u32 into, const TensorMap& map, Corner at, Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];" ::
          "r"(into),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(done.address)
      : "memory");
}

// The same, to the same address in each block of the cluster whose bit is set.
__device__ inline void load_box_multicast(u32 into, const TensorMap& map, Corner at, Barrier done, u16 blocks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], "
      "[%1, {%2, %3, %4}], [%5], %6;" ::"r"(into),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(done.address), "h"(blocks)
      : "memory");
}

// Each store is a group of its own.
__device__ inline void store_box(const TensorMap& map, Corner at, u32 from) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(at.x), "r"(at.y), "r"(at.z), "r"(from)
      : "memory");
}

// Waits until all of this thread's stores but the latest `pending` have read their shared memory.
template <int pending>
__device__ void store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory");
}
