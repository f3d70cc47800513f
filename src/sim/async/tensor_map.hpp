#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace gridstride::sim {

/// What the simulator keeps in the 128 opaque bytes of a CUtensorMap. The fastest axis comes first.
struct TensorMap {
  static constexpr std::uint32_t valid = 0x50414d54;
  static constexpr int most_axes = 5;

  /// In the order of CUtensorMapDataType.
  enum Element : std::uint8_t { u8, u16, u32, s32, u64, s64, f16, f32, f64, bf16, f32_ftz, tf32, tf32_ftz, elements };

  std::uint32_t mark = valid;
  Element element = u8;
  std::uint8_t axes = 0;
  std::uint8_t swizzle = 0;  ///< 1, 2 or 3 for spans of 32, 64 or 128 bytes
  std::uint8_t fills_nan = 0;
  std::uint64_t address = 0;
  std::array<std::uint64_t, most_axes> sizes{};
  std::array<std::uint64_t, most_axes> strides{};  ///< in bytes
  std::array<std::uint32_t, most_axes> box{};
  std::array<std::uint8_t, 12> steps{};  ///< between the elements that a box takes

  int element_bytes() const { return std::array{1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4}[element]; }

  /// Which of the driver's rules it breaks; empty for none.
  std::string fault() const;
};

static_assert(sizeof(TensorMap) == 128);

/// Shared memory's swizzle, which spreads the 16-byte chunks of eight rows over the banks.
constexpr std::uint64_t swizzled(std::uint64_t address, int span_bytes, std::uint64_t first_row = 0) {
  return address ^ (((address >> 7) - first_row) & (span_bytes / 16 - 1)) << 4;
}

}  // namespace gridstride::sim
