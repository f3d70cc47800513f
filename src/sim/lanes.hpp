#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <new>
#include <vector>

namespace gridstride::sim {

inline constexpr int warp_size = 32;

/// One bit a lane.
using Mask = std::uint32_t;
inline constexpr Mask all_lanes = ~Mask{0};

/// One register of a warp. A narrow value lies in the low bits, and its readers ignore the rest.
using Row = std::array<std::uint64_t, warp_size>;

/// Starts rows at a cache line, so that no vector of lanes spans two.
template <class T>
struct LineAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming)
  static constexpr std::align_val_t alignment{64};

  static T* allocate(std::size_t count) { return static_cast<T*>(::operator new(count * sizeof(T), alignment)); }
  static void deallocate(T* items, std::size_t /*count*/) { ::operator delete(items, alignment); }
  bool operator==(const LineAllocator&) const = default;
};

using Rows = std::vector<Row, LineAllocator<Row>>;

constexpr Mask bit(int lane) { return Mask{1} << lane; }
constexpr bool has(Mask mask, int lane) { return ((mask >> lane) & 1) != 0; }
constexpr int first_lane(Mask mask) { return std::countr_zero(mask); }
/// The oldest processors have no instruction for this, so the full warp is worth a test.
constexpr int count_lanes(Mask mask) { return mask == all_lanes ? warp_size : std::popcount(mask); }

/// The lanes of a mask, lowest first: `for (const int lane : Lanes{mask})`.
struct Lanes {
  Mask mask;

  Lanes begin() const { return *this; }
  static Lanes end() { return {0}; }
  int operator*() const { return first_lane(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const Lanes&) const = default;
};

/// Calls `body(lane)` for each lane. A full warp takes a counted loop, which the compiler can vectorise.
template <class Body>
void for_lanes(Mask mask, Body body) {
  if (mask == all_lanes) {
    for (int lane = 0; lane < warp_size; ++lane) body(lane);
  } else {
    for (const int lane : Lanes{mask}) body(lane);
  }
}

/// The lanes in which a predicate holds.
Mask true_lanes(const Row& predicate);

}  // namespace gridstride::sim
