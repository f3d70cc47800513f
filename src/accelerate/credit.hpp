#pragma once

#include <atomic>

#include "core/attempt.hpp"
#include "core/trace.hpp"

namespace gridstride::accelerate {

/// Lets a process compile only with time that gridstride has saved it, or would have saved. So a short program never
/// waits for the compiler, and a long one loses about twice the compiler's time, at most.
class Credit {
 public:
  struct NotYetPaid {};

  static constexpr double seconds_per_kernel = 1.5;

  void add(double seconds) { seconds_ += seconds; }
  bool pays_for_a_kernel() const { return seconds_ >= seconds_per_kernel; }
  int kernels_compiled() const { return kernels_; }

  /// Throws NotYetPaid, or runs the compiler and charges its time.
  std::string compile(const Attempt::Compile& run) {
    // The price is set aside first, so that other threads do not spend it too.
    if (seconds_.fetch_sub(seconds_per_kernel) < seconds_per_kernel) {
      add(seconds_per_kernel);
      throw NotYetPaid{};
    }
    const Stopwatch watch;
    std::string image = run();
    add(seconds_per_kernel - watch.seconds());
    ++kernels_;
    return image;
  }

 private:
  std::atomic<double> seconds_ = 0;
  std::atomic<int> kernels_ = 0;
};

}  // namespace gridstride::accelerate
