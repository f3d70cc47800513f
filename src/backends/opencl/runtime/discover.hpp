#pragma once

#include <vector>

#include "core/runtime.hpp"

namespace gridstride::opencl {

/// The devices of every platform, GPUs first. Throws ErrorKind::device, with the cure, where there are none.
std::vector<Runtime*> find_devices();

}  // namespace gridstride::opencl
