#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/map.hpp"

namespace gridstride {

/// Lets a call like an earlier one on this thread go straight to its launch. On CUDA, planning a small `map` takes a
/// third of the host's time.
class MapRepeat {
 public:
  /// The arguments must outlive it.
  MapRepeat(std::string_view expression, const std::vector<NamedArray>& inputs, const MapOptions& options);

  /// The result, if an earlier call differed from this one only in its addresses and its stream.
  std::optional<Array> try_again() const;

  /// Whether the back end's launch is worth remembering.
  bool applies() const { return !key_.empty(); }
  void remember(const expr::Expression& expression, const Array& out, MapRelaunch relaunch);

 private:
  const std::vector<NamedArray>& inputs_;
  const MapOptions& options_;
  std::string key_;
};

}  // namespace gridstride
