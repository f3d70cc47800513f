#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

namespace gridstride {

/// Threads that help whoever asks. A job must be one that its owner could finish alone, since the system may refuse
/// to start a thread, and those that there are may be busy.
class ThreadPool {
 public:
  struct Job {
    std::function<void(int helper)> help;  ///< called with 1, 2 ... up to `seats`; it must not throw
    int seats = 0;
    int taken = 0;
    std::atomic<int> helping = 0;
  };

  /// The process's pool. A forked child gets a new one.
  static ThreadPool& shared();

  /// Invites up to `job.seats` threads.
  void open(Job& job);

  /// Lets no more threads join.
  void close(Job& job);

  /// Waits a moment for the helpers of a closed job, and says whether they have all left it.
  bool wait(const Job& job);

 private:
  void grow(int threads);
  [[noreturn]] void serve();

  std::mutex mutex_;
  std::condition_variable invited_;
  std::condition_variable left_;
  std::vector<Job*> open_;
  int threads_ = 0;
  int most_asked_ = 0;
};

}  // namespace gridstride
