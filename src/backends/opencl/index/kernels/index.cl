// Each work-item writes down who it is. OpenCL 1.2 has no warps, so they are runs of WARP_SIZE work-items, and only
// on an NVIDIA device is the lane read from the hardware.

#include "backends/opencl/runtime/kernels/prelude.cl"

typedef struct {
  uint global_number;
  uint block[3], thread[3], position[3];
  uint warp, lane;
} ThreadIndex;

kernel void record_indices(ARRAY(records)) {
  ThreadIndex seen;
  uint block_number = 0;
  uint thread_number = 0;
  uint block_size = 1;
  for (int axis = 2; axis >= 0; --axis) {
    seen.block[axis] = get_group_id(axis);
    seen.thread[axis] = get_local_id(axis);
    seen.position[axis] = get_global_id(axis);
    block_number = block_number * get_num_groups(axis) + get_group_id(axis);
    thread_number = thread_number * get_local_size(axis) + get_local_id(axis);
    block_size *= get_local_size(axis);
  }
  seen.global_number = block_number * block_size + thread_number;
  seen.warp = thread_number / WARP_SIZE;
#if NVIDIA_ARCH > 0
  asm("mov.u32 %0, %%laneid;" : "=r"(seen.lane));
#else
  seen.lane = thread_number % WARP_SIZE;
#endif
  ELEMENTS(ThreadIndex, records)[seen.global_number] = seen;
}
