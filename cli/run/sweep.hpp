#pragma once

#include <string>
#include <vector>

#include "run/trial.hpp"

namespace gridstride::cli {

/// Tries every combination of the values in `sweeps`, each NAME=A,B,..., and prints one table or one JSON object.
Status run_sweep(const LaunchOptions& base, const std::vector<std::string>& sweeps, TrialOptions options);

}  // namespace gridstride::cli
