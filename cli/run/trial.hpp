#pragma once

#include <string>
#include <vector>

#include "common/job.hpp"
#include "run/expect.hpp"
#include "run/launch_options.hpp"

// A trial is one setting of `run`: its launch, its checks and its timing. The outcome is the object that --json
// prints, with `fault` {kind, message} where the kernel went wrong, and only `error` where it could not launch.
namespace gridstride::cli {

struct TrialOptions {
  std::string device = "auto";
  std::vector<std::string> saves;
  std::vector<std::string> prints;
  std::vector<std::string> expectations;
  ArrayWriter output;
  Tolerance tolerance;
  bool time = false;
  bool json = false;
  bool is_sweep = false;
};

/// Runs each setting in turn, in a worker process that is replaced after a fault. Arrays are printed and saved there.
std::vector<Json> run_trials(const std::vector<LaunchOptions>& settings, const TrialOptions& options);

}  // namespace gridstride::cli
