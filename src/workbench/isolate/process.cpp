#include "workbench/isolate/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <system_error>
#include <thread>

#include "core/fail.hpp"
#include "core/trace.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::workbench {
namespace {

constexpr int milliseconds_between_looks = 20;
// A process closes its socket a little before it can be waited for.
constexpr double seconds_of_grace = 5;

std::string library_folder() {
  Dl_info symbol{};
  void* library = nullptr;
  std::array<char, PATH_MAX> folder{};
  dladdr1(reinterpret_cast<void*>(&serve_isolated_runs), &symbol, &library, RTLD_DL_LINKMAP);
  dlinfo(library, RTLD_DI_ORIGIN, folder.data());
  return folder.data();
}

/// Empty if there is none.
std::string find_worker_program() {
  if (std::string chosen = setting("worker"); !chosen.empty()) return chosen;
  const std::string folder = library_folder();
  // A build or a wheel, then an installation in lib or in lib/ARCHITECTURE.
  for (const char* path : {"/gridstride", "/../bin/gridstride", "/../../bin/gridstride"}) {
    if (access((folder + path).c_str(), X_OK) == 0) return folder + path;
  }
  return "";
}

std::string worker_program() {
  if (std::string found = find_worker_program(); !found.empty()) return found;
  fail(ErrorKind::device,
       "an isolated run needs the gridstride command, which is not in {} or in the bin folder beside it; name it in "
       "GRIDSTRIDE_WORKER",
       library_folder());
}

[[noreturn]] void fail_to_start(const std::string& program, int error) {
  fail(ErrorKind::device, "cannot start {} to run the kernel: {}", program, std::generic_category().message(error));
}

}  // namespace

bool has_worker_program() { return !find_worker_program().empty(); }

WorkerProcess::Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

// Where a standard stream is closed, a new descriptor takes its number, and would be mistaken for it.
void WorkerProcess::Descriptor::take(int opened) {
  number = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(opened);
}

WorkerProcess::WorkerProcess(Print print) : print_(std::move(print)) {
  const std::string program = worker_program();
  Descriptor its_socket;
  Descriptor its_output;
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start(program, errno);
  socket_.take(ends[0]);
  its_socket.take(ends[1]);
  if (print_) {
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start(program, errno);
    output_.take(ends[0]);
    its_output.take(ends[1]);
    fcntl(output_.number, F_SETFL, O_NONBLOCK);
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, its_socket.number, STDIN_FILENO);
  if (print_) posix_spawn_file_actions_adddup2(&actions, its_output.number, STDOUT_FILENO);
  std::string name = "gridstride";
  std::string mode = "--worker";
  const std::array<char*, 3> words{name.data(), mode.data(), nullptr};
  const int error = posix_spawn(&id_, program.c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail_to_start(program, error);
}

WorkerProcess::~WorkerProcess() {
  print_ = nullptr;
  end(false);
}

bool WorkerProcess::has_news() {
  std::array<pollfd, 2> watched{{{socket_.number, POLLIN}, {output_.number, POLLIN}}};
  poll(watched.data(), watched.size(), milliseconds_between_looks);
  pass_on_output();
  return watched[0].revents != 0;
}

void WorkerProcess::pass_on_output() {
  if (!print_) return;
  // One read takes all that a pipe can hold, so a kernel that prints for ever cannot keep its caller here.
  std::string text(fcntl(output_.number, F_GETPIPE_SZ), '\0');
  if (const ssize_t count = read(output_.number, text.data(), text.size()); count > 0) {
    print_(std::string_view(text).substr(0, count));
  }
}

int WorkerProcess::end(bool grace) {
  const pid_t id = std::exchange(id_, 0);
  if (id == 0) return 0;
  int status = 0;
  const Stopwatch clock;
  while (waitpid(id, &status, WNOHANG) == 0) {
    if (!grace || clock.seconds() > seconds_of_grace) {
      kill(id, SIGKILL);
      TEMP_FAILURE_RETRY(waitpid(id, nullptr, 0));
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  pass_on_output();
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace gridstride::workbench
