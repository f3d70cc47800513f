#pragma once

#include <cstdint>
#include <functional>

#include "backends/plans/dispatch.hpp"
#include "core/arguments.hpp"
#include "core/layout.hpp"
#include "expr/expression.hpp"

namespace gridstride {

enum class MapPath : std::uint8_t {
  packed,   ///< in the output's order, several elements to an access where alignment allows
  strided,  ///< in the output's order, one element to an access
  tiled,    ///< in tiles of the last two axes, because an input runs along the other one than the output
};

/// Launches a plan's kernel again on other arrays of the same form. `arrays` holds the inputs and then the output.
using MapRelaunch = std::function<void(Arguments& arrays, const Queue& queue)>;

struct MapPlan {
  expr::Binding binding;
  /// Not empty. An input that shares its memory is the very same view.
  Array out;
  /// The binding's views and then the output's, in the fewest axes. The output's closest neighbours lie along the last.
  Layout layout;
  MapPath path = MapPath::packed;
  MapRelaunch* relaunch = nullptr;  ///< a back end that can launch again says how here

  /// Whether an input's closest neighbours lie along the second last axis.
  bool is_transposed(std::size_t input) const {
    const Strides& strides = layout.strides[input];
    return strides.size() > 1 && strides.end()[-2] != 0 && std::abs(strides.end()[-2]) < std::abs(strides.back());
  }
};

/// A GPU kernel takes a stride for each view and axis as an argument, and has room for this many.
inline constexpr std::size_t max_map_strides = 256;

/// The widest access of any kernel, so that only an address's remainder by this can affect a launch.
inline constexpr int max_map_pack_bytes = 16;

GRIDSTRIDE_DECLARE_OPERATION(MapPlan)

}  // namespace gridstride
