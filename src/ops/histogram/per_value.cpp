#include <cmath>

#include "core/fail.hpp"
#include "gridstride/bins.hpp"

namespace gridstride {
namespace {

constexpr double most_bins_by_value = 1 << 24;

std::optional<Bins> per_value_within(DType type, const std::optional<Range>& range) {
  std::optional<Bins> all = Bins::per_value(type);
  if (!all || !range) return all;
  const double width = range->high - range->low;
  const bool is_whole = range->low == std::floor(range->low) && width == std::floor(width);
  if (!is_whole || width < 1 || width > static_cast<double>(all->count)) return std::nullopt;
  return Bins{static_cast<std::int64_t>(width), range};
}

}  // namespace

std::optional<Bins> Bins::per_value(DType type) {
  if (is_float(type) || size_of(type) > 2) return std::nullopt;
  const std::int64_t count = type == DType::boolean ? 2 : std::int64_t{1} << (8 * size_of(type));
  const std::int64_t least = is_signed_integer(type) ? -count / 2 : 0;
  return Bins{count, Range{static_cast<double>(least), static_cast<double>(least + count)}};
}

std::vector<Bins> per_value_bins(const std::vector<DType>& types, const std::vector<Bins>& bins) {
  if (types.size() != bins.size()) {
    fail(ErrorKind::argument, "histogram: there are bins for {} dimensions, but types for {}", bins.size(),
         types.size());
  }
  std::vector<Bins> by_value;
  double total = 1;
  for (std::size_t d = 0; d < bins.size(); ++d) {
    by_value.push_back(per_value_within(types[d], bins[d].range).value_or(bins[d]));
    total *= static_cast<double>(by_value.back().count);
  }
  return total <= most_bins_by_value ? by_value : bins;
}

}  // namespace gridstride
