#pragma once

#include <map>
#include <string>

#include "sim/launch.hpp"
#include "workbench/execute/binding.hpp"

// From a user's file and arguments to what the simulator takes.
namespace gridstride::workbench {

enum class Optimised : bool { no, yes };

struct SimProgram {
  sim::Code code;
  std::map<std::string, std::string> symbols;  ///< a variable's name in the signature, and in the PTX
  std::string warnings;
  bool lacks_subscript_checks = false;  ///< an unoptimised build should have them, but they did not compile
};

/// Compiles to PTX, with NVRTC or clang, and decodes that. Throws ErrorKind::compile, or ErrorKind::device if
/// the compiler is missing.
SimProgram compile_for_sim(const Source& source, Optimised optimised);

sim::Layout::Element element_kind(std::optional<DType> dtype, std::int64_t element_bytes);

/// Gives variables the types and extents that they were declared with, where the compiler did not say.
void restore_shapes(sim::Code& code, const Source& source);

/// OpenCL C as PTX, through the disk cache. `flags` go to clang.
std::string compile_opencl_to_ptx(const Source& source, Optimised optimised,
                                  const std::vector<std::string>& flags = {});

/// Refuses what a GPU would refuse to launch.
void check_sim_launch(const Signature& signature, const KernelLaunch& launch);

/// The launch's buffers point into the binding's arrays, which must be contiguous and on the CPU.
sim::Launch sim_launch(const Source& source, const SimProgram& program, const KernelLaunch& launch,
                       const Binding& binding, std::optional<double> timeout_seconds, const std::stop_token& stop);

/// The text of the file that the program's lines count in.
const std::string& text_of(const Source& source, const SimProgram& program);

}  // namespace gridstride::workbench
