#include "core/architectures.hpp"

#include <algorithm>
#include <array>

namespace gridstride {
namespace {

// Before Hopper, tensor cores sum blocks of 8 terms in 24 bits; that bias comes from an emulation. From Hopper they sum
// blocks of 16 in 25 bits; that one was measured on an H100.
constexpr float bias_of_24_bits = 1.68e-7F;
constexpr float bias_of_25_bits = 0.83e-7F;

// From NVIDIA's data sheets. The graphics architectures have GeForce's FP16 rate. Their professional cards have twice
// that, which still leaves too little to gain. Blackwell's rate is for mma.sync, and is taken to be Ampere's.
constexpr std::array<Architecture, 10> nvidia{{
    {50, 128, 4, 0, 0, 0, 64},
    {70, 64, 32, 0, 512, bias_of_24_bits, 96},
    {72, 64, 2, 0, 256, bias_of_24_bits, 64},
    {80, 64, 32, 64, 1024, bias_of_24_bits, 164},
    {86, 128, 2, 2, 256, bias_of_24_bits, 100},
    {90, 128, 64, 128, 2048, bias_of_25_bits, 228},
    {100, 128, 64, 64, 1024, bias_of_25_bits, 228},
    {103, 128, 2, 2, 1024, bias_of_25_bits, 228},
    {110, 128, 2, 2, 256, bias_of_25_bits, 228},
    {120, 128, 2, 2, 256, bias_of_25_bits, 100},
}};

constexpr Architecture amd_instinct{0, 64, 32, 0, 0, 0};
constexpr Architecture amd_radeon{0, 64, 2, 0, 0, 0};
// Intel's driver counts each execution unit, of eight lanes, as a compute unit.
constexpr Architecture unknown{0, 8, 0.25, 0, 0, 0};

}  // namespace

Capabilities Architecture::rated(Capabilities capabilities, int multiprocessors) const {
  constexpr double usual_hertz = 1.5e9;
  const double operations = 2 * usual_hertz * multiprocessors;
  capabilities.peak_f32_operations = operations * f32;
  capabilities.peak_f64_operations = operations * f64;
  if (capabilities.f64 != Capabilities::F64::none)
    capabilities.f64 = has_fast_f64() ? Capabilities::F64::fast : Capabilities::F64::slow;
  return capabilities;
}

const Architecture& nvidia_architecture(int arch) {
  const auto* const later = std::ranges::upper_bound(nvidia, arch, {}, &Architecture::arch);
  return later == nvidia.begin() ? *later : later[-1];
}

const Architecture& other_architecture(std::string_view name) {
  constexpr std::array instincts{"gfx906", "gfx908", "gfx90a", "gfx94", "gfx95"};
  if (std::ranges::any_of(instincts, [&](const char* start) { return name.starts_with(start); })) return amd_instinct;
  return name.find("gfx") != std::string_view::npos || name.find("Radeon") != std::string_view::npos ? amd_radeon
                                                                                                     : unknown;
}

}  // namespace gridstride
