#pragma once

#include "sim/textures/texture.hpp"
#include "workbench/source.hpp"

// Reads a mode such as "linear,wrap,normalized_coords". Both throw ErrorKind::argument, naming the parameter.
namespace gridstride::workbench {

sim::Sampler sampler_from(const std::string& name, const std::string& mode);

/// What a contiguous array is to a kernel that takes it as `handle`.
sim::Texture texture_from(const Source& source, const std::string& name, Handle handle, const Array& texels,
                          const std::string& mode);

}  // namespace gridstride::workbench
