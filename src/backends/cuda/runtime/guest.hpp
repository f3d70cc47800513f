#pragma once

#include <memory>
#include <optional>

#include "backends/cuda/runtime/api.hpp"
#include "core/runtime.hpp"

// For working inside a program that knows nothing of gridstride, and owns its contexts and graphs.
namespace gridstride::cuda {

/// The GPU whose primary context is this thread's. Nothing under any other context, or after the program has reset the
/// device, which takes our kernels with it. Throws ErrorKind::device where there is no driver or no NVRTC.
std::optional<Device> current_device();

/// Scratch memory for work on `stream`. While that is being captured, the memory belongs to the graph and takes no node
/// of it, since a graph with memory nodes cannot be cloned, nested or instantiated twice. Throws ErrorKind::memory.
std::shared_ptr<Buffer> allocate_scratch(Device device, std::int64_t bytes, const Stream& stream);

}  // namespace gridstride::cuda
