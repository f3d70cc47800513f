#include "backends/plans/folded_rows.hpp"

#include <algorithm>

namespace gridstride {

FoldedRows::FoldedRows(const SampleSource& source, std::int64_t most_channels)
    : rows(source.rows), along(source.along) {
  const std::int64_t interleaved = rows.shape.back();
  const bool alternate =
      std::ranges::all_of(rows.strides, [](const Strides& view) { return view.back() == 1; }) &&
      std::ranges::all_of(along.strides, [&](const Strides& view) { return view.back() == interleaved; });
  if (!alternate || interleaved <= 1 || interleaved > most_channels) return;
  channels = interleaved;
  rows.shape.back() = 1;
  rows = rows.collapsed();
  along.shape.back() *= channels;
  for (Strides& view : along.strides) view.back() = 1;
}

}  // namespace gridstride
