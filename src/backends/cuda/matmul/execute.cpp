#include "backends/plans/matmul.hpp"

#include <array>
#include <memory>

#include "backends/cuda/matmul/one_pass.hpp"
#include "backends/cuda/matmul/tensor.hpp"
#include "backends/gpu/matmul/tiles.hpp"
#include "core/key.hpp"
#include "core/thread_cache.hpp"
#include "core/trace.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::cuda {
namespace {

/// A kernel that reads the inputs as they are and, with split-K, a second that reduces its partial sums.
class DirectRoute {
 public:
  DirectRoute(FmaChoice choice, const Program& program, const char* name, std::int64_t shared_bytes, std::string path)
      : choice_(std::move(choice)), shared_bytes_(shared_bytes), path_(std::move(path)) {
    MatmulPlan& plan = choice_.plan;
    multiply_ = function(plan.c.device(), program, name);
    if (choice_.k_splits > 1)
      reduce_ = function(plan.c.device(), {"backends/cuda/matmul/kernels/plain.cu", choice_.plain_defines()},
                         "matmul_reduce");
    // A route outlives its call, and must not keep that call's memory alive.
    plan.a = plan.b = plan.c = plan.addend = Array();
  }

  void run(const MatmulPlan& plan, const Queue& queue) const {
    FmaChoice choice = choice_;
    choice.plan = plan.geometry.m == choice_.plan.geometry.m ? plan : plan.transposed();
    const MatmulPlan sums = choice.partial_sums(queue);
    launch(queue, multiply_, {{choice.blocks(), choice.k_splits}, {choice.threads()}, shared_bytes_},
           choice.multiply_arguments(sums));
    if (choice.k_splits > 1) {
      launch(
          queue, reduce_,
          {.grid = {choice.reduction_blocks()}, .block = {matmul_plain_threads}, .programmatic_dependent_launch = true},
          choice.reduction_arguments(sums));
    }
    if (TraceWriter::active()) TraceWriter::path(path_);
  }

 private:
  FmaChoice choice_;
  Function multiply_;
  Function reduce_;
  std::int64_t shared_bytes_;
  std::string path_;
};

DirectRoute fma_route(const FmaChoice& choice, const std::string& reason) {
  const std::string path = choice.description() + " (" + reason + ")";
  if (choice.kernel == FmaChoice::Kernel::tiled)
    return {choice,
            {"backends/cuda/matmul/kernels/tiled.cu", fma_defines(choice.plan, choice.tile)},
            "matmul_tiled",
            0,
            path};
  const char* name = choice.kernel == FmaChoice::Kernel::dot ? "matmul_dot" : "matmul_direct";
  return {choice, {"backends/cuda/matmul/kernels/plain.cu", choice.plain_defines()}, name, 0, path};
}

using Route = std::variant<DirectRoute, TensorRoute>;

Route choose_route(const MatmulPlan& plan, bool has_workspace) {
  const Device device = plan.c.device();
  const Properties& gpu = properties(device);
  const std::optional<OnePassChoice> one_pass = choose_one_pass(plan, gpu);
  const FmaChoice fma = choose_fma(plan, device.info());
  const auto tensor = has_workspace
                          ? choose_tensor(plan, gpu, one_pass ? one_pass->microseconds : microseconds_of(fma, gpu))
                          : "no memory for the halves";
  if (const auto* choice = std::get_if<TensorChoice>(&tensor)) return tensor_route(plan, *choice);
  const std::string reason = std::get<const char*>(tensor);
  if (!one_pass) return fma_route(fma, reason);
  const OnePassKernel kernel = one_pass_kernel(*one_pass, gpu);
  return DirectRoute(one_pass->tiling, kernel.program, "matmul_one_pass", kernel.shared_bytes,
                     one_pass->description() + (has_workspace ? "" : " (" + reason + ")"));
}

/// All that a route depends on.
std::string key_of(const MatmulPlan& plan) {
  const auto misalignment = [](const Array& first) { return start_address(first) % 16; };
  const struct {
    MatmulGeometry geometry;
    OutputStrides addend_strides;
    std::array<std::int64_t, 9> others;
  } inputs{plan.geometry,
           plan.addend_strides,
           {plan.c.device().info().index, size_of(plan.c.dtype()), static_cast<std::int64_t>(plan.precision),
            plan.alpha == 1 ? 1 : 0, plan.beta == 0 ? 0 : 1, misalignment(plan.a), misalignment(plan.b),
            misalignment(plan.c), misalignment(plan.addend)}};
  std::string key;
  key.reserve(2 * sizeof inputs);
  append_bytes(key, inputs);
  for (const char* name : {"matmul_path", "matmul_tile", "matmul_one_pass_tile", "matmul_tensor_tile", "matmul_split"})
    key.append(setting(name)).push_back('\0');
  return key;
}

/// Choosing kernels and finding them by name takes longer than a small product runs, and programs repeat their shapes.
std::shared_ptr<const Route> cached_route(const MatmulPlan& plan) {
  return thread_cached(key_of(plan), [&] { return std::make_shared<const Route>(choose_route(plan, true)); });
}

}  // namespace

void execute(const MatmulPlan& plan, const Queue& queue) {
  const ContextScope scope(queue.device);
  const auto route = cached_route(plan);
  if (const auto* direct = std::get_if<DirectRoute>(route.get())) {
    direct->run(plan, queue);
  } else if (!multiply_on_tensor_cores(plan, std::get<TensorRoute>(*route), queue)) {
    std::get<DirectRoute>(choose_route(plan, false)).run(plan, queue);
  }
}

}  // namespace gridstride::cuda
