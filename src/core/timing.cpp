#include "gridstride/timing.hpp"

#include <algorithm>
#include <vector>

#include "core/fail.hpp"
#include "core/runtime.hpp"
#include "core/trace.hpp"

namespace gridstride {
namespace {

Timing summarize(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const std::size_t runs = seconds.size();
  const double median = (seconds[(runs - 1) / 2] + seconds[runs / 2]) / 2;
  const double range = seconds[runs - 1 - runs / 4] - seconds[runs / 4];
  return {median, seconds.front(), median > 0 ? range / median : 0, static_cast<int>(runs)};
}

}  // namespace

Timing measure(Device device, const std::function<void()>& work, const TimingOptions& options) {
  Runtime& runtime = device.runtime();
  // OpenCL reports only the first-level caches, which come to about a tenth of the last level.
  const std::int64_t cache_multiple = device.backend() == Backend::opencl ? 32 : 3;
  const std::int64_t evicting_bytes =
      options.cold_cache && device.info().is_gpu ? device.info().cache_bytes * cache_multiple : 0;
  const Array evictor = Array::empty({evicting_bytes}, DType::u8, device, options.stream);
  const auto run = [&] {
    if (options.before) options.before();
    // This also keeps the device busy while the host queues the work, which hides the cost of launching.
    if (evictor.size() > 0) runtime.zero(evictor, options.stream);
    return runtime.time(work, options.stream);
  };

  run();
  const Stopwatch elapsed;
  std::vector<double> seconds;
  while (true) {
    seconds.push_back(run());
    const Timing timing = summarize(seconds);
    const bool settled = timing.runs >= 10 && timing.spread <= options.target_spread;
    const bool spent = timing.runs >= options.max_runs || elapsed.seconds() > options.max_seconds;
    if (timing.runs >= options.min_runs && (settled || spent)) return timing;
  }
}

std::string format_seconds(double seconds) {
  if (seconds >= 0.9995) return fmt::format("{:.2f} s", seconds);
  return seconds >= 0.9995e-3 ? fmt::format("{:.3g} ms", seconds * 1e3) : fmt::format("{:.3g} µs", seconds * 1e6);
}

}  // namespace gridstride
