#include "io/image.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/summary.hpp"

namespace gridstride::io {
namespace {

/// Scales `from` over 0..`top`, rounding to nearest. Returns how many values had to be clipped.
template <class Sample>
std::int64_t quantize(const Array& array, Interval from, double top, const Array& into) {
  std::int64_t clipped = 0;
  auto* sample = into.data<Sample>();
  for_each_block(array, [&](std::span<const double> values) {
    for (const double value : values) {
      clipped += value < from.low || value > from.high ? 1 : 0;
      *sample++ = std::isnan(value) ? 0 : static_cast<Sample>(std::lrint(from.fraction(value) * top));
    }
  });
  return clipped;
}

}  // namespace

ImageSize image_size(const Output& output, const Array& array, std::string_view format,
                     std::initializer_list<int> channels) {
  if (array.ndim() < 2 || array.ndim() > 3 || array.size() == 0) {
    output.fail("an image is rows x columns [x channels], with at least one pixel, but the array is {}; write .npy",
                describe(array));
  }
  const ImageSize size{array.shape(0), array.shape(1), array.ndim() == 3 ? array.shape(2) : 1};
  if (std::find(channels.begin(), channels.end(), size.channels) == channels.end()) {
    output.fail("{} cannot hold the {} channels of {}; write {}", format, size.channels, describe(array),
                size.channels <= 4 ? ".png or .npy" : ".npy");
  }
  constexpr std::int64_t max_side = std::numeric_limits<std::int32_t>::max();
  if (std::max(size.rows, size.columns) > max_side) {
    output.fail("an image has at most {} pixels a side, but the array is {}", max_side, describe(array));
  }
  return size;
}

Array integer_samples(const Output& output, const Array& array, bool normalize) {
  const DType type = array.dtype();
  if (!normalize && (type == DType::u8 || type == DType::u16)) return array;

  const Summary summary = summarize(array);
  const bool deep = normalize ? type == DType::u16 : is_integer(type) && summary.most > 255;
  const double top = deep ? 65535 : 255;
  const Interval from = normalize ? Interval{summary.least, summary.most} : Interval{0, is_integer(type) ? top : 1};

  Array samples = Array::empty(array.shape(), deep ? DType::u16 : DType::u8);
  const std::int64_t clipped =
      deep ? quantize<std::uint16_t>(array, from, top, samples) : quantize<std::uint8_t>(array, from, top, samples);
  if (clipped > 0) {
    output.warn(fmt::format("{} of {} values lay outside {:g} to {:g} and were clipped", clipped, array.size(),
                            from.low, from.high) +
                (normalize ? Message() : "; " + Advice{Option::normalize, true} + " stretches them to fit"));
  }
  if (summary.nans > 0) output.warn("{} of {} values were NaN, and became 0", summary.nans, array.size());
  return samples;
}

Array float_samples(const Array& array, bool normalize) {
  if (!normalize) return array.astype(DType::f32);
  const Summary summary = summarize(array);
  const Interval from{summary.least, summary.most};
  Array samples = Array::empty(array.shape(), DType::f32);
  auto* sample = samples.data<float>();
  for_each_block(array, [&](std::span<const double> values) {
    for (const double value : values) *sample++ = static_cast<float>(from.fraction(value));
  });
  return samples;
}

}  // namespace gridstride::io
