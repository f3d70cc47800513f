#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "io/named_file.hpp"

namespace gridstride::io {

using Color = std::array<std::uint8_t, 3>;

/// Whether a palette is a colour map, such as a microscope's green: one whose neighbouring entries are alike.
inline bool is_ramp(std::span<const Color> palette) {
  const auto is_jump = [](const Color& a, const Color& b) {
    return std::max({std::abs(a[0] - b[0]), std::abs(a[1] - b[1]), std::abs(a[2] - b[2])}) > 24;
  };
  // The ends may mark saturated pixels in another colour.
  return palette.size() >= 16 &&
         std::adjacent_find(palette.begin() + 1, palette.end() - 1, is_jump) == palette.end() - 1 &&
         palette[1] != palette[palette.size() * 3 / 4];
}

inline void warn_of_display_palette(const NamedFile& file) {
  file.warn("it holds one value a pixel and a palette for display, and was read as red, green and blue; " +
            Advice{Option::palette, "indices"} + " reads the values, and " + Advice{Option::palette, "colors"} +
            " confirms the colours");
}

}  // namespace gridstride::io
