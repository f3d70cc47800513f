#pragma once

#include <cstdint>

// Each array lies in the middle of its own vast window of addresses. A stray index then stays in the window, so
// it hits no other array, and the address alone tells which array was meant.
//
//   global, constant:  region (16 bits) | offset (48)
//   local:             region (16)      | call depth (12) | offset (36)
//   shared:            shared_tag (16)  | 0 (16)          | window (9) | offset (23)
//
// The low half of a shared address is the 32-bit address that ld.shared takes. All other spaces use the
// generic address as it is. A program's allocations have real addresses of the process, which all lie in the null
// region: device/allocator.hpp gives each its window there.
namespace gridstride::sim::address {

inline constexpr int region_shift = 48;
inline constexpr int depth_shift = 36;
inline constexpr int window_shift = 23;

inline constexpr int null_region = 0;
inline constexpr int shared_tag = 1;
inline constexpr int most_regions = 1 << 16;
inline constexpr int most_windows = 1 << 9;
inline constexpr int most_depth = 1 << 10;

constexpr std::uint64_t middle(int offset_bits) { return std::uint64_t{1} << (offset_bits - 1); }
constexpr std::uint64_t tag(std::uint64_t region) { return region << region_shift; }

constexpr std::uint64_t of_global(int region) { return tag(region) + middle(region_shift); }
constexpr std::uint64_t of_shared(std::uint64_t window) { return (window << window_shift) + middle(window_shift); }
constexpr std::uint64_t of_local(int region, std::uint64_t depth) {
  return tag(region) + (depth << depth_shift) + middle(depth_shift);
}
constexpr std::uint64_t shared_to_generic(std::uint64_t shared) {
  return tag(shared_tag) + static_cast<std::uint32_t>(shared);
}
/// `mapa` reaches another block's arrays through a further set of windows for each rank of the cluster.
inline constexpr int most_ranks = 16;
inline constexpr int windows_per_rank = most_windows / (most_ranks + 1);
constexpr std::uint64_t rank_step(std::uint64_t rank) { return (rank + 1) * windows_per_rank << window_shift; }
/// Functions lie in the null region, where no load or store can reach.
constexpr std::uint64_t of_function(std::uint64_t index) { return (index + 1) << 32; }

constexpr int region(std::uint64_t address) { return static_cast<int>(address >> region_shift); }
constexpr std::uint32_t window(std::uint64_t address) { return static_cast<std::uint32_t>(address) >> window_shift; }
constexpr std::uint32_t depth(std::uint64_t address) { return (address >> depth_shift) & 0xfff; }
constexpr std::uint64_t function(std::uint64_t address) { return (address >> 32) - 1; }
/// -1 for an address that `mapa` has not moved.
constexpr int mapped_rank(std::uint64_t address) {
  const int rank = static_cast<int>(window(address)) / windows_per_rank - 1;
  return region(address) == shared_tag && rank < most_ranks ? rank : -1;
}

}  // namespace gridstride::sim::address
