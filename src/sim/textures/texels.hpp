#pragma once

#include "sim/textures/taps.hpp"

// The texture unit's arithmetic: from a texel's bits to a register's, and back.
namespace gridstride::sim {

/// The bits of each channel, as they lie in memory.
using Texel = std::array<std::uint32_t, 4>;
using TapTexels = std::array<Texel, Taps::most>;

/// What the taps outside the image read.
Texel border_of(const Texture& texture);

/// One channel of a single texel, as a fetch or a gather gives it.
std::uint32_t fetched(const Texture& texture, int channel, std::uint32_t bits);
std::uint32_t gathered(const Texture& texture, int channel, std::uint32_t bits);

/// One channel of the taps' weighted sum.
std::uint32_t filtered(const Texture& texture, int channel, const Taps& taps, const TapTexels& texels);

/// What a formatted store leaves in memory, given red, green, blue and alpha.
Texel stored(const TexelFormat& format, const Texel& values);

}  // namespace gridstride::sim
