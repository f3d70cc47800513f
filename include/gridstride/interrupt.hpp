#pragma once

#include <chrono>
#include <functional>

namespace gridstride {

/// While it lives, this thread's long operations call `check` about ten times a second, on this thread. To end the
/// operation, throw: the exception reaches the operation's caller once every thread has stopped. An output that was
/// given to the operation is then partly written.
///
/// It covers work on the CPU, reading and writing files, and waiting for a compiler. An operation that ends within a
/// tenth of a second never calls it.
class ScopedInterruptCheck {
 public:
  explicit ScopedInterruptCheck(std::function<void()> check);
  ~ScopedInterruptCheck();
  ScopedInterruptCheck(const ScopedInterruptCheck&) = delete;
  ScopedInterruptCheck& operator=(const ScopedInterruptCheck&) = delete;

 private:
  friend void check_interrupt();
  friend void check_interrupt_now();

  std::function<void()> check_;
  ScopedInterruptCheck* outer_;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace gridstride
