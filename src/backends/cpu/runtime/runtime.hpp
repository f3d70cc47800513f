#pragma once

#include <vector>

#include "core/runtime.hpp"

namespace gridstride::cpu {

std::vector<Runtime*> find_devices();

}  // namespace gridstride::cpu
