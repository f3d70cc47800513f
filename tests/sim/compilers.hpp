#pragma once

#include <string>

#include "gridstride/kernel.hpp"
#include "workbench/compile/sim.hpp"

namespace gridstride::testing {

/// Why the simulator cannot compile a file of this name here; empty if it can.
inline std::string missing_compiler(const std::string& file) {
  try {
    const char* text = file.ends_with(".cl") ? "kernel void k() {}" : "__global__ void k() {}";
    const Kernel kernel = Kernel::from_source(text, file.ends_with(".cl") ? "k.cl" : "k.cu");
    workbench::compile_for_sim(kernel.source(), workbench::Optimised::no);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::device) throw;
    return error.what();
  }
  return "";
}

}  // namespace gridstride::testing

#define SKIP_WITHOUT_COMPILER(file) \
  if (const std::string why = missing_compiler(file); !why.empty()) GTEST_SKIP() << why
