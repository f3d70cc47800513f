#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gridstride/explain.hpp"

// Whole CUDA, OpenCL and Python programs on the simulator. See docs/simulate.md.
namespace gridstride {

/// In a binary with no line tables, `line` is 0 and `file` is the binary.
struct SourceLine {
  std::string file;
  int line = 0;

  auto operator<=>(const SourceLine&) const = default;
};

/// A further line that bears on a finding, such as the launch or the allocation.
struct Note {
  SourceLine place;
  std::string text;
};

struct ProgramFinding : Finding {
  bool is_error = false;  ///< its kind does not always say
  std::string file;
  std::string other_file;  ///< that `other_line` counts in
  std::string kernel;      ///< empty for a fault of the host's
  std::vector<Note> notes;
  std::int64_t times = 1;  ///< the launches or calls that had it
};

/// All the launches of one kernel.
struct KernelSummary {
  std::string name;
  SourceLine place;
  std::int64_t launches = 0;
  std::int64_t replayed = 0;  ///< launches that were not run, since an earlier one had the same inputs
  std::int64_t threads = 0;
  Counters counters;  ///< zeros unless all checks were on
};

/// A launch, copy or fill, with its immediate repeats.
struct ProgramStep {
  enum class Kind : std::uint8_t { launch, copy, fill, library };

  Kind kind = Kind::launch;
  std::string name;
  SourceLine place;
  int stream = 0;  ///< 0 for the default stream; the others count from 1 as they were created
  Dim3 grid;
  Dim3 block;
  std::int64_t bytes = 0;
  std::int64_t times = 1;
};

struct ProgramReport {
  std::string gpu;
  std::vector<ProgramFinding> findings;
  std::vector<KernelSummary> kernels;
  std::vector<ProgramStep> steps;  ///< the first 2,000
  std::int64_t steps_left_out = 0;
  std::vector<std::string> remarks;
  std::string refusal;                         ///< what the program needed that is not simulated, and what to do
  std::map<std::string, std::string> sources;  ///< the text of code that is in no file

  /// Each folds its argument into what is there already.
  void add(ProgramFinding finding);
  void add(const KernelSummary& kernel);
  void add(const ProgramStep& step);
  void add(const ProgramReport& other);
  void remark(const std::string& text);

  /// 2 after a refusal, 1 after an error, and otherwise `own`. With `strict`, any warning but those about speed counts.
  int exit_status(int own, bool strict) const;

  /// The findings as a compiler would print them, then the table of kernels.
  std::string text() const;
  std::string json() const;
  std::string sarif() const;
  /// One page that needs no other file.
  std::string html() const;
  /// One of the last three, by the path's extension.
  void save(const std::string& path) const;
  /// Refuses now what `save` would refuse later.
  static void check_path(const std::string& path);
  static ProgramReport from_json(std::string_view text);
};

/// An option that is left empty takes its setting, such as GRIDSTRIDE_GPU.
struct SimulateOptions {
  std::vector<std::string> sources{};  ///< built into one program; with none, the first argument is the program
  std::vector<std::string> arguments{};
  std::vector<std::string> compiler_flags{};
  std::string gpu{};     ///< "t4", "a100", "rtx4090" or "h100"
  std::string checks{};  ///< "all", "memory" or "none"
  std::vector<Ignore> ignore{};
  std::optional<double> timeout_seconds{};  ///< for each launch
  bool strict = false;
  std::string report{};  ///< a file to save it in
  void (*show_compiler_output)(const std::string& text) = nullptr;
};

struct Simulation {
  ProgramReport report;
  int exit_status = 0;
  int signal = 0;  ///< that ended the program, or 0
};

/// Runs a program, which shares this process's standard streams, and gathers what all its processes found. Meanwhile
/// signals that ask this process to end go to the program. Throws if it cannot be built or started.
Simulation simulate(const SimulateOptions& options);

/// The command that stands for `nvcc ARGUMENTS...`, and whose programs run on the simulator.
struct NvccCommand {
  std::vector<std::string> words;
  std::string toolkit;  ///< the folder in which a build system should look for CUDA's headers and libraries
};

NvccCommand nvcc_for_simulator(const std::vector<std::string>& arguments);

}  // namespace gridstride
