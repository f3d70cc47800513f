#include "core/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/numbers.hpp"
#include "core/trace.hpp"
#include "gridstride/settings.hpp"

namespace gridstride {
namespace {

constexpr double default_compile_seconds = 120;

/// A file in memory, with no name, which is gone when it is closed.
class Scratch {
 public:
  explicit Scratch(std::string_view text = "") {
    // Where a standard stream is closed, a new descriptor takes its number, and would be mistaken for it.
    const int opened = memfd_create("gridstride", MFD_CLOEXEC);
    descriptor_ = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const bool written = descriptor_ >= 0 && pwrite(descriptor_, text.begin(), text.size(), 0) == std::ssize(text);
    const int error = errno;
    close(opened);
    if (written) return;
    close(descriptor_);
    fail(ErrorKind::file, "cannot write a temporary file for another program: {}", std::strerror(error));
  }
  ~Scratch() { close(descriptor_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  int descriptor() const { return descriptor_; }

  std::string text() const {
    std::string text(std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0), '\0');
    text.resize(std::max<ssize_t>(pread(descriptor_, text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  int descriptor_;
};

struct Start {
  char* const* arguments;
  std::array<int, 3> streams;
  pid_t parent;
  int error = 0;
};

/// Runs in the parent's memory until the program replaces it, so none of the parent's signal handlers may.
[[gnu::no_sanitize_address]] int become_program(void* plan) {
  Start& start = *static_cast<Start*>(plan);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != start.parent) return 1;
  for (int stream = 0; stream < 3; ++stream) dup2(start.streams[stream], stream);
  // Ctrl-C goes to the whole process group, and is the parent's to answer.
  setpgid(0, 0);
  execvp(start.arguments[0], start.arguments);
  start.error = errno;
  return 1;
}

/// As posix_spawn, which has no way to tie a child's life to its parent's. The child keeps every signal blocked.
pid_t spawn(Start& start) {
  std::vector<std::max_align_t> stack(256 * kib / sizeof(std::max_align_t));
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t child = clone(become_program, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &start);
  if (child < 0) start.error = errno;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return child;
}

/// The process groups of the programs that are running. A signal handler reads them.
constinit std::array<std::atomic<pid_t>, 256> running{};

void replace_running(pid_t old_id, pid_t new_id) {
  for (std::atomic<pid_t>& entry : running) {
    if (pid_t expected = old_id; entry.compare_exchange_strong(expected, new_id)) return;
  }
}

/// Kills a program that has not ended by itself, with any that it started.
class Child {
 public:
  explicit Child(pid_t id) : id_(std::max(id, 0)) { replace_running(0, id_); }
  ~Child() {
    if (id_ <= 0) return;
    kill(-id_, SIGKILL);
    replace_running(id_, 0);
    TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  bool has_ended(int& status) {
    if (waitpid(id_, &status, WNOHANG) != 0) replace_running(std::exchange(id_, 0), 0);
    return id_ == 0;
  }

 private:
  pid_t id_;
};

}  // namespace

double compile_time_limit() {
  const std::string text = setting("compile_timeout");
  if (text.empty()) return default_compile_seconds;
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || *end != '\0' || !(seconds > 0)) {
    fail(ErrorKind::argument, "GRIDSTRIDE_COMPILE_TIMEOUT must be a number of seconds above 0, not '{}'", text);
  }
  return seconds;
}

void fail_compile_time_limit(std::string_view file) {
  fail(ErrorKind::compile,
       "compiling {} was stopped after {} s; look for a template, a macro or an unrolled loop that expands without "
       "end, or raise GRIDSTRIDE_COMPILE_TIMEOUT",
       file, compile_time_limit());
}

void kill_running_programs() noexcept {
  for (const pid_t group : running) {
    if (group > 0) kill(-group, SIGKILL);
  }
}

ProgramResult run_program(std::vector<std::string> words, std::string_view input, double seconds) {
  const std::array streams{Scratch(input), Scratch(), Scratch()};
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
  Start start{arguments.data(), {streams[0].descriptor(), streams[1].descriptor(), streams[2].descriptor()}, getpid()};
  Child child(spawn(start));
  ProgramResult result{.start_error = start.error};
  if (result.start_error != 0) return result;

  for (const Stopwatch clock; !child.has_ended(result.status);) {
    result.timed_out = clock.seconds() > seconds;
    if (result.timed_out) return result;
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  result.output = streams[STDOUT_FILENO].text();
  result.errors = streams[STDERR_FILENO].text();
  return result;
}

}  // namespace gridstride
