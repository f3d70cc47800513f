#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace gridstride {

/// 128 bits, in hexadecimal.
std::string digest_of(std::string_view bytes);

/// Empty when the cache is off.
std::string cache_folder();

/// One compiled kernel on disk. The cache only saves time, so nothing here throws over a file.
class CacheEntry {
 public:
  /// `key` must hold all that the result depends on: source, options, compiler and device.
  CacheEntry(std::initializer_list<std::string_view> key);

  /// Nothing when the entry is missing or damaged.
  std::optional<std::string> read() const;
  void write(std::string_view bytes) const;

  std::string read_or_build(const std::function<std::string()>& build) const;

 private:
  std::string path_;  ///< empty when the cache is off
};

}  // namespace gridstride
