#include "backends/plans/matmul.hpp"

#include "backends/gpu/matmul/tiles.hpp"
#include "backends/opencl/runtime/launch.hpp"
#include "core/fail.hpp"
#include "core/trace.hpp"

namespace gridstride::opencl {

void execute(const MatmulPlan& given, const Queue& queue) {
  if (given.c.dtype() == DType::f64 && !properties(queue.device).has_f64) {
    fail(ErrorKind::type, "matmul: {} has no f64; cast the inputs to f32", queue.device.id());
  }
  const FmaChoice choice = choose_fma(given, queue.device.info());
  const MatmulPlan& plan = choice.plan;
  const Program plain{"backends/opencl/matmul/kernels/plain.cl", choice.plain_defines()};
  const Function kernel =
      choice.kernel == FmaChoice::Kernel::tiled
          ? function(queue.device, {"backends/opencl/matmul/kernels/tiled.cl", fma_defines(plan, choice.tile)},
                     "matmul_tiled")
          : function(queue.device, plain, choice.kernel == FmaChoice::Kernel::dot ? "matmul_dot" : "matmul_direct");
  const MatmulPlan sums = choice.partial_sums(queue);
  launch(queue, kernel, {{choice.blocks(), choice.k_splits}, {choice.threads()}}, choice.multiply_arguments(sums));
  if (choice.k_splits > 1) {
    launch(queue, function(queue.device, plain, "matmul_reduce"), {{choice.reduction_blocks()}, {matmul_plain_threads}},
           choice.reduction_arguments(sums));
  }
  if (TraceWriter::active()) TraceWriter::path(choice.description());
}

}  // namespace gridstride::opencl
