// Barriers, fences and group copies, in the simulator's own `workgroup` instructions: PTX would lose a barrier's flags,
// and a copy's event. They are macros, so that their lines are the user's.

#define barrier(flags) ({ __asm__ volatile("workgroup.barrier %0;" ::"r"((uint)(flags)) : "memory"); })

// libclc's fences reach only the work-group, but kernels use them to pass results between groups.
#define mem_fence(flags) ((flags) & CLK_GLOBAL_MEM_FENCE ? __nvvm_membar_gl() : __nvvm_membar_cta())
#define read_mem_fence(flags) mem_fence(flags)
#define write_mem_fence(flags) mem_fence(flags)

#define event_t ulong

static size_t gridstride_group_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

static size_t gridstride_thread(void) {
  return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

// Any thread may copy any element. The checked build picks an unexpected one, so that no kernel can rely on the choice.
static size_t gridstride_first_to_copy(void) {
#ifdef __OPTIMIZE__
  return gridstride_thread();
#else
  return (gridstride_thread() + 1) % gridstride_group_size();
#endif
}

// The stride is that of the side in global memory.
__attribute__((overloadable)) static size_t gridstride_stride(const volatile global void* p, size_t n) { return n; }
__attribute__((overloadable)) static size_t gridstride_stride(const volatile local void* p, size_t n) { return 1; }

#define async_work_group_strided_copy(into, from, count, stride, event)                                              \
  ({                                                                                                                 \
    __typeof__(&(into)[0]) gridstride_into = (into);                                                                 \
    __typeof__(&(from)[0]) gridstride_from = (from);                                                                 \
    const size_t gridstride_count = (count), gridstride_step = (stride);                                             \
    const size_t gridstride_into_step = gridstride_stride(gridstride_into, gridstride_step);                         \
    const size_t gridstride_from_step = gridstride_stride(gridstride_from, gridstride_step);                         \
    const size_t gridstride_threads = gridstride_group_size();                                                       \
    const ulong gridstride_digest =                                                                                  \
        (((ulong)gridstride_into * 1000003 + (ulong)gridstride_from) * 1000003 + gridstride_count) * 1000003 +       \
        gridstride_step;                                                                                             \
    event_t gridstride_event = (event);                                                                              \
    __asm__ volatile("workgroup.copy %0, %0, %1;" : "+l"(gridstride_event) : "l"(gridstride_digest) : "memory");     \
    for (size_t gridstride_at = gridstride_first_to_copy(); gridstride_at < gridstride_count;                        \
         gridstride_at += gridstride_threads)                                                                        \
      gridstride_into[gridstride_at * gridstride_into_step] = gridstride_from[gridstride_at * gridstride_from_step]; \
    barrier(0);                                                                                                      \
    gridstride_event;                                                                                                \
  })

#define async_work_group_copy(into, from, count, event) async_work_group_strided_copy(into, from, count, 1, event)

#define wait_group_events(count, events)                                                                       \
  ({                                                                                                           \
    for (int gridstride_at = 0, gridstride_count = (count); gridstride_at < gridstride_count; ++gridstride_at) \
      __asm__ volatile("workgroup.wait %0;" ::"l"((events)[gridstride_at]) : "memory");                        \
  })
