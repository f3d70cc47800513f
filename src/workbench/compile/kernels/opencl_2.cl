// The functions that OpenCL C 2.0 and 3.0 added, which libclc lacks. A sub-group is a warp.
#if __OPENCL_C_VERSION__ >= 200

// libclc has no overloads for generic pointers, so those for each address space must stay visible.
#define __opencl_c_named_address_space_builtins 1

#define GRIDSTRIDE_FUNCTION __attribute__((overloadable)) static

GRIDSTRIDE_FUNCTION size_t get_local_linear_id(void) { return gridstride_thread(); }
GRIDSTRIDE_FUNCTION size_t get_enqueued_local_size(uint axis) { return get_local_size(axis); }
GRIDSTRIDE_FUNCTION size_t get_global_linear_id(void) {
  size_t index = 0;
  for (int axis = 2; axis >= 0; --axis)
    index = index * get_global_size(axis) + get_global_id(axis) - get_global_offset(axis);
  return index;
}

GRIDSTRIDE_FUNCTION uint get_max_sub_group_size(void) { return 32; }
GRIDSTRIDE_FUNCTION uint get_num_sub_groups(void) { return (gridstride_group_size() + 31) / 32; }
GRIDSTRIDE_FUNCTION uint get_enqueued_num_sub_groups(void) { return get_num_sub_groups(); }
GRIDSTRIDE_FUNCTION uint get_sub_group_id(void) { return gridstride_thread() / 32; }
GRIDSTRIDE_FUNCTION uint get_sub_group_local_id(void) { return gridstride_thread() % 32; }
GRIDSTRIDE_FUNCTION uint get_sub_group_size(void) {
  return min(32u, (uint)gridstride_group_size() - 32 * get_sub_group_id());
}

#define ctz(x) popcount((__typeof__(x))(~(x) & ((x) - (__typeof__(x))1)))

// Fences and barriers.

static bool gridstride_leaves_group(memory_scope scope) {
  return scope == memory_scope_device || scope == memory_scope_all_svm_devices;
}

#define GRIDSTRIDE_FENCE(name, other)                                           \
  static void gridstride_##name(memory_order order, memory_scope scope) {       \
    if (order == memory_order_relaxed || order == memory_order_##other) return; \
    if (gridstride_leaves_group(scope)) {                                       \
      __asm__ volatile("fence." #name ".gpu;" ::: "memory");                    \
    } else {                                                                    \
      __asm__ volatile("fence." #name ".cta;" ::: "memory");                    \
    }                                                                           \
  }
GRIDSTRIDE_FENCE(acquire, release)
GRIDSTRIDE_FENCE(release, acquire)

GRIDSTRIDE_FUNCTION void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
  if ((flags & CLK_GLOBAL_MEM_FENCE) == 0) scope = memory_scope_work_group;
  gridstride_acquire(order, scope);
  gridstride_release(order, scope);
}

GRIDSTRIDE_FUNCTION void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }
GRIDSTRIDE_FUNCTION void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
  atomic_work_item_fence(flags, memory_order_acq_rel, scope);
  barrier(flags);
  atomic_work_item_fence(flags, memory_order_acq_rel, scope);
}

#define sub_group_barrier(...) ({ __asm__ volatile("bar.warp.sync -1;" ::: "memory"); })

#endif
