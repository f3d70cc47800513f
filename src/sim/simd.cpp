#include "sim/simd.hpp"

namespace gridstride::sim {
namespace {

void blend_quads(Row& into, const Row& from, Mask mask) {
#pragma GCC unroll 8
  for (int quad = 0; quad < quads; ++quad) {
    Quad& kept = as_quads(&into)[quad];
    kept = (as_quads(&lane_bits)[quad] & std::uint64_t{mask}) == 0 ? kept : as_quads(&from)[quad];
  }
}

Mask gather_low_bits(const Row& predicate) {
  Quad bits{};
#pragma GCC unroll 8
  for (int quad = 0; quad < quads; ++quad) bits |= -(as_quads(&predicate)[quad] & 1) & as_quads(&lane_bits)[quad];
  return static_cast<Mask>(any_bits(bits));
}

}  // namespace

#if defined(__x86_64__)
const bool host_has_avx2 = []() noexcept {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}();
#endif

void blend(Row& into, const Row& from, Mask mask) { vectorised<blend_quads>(into, from, mask); }

Mask true_lanes(const Row& predicate) { return vectorised<gather_low_bits>(predicate); }

}  // namespace gridstride::sim
