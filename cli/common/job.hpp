#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/command.hpp"
#include "common/json.hpp"
#include "gridstride/array.hpp"
#include "gridstride/timing.hpp"
#include "gridstride/verdict.hpp"

namespace gridstride::cli {

/// The options that every computing command has.
struct JobOptions {
  std::string device = "auto";
  bool verify = false;
  bool time = false;
  bool json = false;

  void add_to(Command& command);
};

/// One command's work on one device: chooses the device, keeps the clock, and reports.
class Job {
 public:
  /// `work` guides `--device auto`, and gives --time its GB/s, or its TFLOP/s if `counts_operations`.
  Job(JobOptions options, const Work& work, bool counts_operations = false);

  Device device() const { return device_; }

  /// These copies count as transfer time.
  Array upload(const Array& array);
  Array download(const Array& array);

  /// Runs `work` to its end. Under --time it runs again for the median, so it must be repeatable.
  void run(const std::function<void()>& work);

  /// For work that cannot be repeated, such as reading a pipe: the one run is the one timed.
  void run_once(const std::function<void()>& work, const Work& done_by_then = {});

  /// Calls `compare` under --verify.
  void verify(const std::function<Verdict()>& compare);

  /// Under --json, prints one object: the common keys, then `own`, then those of the object in `more`. Otherwise
  /// prints what --verify and --time found to standard error.
  Status finish(const Json& own, std::string_view more = "{}") const;
  Status finish() const;

 private:
  JobOptions options_;
  Work work_;
  bool counts_operations_;
  Device device_;
  std::string path_;
  std::optional<Verdict> verdict_;
  double startup_seconds_ = 0;
  double compile_seconds_ = 0;
  double transfer_seconds_ = 0;
  Timing kernel_;
};

double seconds_since_start();

}  // namespace gridstride::cli
