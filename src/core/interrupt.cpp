#include "core/interrupt.hpp"

#include <utility>

#include "gridstride/interrupt.hpp"

namespace gridstride {
namespace {

using Clock = std::chrono::steady_clock;

// Python's check takes the GIL, which a busy thread may keep for 5 ms.
constexpr std::chrono::milliseconds between_checks(100);

thread_local ScopedInterruptCheck* innermost = nullptr;
thread_local const std::atomic<bool>* loop_failed = nullptr;

struct Cancelled {};

}  // namespace

ScopedInterruptCheck::ScopedInterruptCheck(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(innermost, this)), due_(Clock::now() + between_checks) {}

ScopedInterruptCheck::~ScopedInterruptCheck() { innermost = outer_; }

CancelledBy::CancelledBy(const std::atomic<bool>& failed) : outer_(std::exchange(loop_failed, &failed)) {}

CancelledBy::~CancelledBy() { loop_failed = outer_; }

void check_interrupt() {
  if (loop_failed != nullptr && loop_failed->load(std::memory_order_relaxed)) throw Cancelled();
  if (innermost != nullptr && Clock::now() >= innermost->due_) check_interrupt_now();
}

void check_interrupt_now() {
  for (ScopedInterruptCheck* scope = innermost; scope != nullptr; scope = scope->outer_) {
    scope->due_ = Clock::now() + between_checks;
    if (scope->check_) scope->check_();
  }
}

}  // namespace gridstride
