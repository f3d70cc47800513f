#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/program.hpp"

// NVRTC, loaded on first use. Nothing here needs a driver or a GPU.
namespace gridstride::cuda {

struct CompilerInfo {
  int major = 0;
  int minor = 0;
  std::string library;      ///< the file that was loaded
  std::string include_dir;  ///< holds cuda_fp16.h; empty if the headers are not installed
};

/// Throws ErrorKind::device, with how to install it, when there is no NVRTC.
const CompilerInfo& compiler();

/// What `add_nvidia_folder` has been given.
std::vector<std::string> nvidia_folders();

struct CompileRequest {
  std::string source;
  std::string file_name;  ///< as messages should show it
  std::vector<std::string> options;
  std::vector<std::pair<std::string, std::string>> headers;  ///< name and text
  std::vector<std::string> names;                            ///< such as "tiled<1>", to instantiate and mangle
};

struct Compiled {
  bool succeeded = false;
  std::string log;
  std::string ptx;
  std::string cubin;  ///< empty for a `compute_` architecture
  std::vector<std::string> mangled_names;
};

Compiled compile(const CompileRequest& request);

/// The compute capabilities that NVRTC knows, times ten, from the oldest.
std::vector<int> compiled_architectures();

/// "sm_80", or "sm_90a" with Hopper's own instructions. "compute_..." for a simulated GPU, or one newer than the
/// compiler.
std::string target_for(int arch);

/// A loadable image of one of the library's programs, through the disk cache. Throws with the build log.
std::string build(const Program& program, int arch);

}  // namespace gridstride::cuda
