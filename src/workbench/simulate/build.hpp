#pragma once

#include "gridstride/simulate.hpp"
#include "workbench/simulate/toolkit.hpp"

namespace gridstride::workbench {

/// Builds the sources into a program in `folder`, through the disk cache. Throws ErrorKind::compile.
fs::path build_program(const SimulateOptions& options, const sim::GpuModel& gpu, const fs::path& folder);

}  // namespace gridstride::workbench
