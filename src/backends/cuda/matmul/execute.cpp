#include "backends/plans/matmul.hpp"

#include <array>
#include <memory>

#include "backends/cuda/matmul/route.hpp"
#include "core/any_setting.hpp"
#include "core/key.hpp"
#include "core/thread_cache.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::cuda {
namespace {

class LoadedRoute {
 public:
  LoadedRoute(const MatmulPlan& plan, bool has_scratch)
      : route_(choose_route(plan, plan.c.device().info(), properties(plan.c.device()), has_scratch)) {
    for (const KernelName& kernel : route_->kernels())
      functions_.push_back(function(plan.c.device(), kernel.program, kernel.name));
  }

  bool run(const MatmulPlan& plan, const Queue& queue) const { return route_->run(plan, functions_, queue); }

 private:
  std::unique_ptr<Route> route_;
  std::vector<Function> functions_;
};

/// All that a route depends on.
std::string key_of(const MatmulPlan& plan) {
  const auto misalignment = [](const Array& first) { return start_address(first) % 16; };
  const struct {
    MatmulGeometry geometry;
    OutputStrides addend_strides;
    std::array<std::int64_t, 10> others;
  } inputs{plan.geometry,
           plan.addend_strides,
           {plan.c.device().info().index, static_cast<std::int64_t>(plan.c.dtype()),
            static_cast<std::int64_t>(plan.precision), plan.alpha == 1 ? 1 : 0, plan.beta == 0 ? 0 : 1,
            plan.is_symmetric() ? 1 : 0, misalignment(plan.a), misalignment(plan.b), misalignment(plan.c),
            misalignment(plan.addend)}};
  std::string key;
  key.reserve(2 * sizeof inputs);
  append_bytes(key, inputs);
  if (!may_have_settings("MATMUL_")) return key;
  for (const char* name : {"matmul_path", "matmul_tile", "matmul_one_pass_tile", "matmul_tensor_tile", "matmul_split",
                           "matmul_16_bit_tile"})
    key.append(setting(name)).push_back('\0');
  return key;
}

}  // namespace

void execute(const MatmulPlan& plan, const Queue& queue) {
  const ContextScope scope(queue.device);
  // Choosing kernels and finding them by name takes longer than a small product runs, and programs repeat their shapes.
  const auto route = thread_cached(key_of(plan), [&] { return std::make_shared<const LoadedRoute>(plan, true); });
  if (!route->run(plan, queue)) LoadedRoute(plan, false).run(plan, queue);
}

}  // namespace gridstride::cuda
