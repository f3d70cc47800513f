#pragma once

#include <functional>
#include <string>

#include "gridstride/device.hpp"

namespace gridstride {

struct TimingOptions {
  Stream stream{};
  bool cold_cache = true;  ///< evicts a GPU's cache before each run
  int min_runs = 3;
  int max_runs = 200;
  double max_seconds = 0.5;        ///< no run beyond `min_runs` starts later than this
  double target_spread = 0.01;     ///< ten or more runs with a spread this low are enough
  std::function<void()> before{};  ///< runs ahead of each run, untimed
};

struct Timing {
  double median = 0;  ///< seconds
  double least = 0;
  double spread = 0;  ///< the interquartile range over the median
  int runs = 0;
};

/// Times the work that `work` queues, by the device's own clock, after one run to warm up.
Timing measure(Device device, const std::function<void()>& work, const TimingOptions& options = {});

/// "1.25 s", "310 µs".
std::string format_seconds(double seconds);

/// While it lives, records what the calling thread's gridstride calls did.
class Trace {
 public:
  Trace();
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// The kernel that the latest operation ran. Waits for the device where the choice was made there.
  std::string path() const { return path_ ? path_() : std::string(); }

  /// Time spent compiling kernels, or loading them from the cache.
  double compile_seconds() const { return compile_seconds_; }

 private:
  friend struct TraceWriter;

  Trace* outer_;
  std::function<std::string()> path_;
  double compile_seconds_ = 0;
};

}  // namespace gridstride
