#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gridstride/device.hpp"
#include "gridstride/launch.hpp"
#include "gridstride/verdict.hpp"

namespace gridstride {

inline constexpr std::int64_t max_index_threads = std::int64_t{1} << 22;

/// A place in a grid or a block, counted from zero.
struct Index3 {
  std::int32_t x = 0;
  std::int32_t y = 0;
  std::int32_t z = 0;

  bool operator==(const Index3&) const = default;
};

/// What one thread of a launch saw.
struct ThreadIndex {
  std::int32_t global = 0;  ///< the block's number times its size, plus the thread's number; x counts fastest
  Index3 block;
  Index3 thread;
  Index3 position;        ///< block * block size + thread, along each axis: the column, the row and the layer
  std::int32_t warp = 0;  ///< within the block
  std::int32_t lane = 0;

  bool operator==(const ThreadIndex&) const = default;
};

struct IndexOptions {
  std::optional<Dim3> size{};  ///< of the data that the launch is for, x first
  Device device{};
  Stream stream{};
};

struct IndexTable {
  Dim3 grid;
  Dim3 block;
  std::optional<Dim3> size;
  int warp_size = 32;
  std::vector<ThreadIndex> threads;  ///< all of them, in the order of `global`

  /// Whether the size has rows, so that a thread finds its element by `position` and not by `global`.
  bool has_rows() const { return size && (size->y > 1 || size->z > 1); }

  /// The index in memory of the thread's element. Nothing for a thread past the size, which a kernel must guard
  /// against.
  std::optional<std::int64_t> element(const ThreadIndex& thread) const;
};

/// Launches a kernel in which each thread writes down who it is. The CPU models CUDA's limits and its 32-lane warps.
IndexTable index(const Dim3& grid, const Dim3& block, const IndexOptions& options = {});

Verdict verify_index(const IndexTable& table);

/// The launch as an SVG document: a colour for each block, a shade for each warp, and grey past the size.
std::string index_svg(const IndexTable& table);

}  // namespace gridstride
