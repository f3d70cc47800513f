#include "core/device_choice.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace gridstride {
namespace {

/// Only the order of magnitude of these rates matters.
double cpu_seconds(const Work& work) {
  const double threads = thread_count();
  return work.bytes / std::min(5e9 * threads, 40e9) + work.operations / ((work.needs_f64 ? 25e9 : 50e9) * threads);
}

/// A GPU must start its driver and a context, and gets its data from pageable host memory.
double gpu_seconds(const Work& work, double peak_operations) {
  constexpr double share_of_peak = 0.6;
  return 0.6 + work.bytes / 8e9 + work.operations / (share_of_peak * peak_operations);
}

bool can_do(const Runtime& gpu, const Work& work) {
  const Capabilities& can = gpu.capabilities();
  // Half of the memory is kept back for scratch and for other programs.
  return work.bytes < static_cast<double>(gpu.info().memory_bytes) / 2 &&
         work.largest_array_bytes <= static_cast<double>(can.largest_allocation) &&
         (!work.needs_f64 || can.f64 != Capabilities::F64::none) && gpu.can_compile();
}

}  // namespace

bool may_gain_from_gpu(const Work& work) { return gpu_seconds(work, 60e12) < cpu_seconds(work); }

Runtime* soonest_gpu(const Work& work, std::span<Runtime* const> candidates) {
  Runtime* soonest = nullptr;
  double least = cpu_seconds(work);
  for (Runtime* gpu : candidates) {
    if (!gpu->info().is_gpu || !can_do(*gpu, work)) continue;
    const Capabilities& can = gpu->capabilities();
    const double seconds = gpu_seconds(work, work.needs_f64 ? can.peak_f64_operations : can.peak_f32_operations);
    if (seconds >= least) continue;
    least = seconds;
    soonest = gpu;
  }
  return soonest;
}

}  // namespace gridstride
