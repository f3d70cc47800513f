#include <algorithm>
#include <bit>

#include "backends/gpu/map/kernel.hpp"
#include "backends/opencl/runtime/launch.hpp"
#include "core/fail.hpp"
#include "core/thread_cache.hpp"
#include "core/trace.hpp"

namespace gridstride::opencl {

void execute(const MapPlan& plan, const Queue& queue) {
  if (!properties(queue.device).has_f64 && plan.binding.expression->uses(DType::f64)) {
    fail(ErrorKind::type, "map: {} has no f64, which this expression computes in; cast with f32(...), or use the CPU",
         queue.device.info().name);
  }
  const auto limit = static_cast<unsigned>(queue.device.info().limits.threads_per_block);
  MapTuning tuning = queue.device.info().is_gpu ? gpu_map_tuning : cpu_driver_map_tuning;
  tuning.threads = std::min(tuning.threads, static_cast<int>(std::bit_floor(limit)));
  const MapKernel kernel(plan, tuning);
  const Function loaded = thread_cached(kernel.key(), [&] {
    return function(queue.device, kernel.program("backends/opencl/map/kernels/map.cl"), kernel.name());
  });
  TraceWriter::path(kernel.path());
  launch(queue, loaded, {kernel.grid(), kernel.block()}, kernel.arguments(kernel.values()));
}

}  // namespace gridstride::opencl
