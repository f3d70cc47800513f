#pragma once

#include <string>
#include <vector>

namespace gridstride {

struct AccelerateOptions {
  std::vector<std::string> command;  ///< a program and its arguments
  bool report = false;
  bool from_first_call = false;  ///< compiles at once, so that runs repeat bit for bit
};

struct Accelerated {
  int exit_status = 0;  ///< the command's, or 128 plus the signal that ended it
  std::string report;   ///< if it was asked for
};

/// Runs a command, on this process's standard streams, with its cuBLAS products sent to gridstride where that is
/// faster.
Accelerated run_accelerated(const AccelerateOptions& options);

/// The path of the library that does so in any process that has it in LD_PRELOAD.
std::string accelerate_library();

}  // namespace gridstride
