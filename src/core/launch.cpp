#include "gridstride/launch.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "gridstride/shape.hpp"

namespace gridstride {
namespace {

struct Axis {
  char name;
  std::int64_t Dim3::* extent;
};
constexpr std::array<Axis, 3> axes{{{'x', &Dim3::x}, {'y', &Dim3::y}, {'z', &Dim3::z}}};

const Axis* axis_over(const Dim3& size, const Dim3& limit) {
  const auto* over = std::ranges::find_if(axes, [&](Axis axis) { return size.*axis.extent > limit.*axis.extent; });
  return over == axes.end() ? nullptr : over;
}

/// As a double, since the three extents that a user types can overflow 64 bits together.
double volume(const Dim3& size) {
  return static_cast<double>(size.x) * static_cast<double>(size.y) * static_cast<double>(size.z);
}

/// Advice on a launch within the limits that has at least as many threads.
Message launch_that_fits(const Dim3& grid, const Dim3& block, const LaunchLimits& limits) {
  Message loop("let each thread handle several elements in a loop");
  if (volume(grid) * volume(block) > 0x1p60) return loop;
  const Dim3 threads{grid.x * block.x, grid.y * block.y, grid.z * block.z};
  Dim3 smaller = block;
  for (const Axis axis : axes) smaller.*axis.extent = std::min(block.*axis.extent, limits.block.*axis.extent);
  while (smaller.count() > limits.threads_per_block) {
    std::int64_t& longest = smaller.x > std::max(smaller.y, smaller.z) ? smaller.x
                            : smaller.y > smaller.z                    ? smaller.y
                                                                       : smaller.z;
    longest = ceil_div(longest, 2);
  }
  const Dim3 widest{std::min(limits.threads_per_block, limits.block.x)};
  for (const auto& [size, fitting] : {std::pair{threads, smaller}, {Dim3{threads.count()}, widest}}) {
    const Dim3 blocks = grid_covering(size, fitting);
    if (axis_over(blocks, limits.grid) == nullptr) {
      return "try " + Advice{Option::grid, blocks} + Advice{Option::block, fitting};
    }
  }
  return loop;
}

}  // namespace

std::string to_string(const Dim3& size) {
  if (size.z != 1) return to_string(Shape{size.x, size.y, size.z});
  return size.y != 1 ? to_string(Shape{size.x, size.y}) : std::to_string(size.x);
}

Dim3 parse_dim3(std::string_view text) {
  Shape extents = parse_shape(text);
  if (extents.size() > 3 || element_count(extents) == 0) {
    fail(ErrorKind::argument, "'{}' is not a launch size; give one to three extents of 1 or more, as in 256 or 16x16",
         text);
  }
  extents.resize(3, 1);
  return {extents[0], extents[1], extents[2]};
}

Dim3 grid_covering(const Dim3& size, const Dim3& block) {
  if (axis_over({1, 1, 1}, block) != nullptr) {
    fail(ErrorKind::argument, "a block of {} has no threads", to_string(block));
  }
  return {ceil_div(size.x, block.x), ceil_div(size.y, block.y), ceil_div(size.z, block.z)};
}

void check_launch(const Dim3& grid, const Dim3& block, const LaunchLimits& limits) {
  if (axis_over({1, 1, 1}, grid) != nullptr || axis_over({1, 1, 1}, block) != nullptr) {
    fail(ErrorKind::argument, "a grid of {} with blocks of {} has no threads; each extent must be 1 or more",
         to_string(grid), to_string(block));
  }
  std::string fault;
  if (volume(block) > static_cast<double>(limits.threads_per_block)) {
    fault = fmt::format("a block of {:.0f} threads is over this device's limit of {}", volume(block),
                        limits.threads_per_block);
  } else if (const Axis* deep = axis_over(block, limits.block)) {
    fault = fmt::format("a block with {} threads along {} is over this device's limit of {}", block.*deep->extent,
                        deep->name, limits.block.*deep->extent);
  } else if (const Axis* wide = axis_over(grid, limits.grid)) {
    fault = fmt::format("a grid with {} blocks along {} is over this device's limit of {}", grid.*wide->extent,
                        wide->name, limits.grid.*wide->extent);
  } else if (volume(grid) * volume(block) > 0x1p60) {
    fault = fmt::format("a launch of {:.3g} threads is over the limit of 2^60", volume(grid) * volume(block));
  } else {
    return;
  }
  fail(ErrorKind::argument, fault + "; " + launch_that_fits(grid, block, limits));
}

}  // namespace gridstride
