#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/arrays.hpp"
#include "gridstride/histogram.hpp"

// What the histogram command counts, from memory or streamed.
namespace gridstride::cli {

/// One ARRAY argument. Its type and shape are known from the start, and its elements are read when wanted.
class HistogramArray {
 public:
  HistogramArray(std::string name, std::function<ChunkReader()> open);

  const std::string& name() const { return name_; }
  DType dtype() const { return dtype_; }
  const std::optional<Shape>& shape() const { return shape_; }
  const std::vector<std::string>& column_names() const { return column_names_; }
  bool is_pipe() const { return is_pipe_; }
  bool is_in_memory() const { return whole_.has_value(); }

  /// At the first element.
  ChunkReader& reader();
  const Array& whole();

  /// Lets go of a file until it is next wanted, so that any number of them can be named.
  void close();

 private:
  std::string name_;
  std::function<ChunkReader()> open_;
  std::optional<ChunkReader> reader_;
  std::optional<Array> whole_;
  bool was_read_ = false;
  DType dtype_;
  std::optional<Shape> shape_;
  std::vector<std::string> column_names_;
  bool is_pipe_;
};

/// Arrays that are read side by side: dimensions or an expression's inputs, and then perhaps weights.
struct HistogramInput {
  std::vector<HistogramArray> arrays;
  std::vector<std::string> expressions;
  bool has_weights = false;
  bool columns_are_dimensions = false;  ///< of the first array, as in numpy.histogramdd

  /// Zero for a pipe of unknown length.
  std::int64_t bytes() const;

  Samples whole();

  /// No samples, of the right types.
  Samples none() const;

  /// Hands over all the samples in batches of about `batch_bytes`, while another thread reads ahead.
  /// `consume` also gets the bytes that were read for the batch.
  void stream(std::int64_t batch_bytes, const std::function<void(const Samples&, std::int64_t)>& consume);

 private:
  Samples samples_of(const std::vector<Array>& elements) const;
  bool uses_coordinates() const;
  std::optional<Shape> sample_shape(std::size_t array) const;
  std::optional<Shape> common_shape() const;
};

}  // namespace gridstride::cli
