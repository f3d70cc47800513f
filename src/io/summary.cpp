#include "io/summary.hpp"

#include <array>
#include <bit>

#include "core/visit.hpp"

namespace gridstride {
namespace {

template <class T>
Summary summarize_values(std::span<T> values) {
  Summary summary;
  decltype(widen(T{})) least{};
  decltype(widen(T{})) most{};
  // Each value adds its share, so that the sum of large ones cannot overflow.
  const double share = 1 / static_cast<double>(std::bit_ceil(values.size()));
  double sum = 0;
  for (std::int64_t at = 0; at < std::ssize(values); ++at) {
    const auto value = widen(values[at]);
    if (!std::isfinite(value)) {
      ++(std::isnan(value) ? summary.nans : summary.infinities);
      continue;
    }
    if (summary.finite == 0 || value < least) least = value, summary.least_at = at;
    if (summary.finite == 0 || value > most) most = value, summary.most_at = at;
    sum += share * static_cast<double>(value);
    ++summary.finite;
  }
  summary.least = static_cast<double>(least);
  summary.most = static_cast<double>(most);
  if (summary.finite > 0) {
    summary.mean = std::clamp(sum / (share * static_cast<double>(summary.finite)), summary.least, summary.most);
  }
  return summary;
}

}  // namespace

Summary summarize(const Array& array) {
  require_real(array.dtype(), "a summary or a picture");
  if (array.dtype() == DType::boolean) return summarize(array.astype(DType::u8));
  const Array host = array.to(Device::cpu()).contiguous();
  return visit(host.dtype(), [&]<class T>() { return summarize_values(host.values<T>()); });
}

void io::for_each_block(const Array& array, const std::function<void(std::span<const double>)>& body) {
  if (array.dtype() == DType::boolean) return for_each_block(array.astype(DType::u8), body);
  std::array<double, 4096> block;
  for (std::int64_t start = 0; start < array.size(); start += std::ssize(block)) {
    const std::int64_t count = std::min(array.size() - start, std::ssize(block));
    visit(array.dtype(), [&]<class T>() {
      const T* values = static_cast<const T*>(array.data()) + start;
      for (std::int64_t i = 0; i < count; ++i) block[i] = static_cast<double>(widen(values[i]));
    });
    body(std::span(block).first(count));
  }
}

}  // namespace gridstride
