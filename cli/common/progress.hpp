#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace gridstride::cli {

/// A bar on standard error, if that is a terminal and the work lasts long enough to wonder. It goes when this does.
class Progress {
 public:
  /// A `total` of zero is unknown.
  Progress(std::string label, std::int64_t total);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// `done` is the bytes so far.
  void show(std::int64_t done);

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  std::int64_t total_;
  bool shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_ = start_;
};

}  // namespace gridstride::cli
