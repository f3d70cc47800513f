#pragma once

#include <cstdint>
#include <memory>

#include "core/runtime.hpp"

namespace gridstride::cpu {

/// The machine's memory, or the container's limit where that is lower.
std::int64_t total_memory();

std::shared_ptr<Buffer> allocate(std::int64_t bytes);

void release_pooled_memory();

}  // namespace gridstride::cpu
