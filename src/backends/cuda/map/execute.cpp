#include "backends/cuda/runtime/launch.hpp"
#include "backends/gpu/map/kernel.hpp"
#include "core/thread_cache.hpp"
#include "core/trace.hpp"

namespace gridstride::cuda {

void execute(const MapPlan& plan, const Queue& queue) {
  const MapKernel kernel(plan, gpu_map_tuning);
  // Writing a kernel's program out, to find it by its text, takes longer than launching it.
  const Function loaded = thread_cached(kernel.key(), [&] {
    return function(queue.device, kernel.program("backends/cuda/map/kernels/map.cu"), kernel.name());
  });
  TraceWriter::path(kernel.path());
  launch(queue, loaded, {kernel.grid(), kernel.block()}, kernel.arguments());
  if (plan.relaunch == nullptr) return;
  *plan.relaunch = [loaded, shape = Launch{kernel.grid(), kernel.block()}, values = kernel.values(),
                    path = kernel.path()](Arguments& arrays, const Queue& again) {
    TraceWriter::path(path);
    values.add_to(arrays);
    launch(again, loaded, shape, arrays);
  };
}

}  // namespace gridstride::cuda
