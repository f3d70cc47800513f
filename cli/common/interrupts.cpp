#include "common/interrupts.hpp"

#include <csignal>

#include "gridstride/io.hpp"

namespace gridstride::cli {
namespace {

void clean_up_and_end(int signal) {
  remove_unfinished_files();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void clean_up_on_interrupt() {
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGPWR, SIGABRT}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // As under nohup.
    action.sa_handler = clean_up_and_end;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace gridstride::cli
