#pragma once

#include "sim/device/options.hpp"
#include "workbench/source.hpp"

namespace gridstride::workbench {

/// "sm_80", or "sm_90a" with Hopper's own instructions.
std::string architecture_of(const sim::GpuModel& gpu);

/// What ptxas gives a CUDA kernel on `gpu`, and its occupancy in a grid that fills that. Needs no driver. Refuses a
/// block that would not fit. All zeros for another language.
KernelResources resources_on(const sim::GpuModel& gpu, const Source& source, const KernelLaunch& launch);

}  // namespace gridstride::workbench
