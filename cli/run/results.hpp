#pragma once

#include <string>
#include <vector>

#include "common/arrays.hpp"
#include "common/job.hpp"
#include "run/launch_options.hpp"

namespace gridstride::cli {

/// What is to become of a kernel's arrays after it has run: --expect, --print, --save and -o.
struct ResultOptions {
  std::vector<std::string> expectations;
  Tolerance tolerance;
  std::vector<std::string> prints;
  std::vector<std::string> saves;
  ArrayWriter output;
  bool needs_shared_size = true;  ///< `explain` reports the accesses to an array of no size instead

  void add_to(Command& command);
  /// Only --expect, --rtol and --atol.
  void add_checks_to(Command& command);
  void check_tolerance() const;

  /// Whether any array is to be printed or written.
  bool delivers() const { return !prints.empty() || !saves.empty() || !output.path().empty(); }

  /// Reads the arguments and the checks, and refuses what could not be launched or delivered.
  Trial trial(const Kernel& kernel, const LaunchOptions& launch) const;

  /// Each --expect, with any file or generator that it names read.
  std::vector<Check> checks(const Trial& trial, const LaunchOptions& launch) const;

  /// Refuses a wrong name, or a file that could not or must not be written, before the launch.
  void check_names(const Trial& trial, const LaunchOptions& launch) const;

  /// Prints the arrays that were asked for, or with `shows_changes` those that changed. Under --json they go into
  /// `json` instead.
  void print(const Trial& trial, const RunReport& report, bool shows_changes, Json* json) const;

  void save(const Trial& trial, const RunReport& report, bool json) const;
};

/// For the words of --sweep. It refers to `launch` and `results`.
SweepPlan sweep_plan(const std::vector<std::string>& sweeps, const LaunchOptions& launch, const ResultOptions& results);

}  // namespace gridstride::cli
