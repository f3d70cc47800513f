#pragma once

#include <cstring>
#include <utility>

#include "sim/lanes.hpp"

// Work on all 32 lanes at once, with the host's vector instructions.
namespace gridstride::sim {

// Comes before a loop over the lanes, in which a result may take the place of its own lane's input.
#if defined(__clang__)
#define GRIDSTRIDE_EACH_LANE
#else
#define GRIDSTRIDE_EACH_LANE _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

#if defined(__x86_64__)
extern const bool host_has_avx2;

template <auto function, class... Arguments>
[[gnu::target("avx2,fma,bmi,bmi2,popcnt"), gnu::flatten]] auto with_avx2(Arguments&&... arguments) {
  return function(std::forward<Arguments>(arguments)...);
}

template <auto function, class... Arguments>
[[gnu::noinline]] auto without_avx2(Arguments&&... arguments) {
  return function(std::forward<Arguments>(arguments)...);
}
#endif

/// Calls a copy of `function`, and of all that it calls in the same file, that is compiled for the host's vectors.
template <auto function, class... Arguments>
auto vectorised(Arguments&&... arguments) {
#if defined(__x86_64__)
  return host_has_avx2 ? with_avx2<function>(std::forward<Arguments>(arguments)...)
                       : without_avx2<function>(std::forward<Arguments>(arguments)...);
#else
  return function(std::forward<Arguments>(arguments)...);
#endif
}

/// Four lanes of a row, wherever it lies. These are never passed by value, since that depends on the instruction set.
using Quad [[gnu::vector_size(32), gnu::aligned(8), gnu::may_alias]] = std::uint64_t;
inline constexpr int quads = warp_size / 4;

inline const Quad* as_quads(const void* row) { return static_cast<const Quad*>(row); }
inline Quad* as_quads(void* row) { return static_cast<Quad*>(row); }
inline std::uint64_t any_bits(const Quad& quad) { return quad[0] | quad[1] | quad[2] | quad[3]; }

/// Each lane's own bit.
inline constexpr Row lane_bits = [] {
  Row bits{};
  for (int lane = 0; lane < warp_size; ++lane) bits[lane] = bit(lane);
  return bits;
}();

/// Copies the lanes of `mask`.
void blend(Row& into, const Row& from, Mask mask);

}  // namespace gridstride::sim
