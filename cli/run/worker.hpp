#pragma once

#include <functional>
#include <string>

// A stray write on a CPU device is a crash, and a GPU kernel cannot be cancelled, so kernels run in a child process.
namespace gridstride::cli {

/// The child's side.
class Worker {
 public:
  explicit Worker(int pipe) : pipe_(pipe) {}

  /// Hands one line, with no line break in it, to the parent.
  void send(const std::string& line) const;

  /// Ends the process with SIGALRM after `seconds`, unless it is called again first. 0 is never.
  static void allow(double seconds);

 private:
  int pipe_;
};

/// Runs `work` in a child, and `receive` here for each line that it sends. Returns the signal that ended the child,
/// or 0. CUDA and OpenCL do not survive a fork, so this process must have started neither.
int in_worker(const std::function<void(const Worker&)>& work, const std::function<void(const std::string&)>& receive);

/// While it lives, what any code writes to standard output goes to standard error, or nowhere.
class DivertedOutput {
 public:
  enum class To : bool { standard_error, nowhere };

  explicit DivertedOutput(To where);
  ~DivertedOutput();
  DivertedOutput(const DivertedOutput&) = delete;
  DivertedOutput& operator=(const DivertedOutput&) = delete;

 private:
  int saved_;
};

}  // namespace gridstride::cli
