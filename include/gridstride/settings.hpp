#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gridstride {

/// The value of a setting such as "matmul_path": the innermost ScopedSetting on this thread, or else the
/// environment variable GRIDSTRIDE_MATMUL_PATH. Empty when there is neither.
std::string setting(std::string_view name);

/// The same, for a setting that must be a whole number.
std::optional<std::int64_t> integer_setting(std::string_view name);

/// Overrides a setting on the calling thread while it lives.
class ScopedSetting {
 public:
  ScopedSetting(std::string name, std::string value);
  ~ScopedSetting();
  ScopedSetting(const ScopedSetting&) = delete;
  ScopedSetting& operator=(const ScopedSetting&) = delete;

  /// The calling thread's overrides, outermost first, as names and values.
  static std::vector<std::pair<std::string, std::string>> in_force();

 private:
  friend std::string setting(std::string_view name);

  std::string name_;
  std::string value_;
  const ScopedSetting* outer_;
};

}  // namespace gridstride
