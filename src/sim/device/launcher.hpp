#pragma once

#include "sim/device/hazards.hpp"
#include "sim/device/options.hpp"
#include "sim/device/status.hpp"
#include "sim/device/work.hpp"

namespace gridstride::sim {

/// All that one launch did, apart from the bytes that it wrote.
struct Effect {
  std::vector<Footprint> footprints;
  std::vector<ProgramFinding> findings;  ///< not yet tied to the host's line
  Counters counters;
  std::string printed;
  std::int64_t thread_instructions = 0;
  Status fault = Status::success;  ///< what a GPU would have stopped with
  std::optional<NotSimulated> refusal;
  bool was_interrupted = false;
};

/// Told now and then how far a launch is, in blocks.
using Progress = std::function<void(const std::string& kernel, std::int64_t done, std::int64_t all)>;

/// Runs a kernel on the device's memory, with the checks that `options` ask for.
Effect run_kernel(const KernelCall& call, Allocator& allocator, Hazards& hazards, const DeviceOptions& options,
                  std::stop_token stop, const Progress& progress);

}  // namespace gridstride::sim
