#include "core/layout.hpp"

#include <algorithm>

namespace gridstride {

Layout Layout::collapsed() const {
  Layout result{{}, std::vector<Strides>(strides.size())};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool continues = !result.shape.empty();
    for (std::size_t view = 0; continues && view < strides.size(); ++view) {
      continues = result.strides[view].back() == strides[view][axis] * shape[axis];
    }
    if (!continues) {
      result.shape.push_back(1);
      for (Strides& steps : result.strides) steps.push_back(0);
    }
    result.shape.back() *= shape[axis];
    for (std::size_t view = 0; view < strides.size(); ++view) result.strides[view].back() = strides[view][axis];
  }
  if (result.shape.empty()) return {{1}, std::vector<Strides>(strides.size(), Strides{1})};
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const auto fits = [](std::int64_t extent, std::int64_t wanted) { return extent == wanted || extent == 1; };
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), fits);
}

std::int64_t offset_of(std::int64_t flat, const Shape& shape, const Strides& strides) {
  std::int64_t offset = 0;
  for (std::size_t axis = shape.size(); axis-- > 0 && flat > 0; flat /= shape[axis]) {
    offset += flat % shape[axis] * strides[axis];
  }
  return offset;
}

std::string format_index(std::int64_t flat, const Shape& shape) {
  std::string text;
  for (const std::int64_t step : contiguous_strides(shape)) {
    text += (text.empty() ? "" : ", ") + std::to_string(flat / step);
    flat %= step;
  }
  return "[" + text + "]";
}

}  // namespace gridstride
