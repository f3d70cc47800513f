// Work-group and sub-group functions. They pass values through the simulator's workspace, and order no other memory.
#if __OPENCL_C_VERSION__ >= 200

static local ulong* gridstride_scratch(void) {
  ulong address;
  __asm__("mov.u64 %0, %%group_scratch;" : "=l"(address));
  return (local ulong*)address;
}

#define GRIDSTRIDE_SLOT(T, thread) (*(local T*)(gridstride_scratch() + (thread)))
#define gridstride_meet_work_group() barrier(0)
#define gridstride_meet_sub_group() ({ __asm__ volatile("vote.sync.all.pred _, 1, -1;" ::: "memory"); })
#define gridstride_first_of_work_group() 0
#define gridstride_first_of_sub_group() (32 * get_sub_group_id())
#define gridstride_size_of_work_group() gridstride_group_size()
#define gridstride_size_of_sub_group() get_sub_group_size()
#define gridstride_add(a, b) ((a) + (b))
#define gridstride_min(a, b) min(a, b)
#define gridstride_max(a, b) max(a, b)

// The first thread scans all the values, and each thread then takes the one of the thread `wanted`.
#define GRIDSTRIDE_SCAN(T, group, name, operation, wanted, identity)             \
  GRIDSTRIDE_FUNCTION T group##_##name##_##operation(T x) {                      \
    const int self = gridstride_thread(), first = gridstride_first_of_##group(); \
    const int last = first + gridstride_size_of_##group() - 1;                   \
    GRIDSTRIDE_SLOT(T, self) = x;                                                \
    gridstride_meet_##group();                                                   \
    for (int next = first + 1; self == first && next <= last; ++next) {          \
      const T value = GRIDSTRIDE_SLOT(T, next);                                  \
      GRIDSTRIDE_SLOT(T, next) = x = gridstride_##operation(x, value);           \
    }                                                                            \
    gridstride_meet_##group();                                                   \
    x = (wanted) < first ? identity : GRIDSTRIDE_SLOT(T, wanted);                \
    gridstride_meet_##group();                                                   \
    return x;                                                                    \
  }

#define GRIDSTRIDE_SCANS(T, group, operation, identity)                \
  GRIDSTRIDE_SCAN(T, group, reduce, operation, last, identity)         \
  GRIDSTRIDE_SCAN(T, group, scan_inclusive, operation, self, identity) \
  GRIDSTRIDE_SCAN(T, group, scan_exclusive, operation, self - 1, identity)

#define GRIDSTRIDE_COLLECTIVES(T, group, Index, least, most)      \
  GRIDSTRIDE_SCANS(T, group, add, 0)                              \
  GRIDSTRIDE_SCANS(T, group, min, most)                           \
  GRIDSTRIDE_SCANS(T, group, max, least)                          \
  GRIDSTRIDE_FUNCTION T group##_broadcast(T x, Index from) {      \
    GRIDSTRIDE_SLOT(T, gridstride_thread()) = x;                  \
    gridstride_meet_##group();                                    \
    x = GRIDSTRIDE_SLOT(T, gridstride_first_of_##group() + from); \
    gridstride_meet_##group();                                    \
    return x;                                                     \
  }

#define GRIDSTRIDE_GROUP_FUNCTIONS(T, least, most)                                           \
  GRIDSTRIDE_COLLECTIVES(T, work_group, size_t, least, most)                                 \
  GRIDSTRIDE_COLLECTIVES(T, sub_group, uint, least, most)                                    \
  GRIDSTRIDE_FUNCTION T work_group_broadcast(T value, size_t x, size_t y, size_t z) {        \
    return work_group_broadcast(value, (z * get_local_size(1) + y) * get_local_size(0) + x); \
  }                                                                                          \
  GRIDSTRIDE_FUNCTION T work_group_broadcast(T value, size_t x, size_t y) {                  \
    return work_group_broadcast(value, x, y, 0);                                             \
  }

GRIDSTRIDE_GROUP_FUNCTIONS(int, INT_MIN, INT_MAX)
GRIDSTRIDE_GROUP_FUNCTIONS(uint, 0, UINT_MAX)
GRIDSTRIDE_GROUP_FUNCTIONS(long, LONG_MIN, LONG_MAX)
GRIDSTRIDE_GROUP_FUNCTIONS(ulong, 0, ULONG_MAX)
GRIDSTRIDE_GROUP_FUNCTIONS(float, -INFINITY, INFINITY)
GRIDSTRIDE_GROUP_FUNCTIONS(double, -INFINITY, INFINITY)

#define work_group_all(condition) work_group_reduce_min((int)((condition) != 0))
#define work_group_any(condition) work_group_reduce_max((int)((condition) != 0))
#define sub_group_all(condition) sub_group_reduce_min((int)((condition) != 0))
#define sub_group_any(condition) sub_group_reduce_max((int)((condition) != 0))

#endif
