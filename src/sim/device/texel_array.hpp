#pragma once

#include <vector>

#include "sim/device/work.hpp"

namespace gridstride::sim {

/// A CUDA array, a mipmapped one, or a level of that. It outlives its memory, so that a use after its free is named.
struct TexelArray {
  /// With CUDA's values.
  enum Flags : std::uint8_t { layered = 1, for_surfaces = 2, cubemap = 4, for_gathers = 8 };

  Image image;
  unsigned flags = 0;
  Address address = 0;
  std::vector<TexelArray*> levels;
  bool is_level = false;

  /// As it was asked for, with 0 for an axis that it lacks.
  TexelIndex extent() const;

  /// One side of a copy, whose corner has its x in bytes. Throws CallFailed if the copy leaves the array.
  Pitched rows(const TexelIndex& corner, const Extent& copied) const;
  /// The same, for a copy that runs on from the end of one row to the start of the next.
  Address run(std::int64_t x, std::int64_t y, std::int64_t bytes) const;
};

}  // namespace gridstride::sim
