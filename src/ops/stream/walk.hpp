#pragma once

#include "gridstride/stream.hpp"

namespace gridstride {

/// One of the arrays of a walk.
struct Feed {
  StreamedArray array;
  int inner_axes = 0;  ///< its last axes, which are never cut, such as a table's columns

  /// The other axes, which broadcast against the walk's shape.
  std::optional<Shape> outer_shape() const;
  Shape inner_shape() const;
};

/// Arrays that are read side by side.
struct Walk {
  std::vector<Feed> feeds{};
  std::optional<Shape> shape{};   ///< unknown for flat lists that end when they end
  bool may_cut = true;            ///< otherwise the whole is the only slab
  bool may_reorder = false;       ///< slabs may follow the order in which the largest file is stored
  std::int64_t result_bytes = 0;  ///< for each element, of memory that the consumer needs
  const char* operation = "";     ///< starts a message, as in "histogram: "
};

using SlabConsumer = std::function<void(const Slab&, const std::vector<Array>& parts)>;

/// One reading of all the data, which may take several walks. It reports progress, and heeds a request to stop.
class Pass {
 public:
  /// `device` is where the slabs are bound for.
  Pass(SlabProgress::Pass kind, const std::vector<Walk>& walks, const SlabOptions& options, Device device);

  void walk(const Walk& walk, const SlabConsumer& consume);

 private:
  void walk_whole(const Walk& walk, const SlabConsumer& consume);
  void advance(std::int64_t bytes);
  void heed_stop() const;

  const SlabOptions& options_;
  std::int64_t slab_bytes_;
  SlabProgress progress_;
};

/// A pass of one walk.
void walk_slabs(const Walk& walk, const SlabOptions& options, Device device, const SlabConsumer& consume);

/// Refuses an array that cannot be written to.
const Array& memory_to_write(const StreamedArray& out, const char* operation);

}  // namespace gridstride
