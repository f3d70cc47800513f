#pragma once

#include <string>
#include <vector>

#include "common/arrays.hpp"
#include "gridstride/stream.hpp"

namespace gridstride::cli {

/// The words of a histogram command that say what to count, and what they come to.
struct HistogramRequest {
  std::vector<std::string> sources;
  std::vector<std::string> bins;
  std::vector<std::string> ranges;
  std::vector<std::string> edges;
  std::vector<std::string> weights;
  std::vector<std::string> expressions;
  std::string axis;
  bool joint = false;
  bool bincount = false;
  bool density = false;
  ArrayReader reader;

  void add_to(Command& command);

  /// One for each array that adds to the result.
  std::vector<StreamedSamples> open_inputs();

  /// `types` has one for each dimension.
  std::vector<Bins> bins_for(const std::vector<DType>& types);

  Axes axes() const;

  /// The files of the values and the weights.
  std::vector<std::string> files() const;

 private:
  void prepare_reader();
  /// `word` is an array, or a column of the table `source`.
  StreamedArray open_weights(const std::string& word, const std::string& source);
};

}  // namespace gridstride::cli
