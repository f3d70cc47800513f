#include "histogram/input.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "gridstride/error.hpp"
#include "histogram/batches.hpp"

namespace gridstride::cli {

HistogramArray::HistogramArray(std::string name, std::function<ChunkReader()> open)
    : name_(std::move(name)),
      open_(std::move(open)),
      reader_(open_()),
      dtype_(reader_->dtype()),
      shape_(reader_->shape()),
      column_names_(reader_->column_names()),
      is_pipe_(!reader_->can_rewind()) {
  if (reader_->format().empty()) whole();
}

ChunkReader& HistogramArray::reader() {
  if (!reader_) {
    reader_ = whole_ ? ChunkReader(*whole_) : open_();
  } else if (was_read_) {
    reader_->rewind();
  }
  was_read_ = true;
  return *reader_;
}

const Array& HistogramArray::whole() {
  if (whole_) return *whole_;
  whole_ = reader().read_all();
  reader_.reset();
  shape_ = whole_->shape();
  is_pipe_ = false;
  return *whole_;
}

void HistogramArray::close() {
  if (!is_pipe_) reader_.reset();
}

std::int64_t HistogramInput::bytes() const {
  std::int64_t total = 0;
  for (const HistogramArray& array : arrays)
    total += array.shape() ? element_count(*array.shape()) * size_of(array.dtype()) : 0;
  return total;
}

Samples HistogramInput::samples_of(const std::vector<Array>& elements) const {
  Samples samples{.expressions = expressions};
  if (has_weights) samples.weights = elements.back();
  if (columns_are_dimensions) {
    for (std::int64_t k = 0; k < elements[0].shape(-1); ++k) samples.inputs.push_back({"", elements[0].select(-1, k)});
    return samples;
  }
  for (std::size_t k = 0; k < elements.size() - (has_weights ? 1 : 0); ++k)
    samples.inputs.push_back({arrays[k].name(), elements[k]});
  return samples;
}

Samples HistogramInput::whole() {
  std::vector<Array> elements;
  elements.reserve(arrays.size());
  for (HistogramArray& array : arrays) elements.push_back(array.whole());
  return samples_of(elements);
}

Samples HistogramInput::none() const {
  std::vector<Array> elements;
  elements.reserve(arrays.size());
  for (const HistogramArray& array : arrays) elements.push_back(Array::empty({0, 1}, array.dtype()));
  if (columns_are_dimensions) {
    elements.front() = Array::empty({0, 1, arrays[0].shape()->back()}, arrays[0].dtype());
  }
  return samples_of(elements);
}

bool HistogramInput::uses_coordinates() const {
  constexpr std::array<std::string_view, 5> coordinates{"i", "row", "col", "rows", "cols"};
  for (std::string text : expressions) {
    std::ranges::replace_if(text, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; }, ' ');
    for (const std::string_view name : coordinates) {
      const bool is_hidden = std::ranges::count(arrays, name, &HistogramArray::name) > 0;
      if (!is_hidden && (" " + text + " ").find(fmt::format(" {} ", name)) != std::string::npos) return true;
    }
  }
  return false;
}

std::optional<Shape> HistogramInput::sample_shape(std::size_t array) const {
  std::optional<Shape> shape = arrays[array].shape();
  if (array == 0 && columns_are_dimensions) shape->pop_back();
  return shape;
}

/// Unknown if a pipe's length is. The library would check a batch's shapes, but not those of the whole arrays.
std::optional<Shape> HistogramInput::common_shape() const {
  std::optional<Shape> common = sample_shape(0);
  for (std::size_t k = 1; k < arrays.size() && common; ++k) {
    const std::optional<Shape> shape = sample_shape(k);
    if (!shape) return std::nullopt;
    if (!expressions.empty()) {
      common = broadcast_shapes(*common, *shape);
    } else if (*common != (has_weights && k + 1 == arrays.size() ? broadcast_shapes(*common, *shape) : *shape)) {
      throw Error(ErrorKind::argument,
                  fmt::format("histogram: the arrays must have one shape, but the first is {} and another {}",
                              to_string(*common), to_string(*shape)));
    }
  }
  return common;
}

void HistogramInput::stream(std::int64_t batch_bytes,
                            const std::function<void(const Samples&, std::int64_t)>& consume) {
  const std::optional<Shape> shape = common_shape();
  // A coordinate would start again in each batch.
  if (uses_coordinates() || (shape && (bytes() <= batch_bytes || element_count(*shape) == 0))) {
    return consume(whole(), bytes());
  }

  // Arrays with an element for each sample are streamed. Smaller ones, such as a dark frame, are held.
  std::vector<Feed> feeds;
  std::int64_t sample_bytes = 0;
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    const bool is_held = shape ? sample_shape(k) != shape : sample_shape(k) && element_count(*sample_shape(k)) == 1;
    const Shape columns = k == 0 && columns_are_dimensions ? Shape{arrays[0].shape()->back()} : Shape{};
    feeds.push_back(is_held ? Feed{.held = arrays[k].whole()} : Feed{&arrays[k].reader(), columns});
    sample_bytes += element_count(columns) * size_of(arrays[k].dtype());
  }
  read_in_batches(feeds, shape, std::max<std::int64_t>(batch_bytes / sample_bytes, 1), [&](const Batch& batch) {
    Samples samples = samples_of(batch.elements);
    if (shape) samples.piece = Piece{*shape, batch.first};
    consume(samples, batch.bytes);
  });
}

}  // namespace gridstride::cli
