#include "backends/cuda/matmul/direct.hpp"

#include <bit>

#include "backends/cuda/matmul/estimates.hpp"
#include "core/numbers.hpp"
#include "core/trace.hpp"

namespace gridstride::cuda {
namespace {

// These mirror kernels/pipeline.cuh.

struct Divisor {
  explicit Divisor(std::int64_t divisor)
      : value(static_cast<std::uint32_t>(divisor)), shift(std::bit_width(value - 1)) {
    reciprocal = static_cast<std::uint32_t>((((std::uint64_t{1} << shift) - value) << 32) / value + 1);
  }

  std::uint32_t value, reciprocal = 0, shift;
};

struct Schedule {
  std::uint32_t tasks, is_clustered;
  Divisor splits, tiles_in_batch, tiles_in_run;
  std::uint32_t runs_down;
};

Schedule schedule_of(const OnePassChoice& choice) {
  const MatmulGeometry& g = choice.tiling.plan.geometry;
  const std::int64_t down = ceil_div(g.m, choice.tiling.tile.m);
  const std::int64_t across = ceil_div(g.n, choice.tiling.tile.n);
  // Where the output is the largest array, writing along its rows matters more than which input stays in the cache.
  const bool runs_down = g.m < g.n && (g.k > g.m || g.n * g.k > 2 * mib);
  return {static_cast<std::uint32_t>(choice.tiles() * choice.tiling.k_splits),
          choice.is_clustered ? 1U : 0U,
          Divisor(choice.tiling.k_splits),
          Divisor(down * across),
          Divisor(runs_down ? down : across),
          runs_down ? 1U : 0U};
}

std::vector<Define> tiled_defines(const FmaChoice& choice) {
  std::vector<Define> defines = fma_defines(choice.plan, choice.tile);
  // A thin tile is bound by memory, so it gains little from copying in vectors.
  const bool is_general = choice.tile.m <= 16 && !is_round(choice.plan.geometry);
  for (Define& define : defines) {
    if (is_general && define.name.ends_with("_ALIGNED")) define = {define.name, std::int64_t{0}};
  }
  return defines;
}

/// A thread takes four outputs once there are enough to fill the GPU that way.
std::int64_t reduction_blocks(const MatmulGeometry& g) {
  const std::int64_t outputs = g.batches * g.m * g.n;
  return ceil_div(outputs, matmul_plain_threads * (outputs > 120'000 ? 4 : 1));
}

/// One kernel and, for split-K outside a cluster, a second that reduces its partial sums.
class DirectRoute final : public Route {
 public:
  DirectRoute(FmaChoice choice, KernelName multiply, const Launch& shape, std::string path,
              std::optional<Schedule> schedule = {})
      : choice_(std::move(choice)),
        kernels_{std::move(multiply)},
        shape_(shape),
        path_(std::move(path)),
        schedule_(schedule) {
    MatmulPlan& plan = choice_.plan;
    choice_.k_splits /= shape.cluster;
    if (choice_.k_splits > 1) kernels_.push_back({plain_program(plan.c.dtype()), "matmul_reduce"});
    plan.a = plan.b = plan.c = plan.addend = Array();
  }

  std::vector<KernelName> kernels() const override { return kernels_; }

  bool run(const MatmulPlan& plan, const std::vector<Function>& loaded, const Queue& queue) const override {
    if (choice_.k_splits == 1 && plan.geometry.m == choice_.plan.geometry.m) {
      multiply(plan, loaded[0], queue);
      return true;
    }
    FmaChoice choice = choice_;
    choice.plan = plan.geometry.m == choice_.plan.geometry.m ? plan : plan.transposed();
    // The one-pass kernels write either way round. Partial sums that lie as the output does are reduced along memory.
    FmaChoice reduction = choice;
    if (schedule_) reduction.plan = plan;
    const MatmulPlan partials = reduction.partial_sums(queue);
    const MatmulPlan sums = partials.geometry.m == choice.plan.geometry.m ? partials : partials.transposed();
    multiply(sums, loaded[0], queue);
    if (choice.k_splits > 1) {
      launch(queue, loaded[1],
             {.grid = {reduction_blocks(plan.geometry)},
              .block = {matmul_plain_threads},
              .programmatic_dependent_launch = true},
             reduction.reduction_arguments(partials));
    }
    return true;
  }

 private:
  void multiply(const MatmulPlan& sums, Function kernel, const Queue& queue) const {
    Arguments arguments = choice_.multiply_arguments(sums);
    if (schedule_) arguments.add(*schedule_);
    launch(queue, kernel, shape_, arguments);
    if (TraceWriter::active()) TraceWriter::path(path_);
  }

  FmaChoice choice_;
  std::vector<KernelName> kernels_;
  Launch shape_;
  std::string path_;
  std::optional<Schedule> schedule_;
};

}  // namespace

Program plain_program(DType dtype) {
  return {"backends/cuda/matmul/kernels/plain.cu",
          {{"REAL", dtype == DType::f32 ? "float" : "double"}, {"THREADS", matmul_plain_threads}}};
}

std::unique_ptr<Route> fma_route(const FmaChoice& choice, const std::string& remark) {
  const KernelName kernel =
      choice.kernel == FmaChoice::Kernel::tiled
          ? KernelName{{"backends/cuda/matmul/kernels/tiled.cu", tiled_defines(choice)}, "matmul_tiled"}
          : KernelName{plain_program(choice.plan.c.dtype()),
                       choice.kernel == FmaChoice::Kernel::dot ? "matmul_dot" : "matmul_direct"};
  return std::make_unique<DirectRoute>(choice, kernel, Launch{{choice.blocks(), choice.k_splits}, {choice.threads()}},
                                       choice.description() + remark);
}

std::unique_ptr<Route> one_pass_route(const OnePassChoice& choice, const Properties& gpu, const std::string& remark) {
  const FmaChoice& tiling = choice.tiling;
  const OnePassKernel kernel = one_pass_kernel(choice.kind, tiling.plan, tiling.tile, gpu, choice.is_triangle);
  const std::int64_t cluster = choice.is_clustered ? tiling.k_splits : 1;
  const std::int64_t tasks = choice.tiles() * tiling.k_splits;
  const bool is_persistent = choice.kind == OnePass::tf32 && !choice.is_clustered;
  const Launch shape{{is_persistent ? persistent_blocks(tasks, gpu.multiprocessors) : tasks},
                     {kernel.threads},
                     kernel.shared_bytes,
                     static_cast<int>(cluster)};
  return std::make_unique<DirectRoute>(tiling, KernelName{kernel.program, "matmul_one_pass"}, shape,
                                       choice.description() + remark, schedule_of(choice));
}

}  // namespace gridstride::cuda
