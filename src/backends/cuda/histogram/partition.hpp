#pragma once

#include "backends/gpu/histogram/tiling.hpp"
#include "core/program.hpp"

// The host's side of kernels/partition.cu.
namespace gridstride::cuda {

/// It takes one histogram, with no weights.
bool can_partition(const HistogramPlan& plan, const GpuLimits& limits);

Program partition_program(const HistogramPlan& plan, const GpuLimits& limits);

/// `tables` are the plan's, on the device.
void count_by_partition(const HistogramPlan& plan, const Array& tables, const GpuLimits& limits, const Queue& queue);

}  // namespace gridstride::cuda
