#pragma once

#include <atomic>

namespace gridstride {

/// A cancellation point. It throws if the caller's ScopedInterruptCheck does, or if another thread of the same
/// `parallel_for` has thrown. That loop calls it between tasks, so only a long task needs to, every millisecond or so.
void check_interrupt();

/// The same without waiting for the check to be due, for after a system call that a signal cut short.
void check_interrupt_now();

/// While it lives, `check_interrupt` on this thread throws once `failed` is set. What it throws is no std::exception,
/// so that it passes every handler but the loop's own.
class CancelledBy {
 public:
  explicit CancelledBy(const std::atomic<bool>& failed);
  ~CancelledBy();
  CancelledBy(const CancelledBy&) = delete;
  CancelledBy& operator=(const CancelledBy&) = delete;

 private:
  const std::atomic<bool>* outer_;
};

}  // namespace gridstride
