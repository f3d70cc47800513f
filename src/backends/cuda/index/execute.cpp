#include "backends/plans/index.hpp"

#include "backends/cuda/runtime/launch.hpp"
#include "core/trace.hpp"

namespace gridstride::cuda {

void execute(const IndexPlan& plan, const Queue& queue) {
  const Program program{"backends/cuda/index/kernels/index.cu"};
  launch(queue, function(queue.device, program, "record_indices"), {plan.grid, plan.block},
         Arguments::of(plan.records));
  TraceWriter::path("kernel");
}

}  // namespace gridstride::cuda
