#pragma once

#include "gridstride/simulate.hpp"

// The source that a running program hands to OpenCL.
namespace gridstride::workbench {

/// Where that text stands in a file: as a string in `host_file`, or as a .cl file beside it or in the working
/// directory.
std::optional<SourceLine> find_source(const std::string& source, const std::string& host_file);

struct OpenclParameter {
  enum class Kind : std::uint8_t { value, buffer, local };

  std::string name;
  Kind kind = Kind::value;
  std::string type;  ///< with no typedef, as "float*" or "image2d_t"
};

struct OpenclProgram {
  std::string ptx;
  std::map<std::string, std::vector<OpenclParameter>> kernels;
};

/// The PTX's lines count from `start`. `options` are clBuildProgram's. Throws ErrorKind::compile, with the log.
OpenclProgram compile_opencl_program(const std::string& source, const SourceLine& start, const std::string& options);

}  // namespace gridstride::workbench
