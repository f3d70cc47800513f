#pragma once

#include <cstddef>
#include <functional>

namespace gridstride {

/// One is being consumed, one is being filled, and one absorbs the difference in their pace.
inline constexpr std::size_t read_ahead_stages = 3;

/// Calls `fill` on another thread and `consume` on this one, for each stage in turn, round and round. `fill` returns
/// whether more follows. What it throws is thrown here, after the stages before it have been consumed.
/// Returns false, with nothing done, if the system allows no further thread.
bool read_ahead(const std::function<bool(std::size_t stage)>& fill,
                const std::function<void(std::size_t stage)>& consume);

}  // namespace gridstride
