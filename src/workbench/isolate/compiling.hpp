#pragma once

#include <functional>

#include "backends/cuda/runtime/compiler.hpp"

// A compiler that runs in this process cannot be stopped. So a user's code is compiled in a worker, which can.
namespace gridstride::workbench {

/// As cuda::compile, within the time limit for compiling.
cuda::Compiled compile_within_limit(const cuda::CompileRequest& request);

/// For a worker: `report` tells its caller when compiling starts and ends, and the caller keeps the time.
void report_compiling_to(std::function<void(bool running)> report);

/// Marks the time in which a user's kernel is compiled.
class CompilingScope {
 public:
  CompilingScope();
  ~CompilingScope();
  CompilingScope(const CompilingScope&) = delete;
  CompilingScope& operator=(const CompilingScope&) = delete;
};

}  // namespace gridstride::workbench
