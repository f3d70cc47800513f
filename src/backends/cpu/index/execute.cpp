#include "backends/plans/index.hpp"

#include "core/trace.hpp"

namespace gridstride::cpu {
namespace {

/// Visits the places of a grid or a block in the order in which a GPU numbers them.
template <class Visit>
void for_each_place(const Dim3& size, const Visit& visit) {
  std::int32_t number = 0;
  for (std::int32_t z = 0; z < size.z; ++z) {
    for (std::int32_t y = 0; y < size.y; ++y) {
      for (std::int32_t x = 0; x < size.x; ++x) visit(Index3{x, y, z}, number++);
    }
  }
}

}  // namespace

void execute(const IndexPlan& plan, const Queue& queue) {
  const int warp_size = queue.device.info().limits.warp_size;
  const auto along = [](std::int32_t block, std::int64_t extent, std::int32_t thread) {
    return static_cast<std::int32_t>(block * extent + thread);
  };
  auto* const records = static_cast<ThreadIndex*>(plan.records.data());
  for_each_place(plan.grid, [&](Index3 block, std::int32_t block_number) {
    for_each_place(plan.block, [&](Index3 thread, std::int32_t thread_number) {
      const std::int32_t global = along(block_number, plan.block.count(), thread_number);
      const Index3 position{along(block.x, plan.block.x, thread.x), along(block.y, plan.block.y, thread.y),
                            along(block.z, plan.block.z, thread.z)};
      records[global] = {global, block, thread, position, thread_number / warp_size, thread_number % warp_size};
    });
  });
  TraceWriter::path("model");
}

}  // namespace gridstride::cpu
