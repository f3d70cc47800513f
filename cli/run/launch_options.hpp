#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/arrays.hpp"
#include "common/command.hpp"
#include "gridstride/sweep.hpp"

namespace gridstride::cli {

[[noreturn]] inline void refuse_option(const std::string& message) { throw Error(ErrorKind::argument, message); }

/// Runs `work`, and says in what it throws which part of the command line was being read.
template <class Work>
auto reading(const std::string& words, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.kind(), words + ": " + error.message());
  }
}

/// The options that `run` and `explain` share: which kernel, how to launch it, and with what.
/// Nothing here starts CUDA or OpenCL.
struct LaunchOptions {
  std::string file;
  std::string kernel;
  std::string architecture;
  LaunchFormula formula;
  std::vector<std::string> defines;
  std::vector<std::string> include_dirs;
  std::vector<std::string> arguments;
  std::optional<double> timeout;
  ArrayReader reader;

  /// Adds FILE, NAME=VALUE..., --kernel, --grid, --block, --size, --shared, -D, -I, --arch, --timeout and --seed.
  void add_to(Command& command);

  /// The part of these options that a sweep can change, and these options with such a change.
  SweepSetting setting() const;
  LaunchOptions with(const SweepSetting& setting) const;

  Kernel load() const;

  /// Refuses an output that would replace the kernel's file or one of its headers.
  void check_spares_source(const Kernel& loaded, const std::string& output) const;

  /// Whether the command line names a kernel and nothing else. The command then prints `usage`.
  bool asks_for_usage() const;

  KernelLaunch launch(const Kernel& loaded) const;

  /// Each has its parameter's name. The arrays are fresh, contiguous and on the CPU, and the same on every call.
  std::vector<KernelArgument> read_arguments(const Kernel& loaded) const;

  /// An ARRAY whose shape, as in "zeros:f32:NxN", has been worked out.
  std::string with_shape_resolved(const std::string& source, const Kernel& loaded) const;

  double timeout_seconds() const;

 private:
  /// What a size may name beside the file's constants: `block`, `grid` and the arguments that are numbers.
  Definitions names(const Kernel& loaded) const;

  /// The OpenCL `local` pointers that divide --shared between them.
  std::vector<const Parameter*> unsized_locals(const Kernel& loaded) const;
};

}  // namespace gridstride::cli
