#pragma once

#include "common/job.hpp"
#include "gridstride/sweep.hpp"

// How `run` and `explain` word their results.
namespace gridstride::cli {

Json to_json(const TrialResult& result);

/// The best row's keys, with `best` and `sweep`.
Json to_json(const SweepResult& result);

/// `sweep`, with each row's `setting`, and its `error` or else the keys of a single launch.
Json to_json(const ExplainedSweep& result);

/// What --time shows, to standard error.
void print_timing(const RunReport& report);

void print_fault(const KernelFault& fault, const std::string& device);

}  // namespace gridstride::cli
