#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "gridstride/explain.hpp"

namespace gridstride::sim {

/// What differs between the GPUs that a program can be shown.
struct GpuModel {
  std::string_view option;
  std::string_view name;
  int major;
  int minor;
  int multiprocessors;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int shared_per_multiprocessor;
  int reserved_shared;  ///< bytes that the driver takes for each block
  std::int64_t memory;
  int l2_bytes;
  int clock_khz;
  int memory_clock_khz;
  int bus_bits;

  int most_shared() const { return shared_per_multiprocessor - reserved_shared; }

  /// How many blocks one multiprocessor holds, if only their threads, shared memory or registers counted.
  int blocks_by_threads(std::int64_t threads) const;
  int blocks_by_shared(std::int64_t bytes) const;
  static int blocks_by_registers(std::int64_t threads, int registers);

  /// By its number in CUdevice_attribute, which is also that in cudaDeviceAttr. Nothing for an unknown number.
  std::optional<int> attribute(int number) const;

  /// "t4", "a100", "rtx4090" or "h100", which an empty name also gives. Throws ErrorKind::argument for any other.
  static const GpuModel& named(std::string_view option);
};

enum class Checks : std::uint8_t {
  none,    ///< only the faults that leave an access with no memory to go to
  memory,  ///< and memory that is read unwritten, or leaked
  all,     ///< and races and slow spots
};

/// Throws ErrorKind::argument. An empty name gives all.
Checks parse_checks(std::string_view name);

struct DeviceOptions {
  const GpuModel* gpu = &GpuModel::named("");
  Checks checks = Checks::all;
  std::vector<Ignore> ignore;
  double timeout_seconds = std::numeric_limits<double>::infinity();
  bool replays = true;  ///< see replay.hpp

  /// From the settings gpu, checks, ignore, timeout and replay. Throws ErrorKind::argument.
  static DeviceOptions from_settings();
};

/// Reads a setting that is 1 or 0. Throws ErrorKind::argument.
bool flag_setting(std::string_view name, bool otherwise);

}  // namespace gridstride::sim
