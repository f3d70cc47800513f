#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "gridstride/explain.hpp"
#include "sim/code.hpp"
#include "sim/context.hpp"
#include "sim/textures/texture.hpp"

// The simulator's way in: decode a kernel (code.hpp), describe a launch, then run or explain it.
namespace gridstride::sim {

/// The limits of the device that is simulated. Shared memory is as much as an H100 lets a kernel opt in to.
inline constexpr LaunchLimits limits{.shared_bytes = 232448};

struct Launch {
  struct Buffer {
    Layout layout;
    std::span<std::byte> bytes;
    bool unset = false;  ///< its contents mean nothing yet
    bool read_only = false;
    std::string symbol;  ///< the `__constant__` or `__device__` variable that it fills; empty for a parameter's array
  };

  struct Argument {
    struct Pointer {
      std::int64_t offset = 0;  ///< in `bytes`
      std::size_t buffer = 0;
    };

    std::vector<std::byte> bytes;
    std::vector<Pointer> pointers;
    std::int64_t shared_bytes = 0;  ///< above 0 for an OpenCL `local` pointer, which `shared` describes
    Layout shared;
  };

  Dim3 grid;
  Dim3 block;
  std::int64_t shared_bytes = 0;
  std::vector<Argument> arguments;
  std::vector<Buffer> buffers;
  double timeout_seconds = std::numeric_limits<double>::infinity();
  std::stop_token stop;    ///< once it is asked for, the simulation throws
  bool is_opencl = false;  ///< advice then uses OpenCL's words
  Context* context = nullptr;
  std::array<std::int64_t, 3> global_offset{};  ///< OpenCL's
  int dimensions = 0;                           ///< OpenCL's; 0 for as many as the sizes use
  Dim3 cluster;                                 ///< in blocks; all ones for the kernel's own
  bool checks_races = true;                     ///< those of asynchronous work, in a machine that checks
  std::vector<Texture> textures;                ///< outside a program, a handle counts these from 1
  std::string_view source;                      ///< the text that the lines count in
};

/// The launch's, or else the kernel's own.
inline Dim3 cluster_size(const Code& code, const Launch& launch) {
  return launch.cluster.count() > 1 ? launch.cluster : code.cluster;
}

struct Outcome {
  std::vector<Finding> faults;
  std::string printed;
  std::int64_t thread_instructions = 0;
  bool ran_in_order = false;  ///< and so on one core
};

/// Runs the launch on every core, up to its first fault. The buffers end as if the blocks had run in order.
Outcome run(const Code& code, const Launch& launch);

/// Looks for faults in `checked`, an unoptimised build, and counts the traffic of `counted`, an optimised one.
/// Works on copies of the buffers. `known` findings join the rest. The caller fills in the file, source and kernel.
Explanation explain(const Code& checked, const Code& counted, const Launch& launch, const ExplainOptions& options = {},
                    const std::vector<Finding>& known = {});

}  // namespace gridstride::sim
