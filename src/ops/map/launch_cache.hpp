#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/plans/map.hpp"

namespace gridstride {

/// Lets a call like an earlier one on this thread go straight to its launch. On an H100, planning a small `map` takes a
/// third of the host's time.
class LaunchCache {
 public:
  /// The arguments must outlive it.
  LaunchCache(std::string_view expression, const std::vector<NamedArray>& inputs, const MapOptions& options);

  /// The result, if an earlier call differed from this one only in its addresses and its stream.
  std::optional<Array> relaunch() const;

  /// Whether the back end's launch is worth remembering.
  bool applies() const { return !key_.empty(); }
  void insert(const expr::Expression& expression, const Array& out, MapRelaunch relaunch);

 private:
  const std::vector<NamedArray>& inputs_;
  const MapOptions& options_;
  std::string key_;
};

}  // namespace gridstride
