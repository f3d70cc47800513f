#include "sim/device/options.hpp"

#include <algorithm>
#include <charconv>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "gridstride/settings.hpp"
#include "sim/lanes.hpp"

namespace gridstride::sim {
namespace {

// From NVIDIA's specifications. The limits of a Hopper multiprocessor were checked on an H200.
constexpr GpuModel models[] = {
    {"h100", "NVIDIA H100 (simulated)", 9, 0, 132, 2048, 32, 228 * kib, kib, 80 * gib, 50 * mib, 1980000, 2619000,
     5120},
    {"t4", "Tesla T4 (simulated)", 7, 5, 40, 1024, 16, 64 * kib, 0, 15 * gib, 4 * mib, 1590000, 5001000, 256},
    {"a100", "NVIDIA A100 (simulated)", 8, 0, 108, 2048, 32, 164 * kib, kib, 40 * gib, 40 * mib, 1410000, 1215000,
     5120},
    {"rtx4090", "NVIDIA GeForce RTX 4090 (simulated)", 8, 9, 128, 1536, 24, 100 * kib, kib, 24 * gib, 72 * mib, 2520000,
     10501000, 384},
};

constexpr int last_attribute = 147;

/// The attributes that all the models share. Any that is not listed is a feature that the simulator lacks, and so 0.
constexpr std::pair<int, int> common_attributes[] = {
    // The limits of a launch.
    {1, 1024},
    {2, 1024},
    {3, 1024},
    {4, 64},
    {5, INT32_MAX},
    {6, 65535},
    {7, 65535},
    {8, 48 * kib},
    {9, 64 * kib},
    {10, 32},
    {11, INT32_MAX},
    {12, 65536},
    {82, 65536},
    // Alignments, and the copy engines.
    {14, 512},
    {30, 512},
    {51, 32},
    {40, 2},
    // Overlap, mapped memory, concurrent kernels, unified addressing, priorities and caches.
    {15, 1},
    {19, 1},
    {31, 1},
    {41, 1},
    {78, 1},
    {79, 1},
    {80, 1},
    // Managed memory and its concurrent use, preemption, registered memory, cooperative launches and pools.
    {83, 1},
    {89, 1},
    {90, 1},
    {91, 1},
    {99, 1},
    {95, 1},
    {115, 1},
    // The sizes of textures.
    {21, 131072},
    {22, 131072},
    {23, 65536},
    {24, 16384},
    {25, 16384},
    {26, 16384},
    {69, 1 << 28},
};

}  // namespace

int GpuModel::blocks_by_threads(std::int64_t threads) const {
  return std::min(blocks_per_multiprocessor,
                  static_cast<int>(threads_per_multiprocessor / round_up(threads, warp_size)));
}

int GpuModel::blocks_by_shared(std::int64_t bytes) const {
  return static_cast<int>(shared_per_multiprocessor /
                          std::max<std::int64_t>(round_up(bytes + reserved_shared, major >= 8 ? 128 : 256), 1));
}

/// Each of a multiprocessor's four quarters hands its 16,384 registers to whole warps, 256 at a time.
int GpuModel::blocks_by_registers(std::int64_t threads, int registers) {
  return static_cast<int>(16384 / round_up(std::max(registers, 1) * warp_size, 256) * 4 / ceil_div(threads, warp_size));
}

std::optional<int> GpuModel::attribute(int number) const {
  switch (number) {
    case 13: return clock_khz;
    case 16: return multiprocessors;
    case 36: return memory_clock_khz;
    case 37: return bus_bits;
    case 38: return l2_bytes;
    case 39: return threads_per_multiprocessor;
    case 75: return major;
    case 76: return minor;
    case 81: return shared_per_multiprocessor;
    case 87: return minor == 0 ? 2 : major == 7 ? 32 : 64;  // single-precision speed over double
    case 97: return most_shared();
    case 106: return blocks_per_multiprocessor;
    case 108: return major >= 8 ? l2_bytes / 8 * 5 : 0;  // that can persist
    case 109: return major >= 8 ? 128 * mib : 0;         // the largest window of an access policy
    case 111: return reserved_shared;
    case 120:                             // clusters
    case 127: return major >= 9 ? 1 : 0;  // tensor maps
    default: break;
  }
  for (const auto& [known, value] : common_attributes) {
    if (known == number) return value;
  }
  return number >= 1 && number <= last_attribute ? std::optional(0) : std::nullopt;
}

const GpuModel& GpuModel::named(std::string_view option) {
  for (const GpuModel& model : models) {
    if (option.empty() || model.option == option) return model;
  }
  fail(ErrorKind::argument, "'{}' is not a simulated GPU; they are t4, a100, rtx4090 and h100", option);
}

Checks parse_checks(std::string_view name) {
  if (name.empty() || name == "all") return Checks::all;
  if (name == "memory") return Checks::memory;
  if (name == "none") return Checks::none;
  fail(ErrorKind::argument, "'{}' is not a choice of checks; they are all, memory and none", name);
}

bool flag_setting(std::string_view name, bool otherwise) {
  return integer_setting(name).value_or(otherwise ? 1 : 0) != 0;
}

DeviceOptions DeviceOptions::from_settings() {
  DeviceOptions options{.gpu = &GpuModel::named(setting("gpu")),
                        .checks = parse_checks(setting("checks")),
                        .replays = flag_setting("replay", true)};
  const std::string ignored = setting("ignore");
  for (std::size_t at = 0; at < ignored.size();) {
    const std::size_t end = std::min(ignored.find(',', at), ignored.size());
    options.ignore.push_back(Ignore::parse(std::string_view(ignored).substr(at, end - at)));
    at = end + 1;
  }
  if (const std::string text = setting("timeout"); !text.empty()) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), options.timeout_seconds);
    if (error != std::errc() || *end != '\0' || !(options.timeout_seconds > 0))
      fail(ErrorKind::argument, "the timeout must be a number of seconds above 0, not '{}'", text);
  }
  return options;
}

}  // namespace gridstride::sim
