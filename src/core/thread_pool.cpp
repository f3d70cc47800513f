#include "core/thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

#include "core/memory_limit.hpp"
#include "core/numbers.hpp"

namespace gridstride {
namespace {

/// Each thread reserves address space for its stack and for a heap of its own. Where that space is limited, the
/// threads get a quarter of it, and the arrays keep the rest.
int affordable(int threads) {
  const std::optional<MemoryLimit> limit = mapping_limit();
  if (!limit) return threads;
  pthread_attr_t defaults;
  std::size_t stack = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &stack);
  pthread_attr_destroy(&defaults);
  const std::int64_t heap = limit->source == MemoryLimit::Source::address_space ? 64 * mib : mib;
  return static_cast<int>(
      std::min<std::int64_t>(threads, limit->bytes / 4 / (static_cast<std::int64_t>(stack) + heap)));
}

/// A signal from outside then reaches one of the program's own threads. A fault stays with the thread that caused it.
sigset_t signals_for_others() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGSYS, SIGPROF}) sigdelset(&signals, own);
  return signals;
}

}  // namespace

ThreadPool& ThreadPool::shared() {
  static ThreadPool* pool = [] {
    // A forked child has none of the threads, so it abandons the parent's pool.
    pthread_atfork(nullptr, nullptr, [] { pool = new ThreadPool; });
    return new ThreadPool;
  }();
  return *pool;
}

void ThreadPool::grow(int threads) {
  if (threads <= most_asked_) return;
  most_asked_ = threads;
  const auto start = [](void* pool) -> void* { static_cast<ThreadPool*>(pool)->serve(); };
  const sigset_t blocked = signals_for_others();
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  for (const int most = affordable(threads); threads_ < most; ++threads_) {
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, start, this) != 0) break;
    pthread_detach(thread);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void ThreadPool::open(Job& job) {
  std::unique_lock lock(mutex_);
  grow(job.seats);
  open_.push_back(&job);
  const bool wants_all = job.seats >= threads_;
  lock.unlock();
  if (wants_all) return invited_.notify_all();
  for (int seat = 0; seat < job.seats; ++seat) invited_.notify_one();
}

void ThreadPool::close(Job& job) {
  const std::scoped_lock lock(mutex_);
  std::erase(open_, &job);
}

bool ThreadPool::wait(const Job& job) {
  // The helpers are usually in their last task, which ends sooner than a sleeping thread wakes.
  const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (job.helping > 0 && std::chrono::steady_clock::now() < until) std::this_thread::yield();
  if (job.helping == 0) return true;
  std::unique_lock lock(mutex_);
  return left_.wait_for(lock, std::chrono::milliseconds(50), [&] { return job.helping == 0; });
}

// Idle threads sleep. Left to spin, they would take milliseconds from whatever the caller does next.
void ThreadPool::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    invited_.wait(lock, [&] { return !open_.empty(); });
    Job& job = *open_.front();
    const int seat = ++job.taken;
    if (seat == job.seats) open_.erase(open_.begin());
    ++job.helping;
    lock.unlock();
    job.help(seat);
    // The job may be gone as soon as its count is zero.
    const bool was_last = --job.helping == 0;
    lock.lock();
    if (was_last) left_.notify_all();
  }
}

}  // namespace gridstride
