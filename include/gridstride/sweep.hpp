#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gridstride/kernel.hpp"
#include "gridstride/launch_formula.hpp"

// Checks and times a kernel for each of several settings. Every launch is isolated, so a setting that crashes or
// never ends is one row of the result.
namespace gridstride {

inline constexpr std::size_t max_sweep_settings = 1000;

struct SweepAxis {
  /// "block", "grid", "size", "shared", "kernel", a parameter, or anything that KernelOptions::defines can set.
  std::string name;
  std::vector<std::string> values;

  /// Reads "TILE=8,16,32". Gives nothing if the text is not of that form.
  static std::optional<SweepAxis> parse(const std::string& text);
};

/// One launch, with all that it needs.
struct Trial {
  Kernel kernel;
  KernelLaunch launch;
  std::vector<KernelArgument> arguments;
  std::vector<Check> checks{};
};

struct TrialResult {
  std::vector<std::string> setting;  ///< in a sweep, its value on each axis
  std::string kernel;                ///< the signature's name
  KernelLaunch launch;
  /// Whole if `has_finished`. Otherwise it holds only the device, and that only if one was chosen.
  RunReport report;
  std::optional<KernelFault> fault;  ///< the kernel ran and did something wrong
  std::optional<Error> error;        ///< it could not be launched

  bool has_finished() const { return !fault && !error; }
  /// It faulted, or failed a check.
  bool is_wrong() const { return fault || !report.ok(); }
};

struct SweepResult {
  std::vector<std::string> names;  ///< of the axes
  std::vector<TrialResult> rows;   ///< every combination; the last axis changes fastest
  /// The fastest row that is not wrong. The simulator has no clock, so there it is empty.
  std::optional<std::size_t> best;

  /// One line a row, with the best one marked.
  std::string table(const Spelling& spelling = cpp_spelling()) const;
};

/// Runs `kernel` for every combination of the axes' values, each time on copies of the same `arguments`, which are left
/// as they are. Named numbers among them may be used in `launch`. Throws an error that every setting meets.
SweepResult sweep(const Kernel& kernel, const LaunchFormula& launch, const std::vector<KernelArgument>& arguments,
                  const std::vector<SweepAxis>& axes, const RunOptions& options = {});

/// All that an axis can change.
struct SweepSetting {
  KernelOptions kernel{};
  LaunchFormula launch{};
  Definitions arguments{};  ///< as text; one that is given by position has no name
};

/// A sweep whose arrays or checks depend on the setting.
struct SweepPlan {
  SweepSetting base;
  std::vector<SweepAxis> axes;
  std::function<Kernel(const KernelOptions&)> load;
  std::function<Trial(const Kernel&, const SweepSetting&)> prepare;
};

SweepResult sweep(const SweepPlan& plan, const RunOptions& options = {});

struct ExplainedSetting {
  std::vector<std::string> setting;  ///< its value on each axis
  Explanation explanation;           ///< empty if there is an `error`
  std::optional<Error> error;        ///< it could not be launched
};

struct ExplainedSweep {
  std::vector<std::string> names;      ///< of the axes
  std::vector<ExplainedSetting> rows;  ///< every combination; the last axis changes fastest

  /// One line a row: its counts, its resources and what was found.
  std::string table(const Spelling& spelling = cpp_spelling()) const;
};

/// `sweep` on the simulator, with Kernel::explain for each setting. ExplainOptions::gpu is "h100" unless it is given.
ExplainedSweep explain_sweep(const Kernel& kernel, const LaunchFormula& launch,
                             const std::vector<KernelArgument>& arguments, const std::vector<SweepAxis>& axes,
                             const ExplainOptions& options = {});
ExplainedSweep explain_sweep(const SweepPlan& plan, const ExplainOptions& options = {});

/// One isolated launch, with a fault or an error as part of the result. The results are left in its arrays.
TrialResult run_trial(const Trial& trial, const RunOptions& options = {});

}  // namespace gridstride
