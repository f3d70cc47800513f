#pragma once

#include <span>

#include "core/runtime.hpp"

// The estimates behind Device::best_for.
namespace gridstride {

/// Whether even the fastest GPU could beat the CPU. If not, no driver needs to be loaded.
bool may_gain_from_gpu(const Work& work);

/// The GPU that can do the work and should finish first. Null if none would beat the CPU.
Runtime* soonest_gpu(const Work& work, std::span<Runtime* const> candidates);

}  // namespace gridstride
