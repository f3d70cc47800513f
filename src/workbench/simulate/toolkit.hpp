#pragma once

#include <optional>

#include "sim/device/options.hpp"
#include "workbench/simulate/process.hpp"

namespace gridstride::workbench {

/// The folder of the libraries that stand in for the vendors'. Throws if they were not installed.
fs::path shims_folder();

/// NVIDIA's compiler, and a folder that is laid out as a toolkit is, with the stand-ins as its libraries. Build systems
/// look for CUDA's libraries beside its compiler, and must find those.
struct Toolkit {
  fs::path nvcc;
  fs::path folder;

  /// Nothing if there is no nvcc 13.
  static std::optional<Toolkit> find();
  /// Throws ErrorKind::device instead, with how to get one.
  static Toolkit required();

  /// What a host compiler needs to find CUDA's headers.
  std::vector<std::string> host_flags() const;
  /// The command for `nvcc ARGUMENTS...`, compiling to PTX for `gpu` and linking to the stand-ins.
  std::vector<std::string> command(const std::vector<std::string>& arguments, const sim::GpuModel& gpu) const;
};

}  // namespace gridstride::workbench
