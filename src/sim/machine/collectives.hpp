#pragma once

#include "sim/machine/warp.hpp"

// Shuffles, votes and __syncwarp. Each lane names a mask of lanes, and waits for those that have not exited.
namespace gridstride::sim {

/// Completes the collective that `path` has reached if it needs no other lanes, and otherwise leaves it waiting.
void arrive_at_collective(Warp& warp, Path& path);

/// Completes the collectives whose lanes have all arrived, by different branches or by exiting. False if none has.
bool complete_collectives(Warp& warp);

/// For a block that is stuck: reports a collective that still waits, and completes it. False if none waits.
bool force_collective(Warp& warp);

}  // namespace gridstride::sim
