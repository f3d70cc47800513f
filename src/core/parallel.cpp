#include "core/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/numbers.hpp"
#include "core/thread_pool.hpp"
#include "gridstride/settings.hpp"

namespace gridstride {
namespace {

constexpr std::int64_t max_threads = 4096;

thread_local bool in_parallel_body = false;

struct Loop {
  std::int64_t tasks;
  const std::function<void(std::int64_t, int)>& body;
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;

  /// Keeps the first exception of all the threads.
  template <class Work>
  void attempt(const Work& work) noexcept {
    const CancelledBy others(failed);
    try {
      work();
    } catch (...) {
      next = tasks;
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }

  void work_through(int worker) noexcept {
    in_parallel_body = true;
    attempt([&] {
      for (std::int64_t task = next++; task < tasks; task = next++) {
        check_interrupt();
        body(task, worker);
      }
    });
    in_parallel_body = false;
  }
};

}  // namespace

int thread_count() {
  static const int processors = [] {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  }();
  const std::int64_t threads = integer_setting("threads").value_or(processors);
  if (threads < 1 || threads > max_threads) {
    fail(ErrorKind::argument, "GRIDSTRIDE_THREADS is {}; it must be from 1 to {}", threads, max_threads);
  }
  return static_cast<int>(threads);
}

void parallel_for(std::int64_t tasks, const std::function<void(std::int64_t, int)>& body) {
  const int threads = tasks <= 1 || in_parallel_body ? 1 : thread_count();
  if (threads == 1) {
    for (std::int64_t task = 0; task < tasks; ++task) {
      check_interrupt();
      body(task, 0);
    }
    return;
  }
  Loop loop{tasks, body};
  ThreadPool::Job job{.help = [&loop](int helper) { loop.work_through(helper); },
                      .seats = static_cast<int>(std::min<std::int64_t>(tasks, threads)) - 1};
  ThreadPool& pool = ThreadPool::shared();
  pool.open(job);
  loop.work_through(0);
  pool.close(job);
  while (!pool.wait(job)) loop.attempt(check_interrupt);
  if (loop.failure) std::rethrow_exception(loop.failure);
}

void parallel_ranges(std::int64_t count, std::int64_t grain,
                     const std::function<void(std::int64_t, std::int64_t, int)>& body) {
  parallel_for(ceil_div(count, grain),
               [&](std::int64_t task, int worker) { body(task * grain, std::min(count, (task + 1) * grain), worker); });
}

}  // namespace gridstride
