#pragma once

#include <map>
#include <string>
#include <vector>

#include "workbench/source.hpp"

namespace gridstride::workbench {

struct CompiledCuda {
  std::string ptx;
  std::string cubin;                           ///< empty for a `compute_` target
  std::string entry;                           ///< the kernel's name in the PTX
  std::map<std::string, std::string> symbols;  ///< a variable's name in the signature, and in the PTX
  std::string warnings;
};

/// Compiles for `target`, such as "compute_80" or "sm_90a", with further NVRTC options such as "-G", through the
/// disk cache. Needs no driver. A .ptx file comes back as it is. Throws ErrorKind::compile.
CompiledCuda compile_cuda(const Source& source, const std::string& target,
                          const std::vector<std::string>& options = {});

}  // namespace gridstride::workbench
