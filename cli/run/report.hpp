#pragma once

#include "common/job.hpp"
#include "gridstride/sweep.hpp"

// How `run` words its results.
namespace gridstride::cli {

Json to_json(const TrialResult& result);

/// The best row's keys, with `best` and `sweep`.
Json to_json(const SweepResult& result);

/// What --time shows, to standard error.
void print_timing(const RunReport& report);

void print_fault(const KernelFault& fault, const std::string& device);

}  // namespace gridstride::cli
