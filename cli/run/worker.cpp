#include "run/worker.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <system_error>

namespace gridstride::cli {
namespace {

[[noreturn]] void become_worker(pid_t parent, int pipe, const std::function<void(const Worker&)>& work) noexcept {
  // An endless kernel must not outlive the command, however that ends.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  sigprocmask(SIG_UNBLOCK, &alarm, nullptr);
  std::signal(SIGALRM, SIG_DFL);
  work(Worker(pipe));
  std::fflush(nullptr);
  // The drivers' own clean-up is slow, and may crash after a fault.
  _exit(0);
}

}  // namespace

void Worker::send(const std::string& line) const { dprintf(pipe_, "%s\n", line.c_str()); }

void Worker::allow(double seconds) {
  const auto microseconds = static_cast<std::int64_t>(std::ceil(seconds * 1e6));
  const itimerval timer{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

int in_worker(const std::function<void(const Worker&)>& work, const std::function<void(const std::string&)>& receive) {
  std::fflush(nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  const pid_t parent = getpid();
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process for the kernel");
  close(ends[child == 0 ? 0 : 1]);
  if (child == 0) become_worker(parent, ends[1], work);

  std::string line;
  std::array<char, 65536> chunk{};
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(read(ends[0], chunk.data(), chunk.size()))) > 0;) {
    for (const char c : std::string_view(chunk.data(), count)) {
      if (c != '\n') {
        line += c;
        continue;
      }
      receive(line);
      line.clear();
    }
  }
  close(ends[0]);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

DivertedOutput::DivertedOutput(To where) : saved_(dup(STDOUT_FILENO)) {
  std::fflush(stdout);
  const int target = where == To::nowhere ? open("/dev/null", O_WRONLY) : dup(STDERR_FILENO);
  dup2(target, STDOUT_FILENO);
  close(target);
}

DivertedOutput::~DivertedOutput() {
  std::fflush(stdout);
  dup2(saved_, STDOUT_FILENO);
  close(saved_);
}

}  // namespace gridstride::cli
