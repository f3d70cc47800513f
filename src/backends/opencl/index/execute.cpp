#include "backends/plans/index.hpp"

#include "backends/opencl/runtime/launch.hpp"
#include "core/trace.hpp"

namespace gridstride::opencl {

void execute(const IndexPlan& plan, const Queue& queue) {
  const Program program{"backends/opencl/index/kernels/index.cl",
                        {{"WARP_SIZE", queue.device.info().limits.warp_size}}};
  launch(queue, function(queue.device, program, "record_indices"), {plan.grid, plan.block},
         Arguments::of(plan.records));
  TraceWriter::path("kernel");
}

}  // namespace gridstride::opencl
