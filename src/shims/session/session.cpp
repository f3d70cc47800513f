#include "shims/session/session.hpp"

#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <mutex>

#include "gridstride/io.hpp"
#include "gridstride/settings.hpp"
#include "shims/session/host_lines.hpp"

namespace gridstride::shims {
namespace {

constexpr std::array crashes{SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
constexpr std::array interrupts{SIGINT, SIGTERM, SIGHUP};
constexpr unsigned seconds_to_report = 10;

/// Under `gridstride simulate`, each process keeps its report in a file of the journal folder, and the command prints
/// them together. On its own, a process prints its report as it ends.
struct Session {
  sim::Device device{sim::DeviceOptions::from_settings()};
  std::string journal = setting("journal");
  std::string report_file = setting("report");
  bool strict = sim::flag_setting("strict", false);
  std::recursive_mutex mutex;
  std::atomic<int> calls_open = 0;
  std::atomic<int> interrupt = 0;
  std::atomic<bool> has_ended = false;
  std::size_t findings_saved = 0;
  bool shows_progress = false;
  std::array<struct sigaction, NSIG> earlier_handlers{};
  std::int64_t started = std::chrono::steady_clock::now().time_since_epoch().count();
};

std::atomic<Session*> current = nullptr;

void save_journal(Session& session) {
  session.findings_saved = session.device.report.findings.size();
  if (session.journal.empty()) return;
  write_file(fmt::format("{}/{:020}-{}.json", session.journal, session.started, getpid()),
             session.device.report.json());
}

void clear_progress(Session& session) {
  if (std::exchange(session.shows_progress, false)) std::fputs("\r\033[K", stderr);
}

/// Hands in the report. Returns the status that this process must end with, or 0 for its own.
int conclude(Session& session) noexcept {
  const ProgramReport& report = session.device.report;
  if (session.has_ended.exchange(true)) return 0;
  try {
    clear_progress(session);
    std::fflush(stdout);
    save_journal(session);
    if (!session.journal.empty()) return report.refusal.empty() ? 0 : 2;
    if (!report.findings.empty() || !report.kernels.empty() || !report.refusal.empty())
      std::fputs(report.text().c_str(), stderr);
    if (!session.report_file.empty()) report.save(session.report_file);
    return report.exit_status(0, session.strict);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}

[[noreturn]] void end_by(Session& session, int signal) {
  // This may have interrupted the C library, and could then wait for one of its locks for ever.
  std::signal(SIGALRM, SIG_DFL);
  alarm(seconds_to_report);
  if (const int status = conclude(session); status != 0) _exit(status);
  std::signal(signal, SIG_DFL);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_UNBLOCK, &all, nullptr);
  std::raise(signal);
  _exit(128 + signal);
}

/// False if the program had no handler of its own.
bool pass_on(const Session& session, int signal, siginfo_t* info, void* context) {
  const struct sigaction& earlier = session.earlier_handlers[signal];
  if (earlier.sa_handler == SIG_DFL) return false;
  (earlier.sa_flags & SA_SIGINFO) != 0 ? earlier.sa_sigaction(signal, info, context) : earlier.sa_handler(signal);
  return true;
}

bool was_write([[maybe_unused]] const void* context) {
#ifdef __x86_64__
  return (static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & 2) != 0;
#else
  return false;
#endif
}

void on_crash(int signal, siginfo_t* info, void* context) {
  Session& session = *current;
  sim::Device& device = session.device;
  const int error = errno;
  const sim::Site line = calling_line();
  const std::scoped_lock lock(session.mutex);
  const sim::Site outer = std::exchange(device.caller, line);
  const bool can_go_on = signal == SIGSEGV && device.host_faulted(address_of(info->si_addr), was_write(context));
  device.caller = outer;
  if (device.report.findings.size() != session.findings_saved) save_journal(session);
  errno = error;
  if (can_go_on || pass_on(session, signal, info, context)) return;
  if (line->line != 0)
    device.report.remark(fmt::format("the program crashed at {} ({})", sim::name_line(*line, ""), strsignal(signal)));
  end_by(session, signal);
}

void on_interrupt(int signal, siginfo_t* info, void* context) {
  Session& session = *current;
  if (session.has_ended) return;
  if (session.calls_open == 0 && pass_on(session, signal, info, context)) return;
  // A launch that is running has findings of its own, which are known once it has stopped.
  session.interrupt = signal;
  session.device.stop.request_stop();
  if (session.calls_open == 0) end_by(session, signal);
}

void handle(Session& session, int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  sigaction(signal, nullptr, &session.earlier_handlers[signal]);
  const struct sigaction& earlier = session.earlier_handlers[signal];
  action.sa_flags = SA_SIGINFO | (earlier.sa_flags & SA_RESTART);
  if (earlier.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
}

Session* start() try {
  auto* const session = new Session;
  session->device.print = [](const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); };
  if (isatty(STDERR_FILENO) != 0) {
    session->device.progress = [session](const std::string& kernel, std::int64_t done, std::int64_t all) {
      session->shows_progress = true;
      fmt::print(stderr, "\r\033[Ksimulating {}: block {} of {}", kernel, done, all);
    };
  }
  current = session;
  for (const int signal : crashes) handle(*session, signal, on_crash);
  for (const int signal : interrupts) handle(*session, signal, on_interrupt);
  // What a child finds is its own, and what its parent has allocated is not its to free.
  pthread_atfork(nullptr, nullptr, [] {
    Session& child = *current;
    child.device.report = {.gpu = child.device.report.gpu};
    child.device.disown_allocations();
    child.findings_saved = 0;
  });
  return session;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  _exit(2);
}

Session& session() {
  static Session* const one = start();
  return *one;
}

[[noreturn]] void end_with_refusal(const SourceLine& place, const std::string& message) {
  session().mutex.lock();
  session().device.report.refusal =
      place.line != 0 ? fmt::format("{}: {}", sim::name_line(place, ""), message) : message;
  conclude(session());
  std::fflush(nullptr);
  _exit(2);
}

/// This runs after the program's own destructors, which may still free memory.
[[gnu::destructor]] void at_exit() {
  if (current == nullptr) return;
  Session& ending = *current;
  // Another thread may be in the middle of a launch.
  ending.device.stop.request_stop();
  const std::scoped_lock lock(ending.mutex);
  if (!is_interpreted()) ending.device.report_leaks();
  ending.device.finish();
  if (const int status = conclude(ending); status != 0) {
    std::fflush(nullptr);
    _exit(status);
  }
}

Status run(const char* name, Body body, sim::Site site) {
  Session& open = session();
  const std::scoped_lock lock(open.mutex);
  sim::Device& device = open.device;
  device.caller = site;
  Status status = Status::success;
  ++open.calls_open;
  try {
    body(device);
  } catch (const sim::CallFailed& failure) {
    device.note(failure, fmt::format("{} failed", name));
    status = failure.status;
  } catch (const sim::NotSimulated& refusal) {
    end_with_refusal(refusal.place.line != 0 ? refusal.place : *site, refusal.what());
  } catch (const sim::Interrupted&) {
    status = Status::launch_failed;
  } catch (const std::exception& error) {
    end_with_refusal(*site, fmt::format("{} cannot be simulated: {}", name, error.what()));
  }
  clear_progress(open);
  if (!open.has_ended && device.report.findings.size() != open.findings_saved) save_journal(open);
  --open.calls_open;
  if (open.interrupt != 0) end_by(open, open.interrupt);
  return status;
}

}  // namespace

Status call(const char* name, Body body, sim::Site site) {
  Status sticky = Status::success;
  const auto unless_faulted = [&](sim::Device& device) {
    if (device.sticky_error() == Status::success) body(device);
    sticky = device.sticky_error();
  };
  const Status status = run(name, unless_faulted, site != nullptr ? site : calling_line());
  return status != Status::success ? status : sticky;
}

void with_device(Body body) {
  static const sim::Site nowhere = sim::site_at(program_invocation_short_name, 0);
  run("loading the kernels", body, nowhere);
}

void refuse(const std::string& message) { end_with_refusal(*calling_line(), message); }

void refuse_function(const char* name) { refuse(fmt::format("{} is not simulated; run this program on a GPU", name)); }

}  // namespace gridstride::shims
