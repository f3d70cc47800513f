// Tells the simulator the extent of the array that an index goes into. A pointer or a class has none.
namespace gridstride_checks {

template <class T>
struct Extent {
  enum : long long { value = 0 };
};

template <class T, decltype(sizeof 0) count>
struct Extent<T (&)[count]> {
  enum : long long { value = count };
};

template <long long extent, int number>
__device__ __forceinline__ void check(long long index) {
  asm volatile("subscript %0, %1, %2;" ::"l"(index), "n"(extent), "n"(number));
}

template <long long extent, int number, class Index>
__device__ __forceinline__ constexpr Index subscript(Index index) {
  if constexpr (extent > 1) {
    if (!__builtin_is_constant_evaluated()) check<extent, number>(index);
  }
  return index;
}

}  // namespace gridstride_checks

#define GRIDSTRIDE_SUBSCRIPT(array, number, index) \
  (::gridstride_checks::subscript<::gridstride_checks::Extent<decltype(array)>::value, number> index)
