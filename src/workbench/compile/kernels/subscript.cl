// Tells the simulator the extent of the array that an index goes into. A pointer has none, and is known by keeping its
// type after a comma.
#define GRIDSTRIDE_EXTENT(array) \
  (__builtin_types_compatible_p(__typeof__(array), __typeof__(0, array)) ? 0 : sizeof(array) / sizeof(array[0]))

#define GRIDSTRIDE_SUBSCRIPT(array, number, index)                                                             \
  ({                                                                                                           \
    const long gridstride_index = index;                                                                       \
    __asm__ volatile("subscript %0, %1, " #number ";" ::"l"(gridstride_index), "n"(GRIDSTRIDE_EXTENT(array))); \
    gridstride_index;                                                                                          \
  })
