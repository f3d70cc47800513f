#include "common/messages.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "gridstride/plot.hpp"

namespace gridstride::cli {

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // `open` takes the lowest free number. Standard error must work, since LLVM ends a process whose does not.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDOUT_FILENO ? O_RDONLY : O_WRONLY);
  }
}

void write_to_standard_error(std::string_view bytes) noexcept {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(STDERR_FILENO, bytes.begin(), bytes.size()));
    if (written <= 0) break;
    bytes.remove_prefix(written);
  }
  const timespec at_once{};
  if (!bytes.empty()) sigtimedwait(&broken_pipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void tell_text(std::string_view text) { write_to_standard_error(printable_lines(text)); }

}  // namespace gridstride::cli
