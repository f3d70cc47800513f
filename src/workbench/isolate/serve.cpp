// The worker's side of an isolated run.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <list>

#include "backends/cuda/runtime/compiler.hpp"
#include "core/fail.hpp"
#include "gridstride/interop.hpp"
#include "gridstride/memory.hpp"
#include "gridstride/settings.hpp"
#include "workbench/isolate/channel.hpp"
#include "workbench/isolate/compiling.hpp"

namespace gridstride {
namespace {

using namespace workbench;

/// While it lives, what any code writes to standard output is dropped.
class Silence {
 public:
  Silence() : saved_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
    std::fflush(stdout);
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    close(nowhere);
  }
  ~Silence() {
    std::fflush(stdout);
    dup2(saved_, STDOUT_FILENO);
    close(saved_);
  }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;

 private:
  int saved_;
};

Kernel kernel_of(const Request& request) {
  const Recipe& recipe = request.recipe;
  std::error_code removed;  // Then a header that lay there is missed, which the hash shows.
  std::filesystem::current_path(recipe.working_directory, removed);
  Kernel kernel = Kernel::from_source(recipe.text, recipe.path, recipe.options);
  if (std::hash<std::string>()(kernel.source().text) != request.code_hash) {
    fail(ErrorKind::file, "a header of {} has changed since the kernel was read; read the kernel again", recipe.path);
  }
  return kernel;
}

std::vector<KernelArgument> arguments_of(const Request& request, const std::vector<Array>& arrays) {
  std::vector<KernelArgument> arguments;
  for (const Request::Argument& sent : request.arguments) {
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, int>) {
            arguments.emplace_back(sent.name, KernelArgument(arrays[value]));
          } else {
            arguments.emplace_back(sent.name, value);
          }
        },
        sent.value);
    arguments.back().unwritten = sent.unwritten;
  }
  return arguments;
}

RunReport run(const Request& request, const std::vector<Array>& arrays, const Channel& channel) {
  std::list<ScopedSetting> settings;
  for (const auto& [name, value] : request.settings) settings.emplace_back(name, value);
  for (const std::string& folder : request.nvidia_folders) {
    if (std::ranges::count(cuda::nvidia_folders(), folder) == 0) add_nvidia_folder(folder);
  }
  // What the kernel prints is shown once, however often it is timed.
  std::optional<Silence> silence;
  RunOptions options{.device = request.device, .guard = request.guard, .time = request.time};
  if (request.timeout_seconds > 0) options.timeout_seconds = request.timeout_seconds;
  options.announce = [&](const std::string& id, const std::string& name) { channel.send(DeviceChosen{id, name}); };
  options.print = [](std::string_view text) {
    std::ignore = std::fwrite(text.begin(), 1, text.size(), stdout);
    std::fflush(stdout);
  };
  options.watch = [&](bool running) {
    if (!running && !silence) silence.emplace();
    channel.send(Executing{running});
  };
  return kernel_of(request).run(request.launch, arguments_of(request, arrays), options);
}

/// Says whether the process is fit for another job.
bool serve(const Channel& channel, const CompileJob& job) {
  try {
    const ScopedSetting same_compiler("nvrtc", job.library);
    channel.send(cuda::compile(job.request));
  } catch (const Error& error) {
    channel.send(Failure{error.kind(), "", error.message().parts()});
  }
  return true;
}

bool serve(const Channel& channel, const Request& request) {
  std::vector<Array> arrays;
  try {
    for (const Request::ArrayForm& form : request.arrays) {
      channel.receive_into(arrays.emplace_back(Array::empty({form.shape.begin(), form.shape.end()}, form.dtype)));
    }
    channel.send(run(request, arrays, channel));
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (!request.arrays[i].read_only) channel.send(arrays[i]);
    }
  } catch (const KernelFault& fault) {
    channel.send(Failure{fault.kind(), fault.cause(), fault.message().parts()});
    return false;
  } catch (const Error& error) {
    channel.send(Failure{error.kind(), "", error.message().parts()});
  } catch (const std::bad_alloc&) {
    channel.send(Failure{ErrorKind::memory, "", {"too little memory: " + to_string(memory_limit())}});
  } catch (const std::exception& error) {
    channel.send(Failure{ErrorKind::device, "", {error.what()}});
  }
  // Otherwise bytes that it had no memory for are still on their way.
  return arrays.size() == request.arrays.size();
}

}  // namespace

void serve_isolated_runs() {
  // An endless kernel must not outlive its caller, however that ends. Ctrl-C is the caller's to answer.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGINT, SIG_IGN);
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  const Channel channel(STDIN_FILENO);
  report_compiling_to([&](bool running) { channel.send(Compiling{running}); });
  try {
    while (std::visit([&](const auto& job) { return serve(channel, job); }, channel.receive_job())) {
    }
  } catch (const Channel::Closed&) {  // NOLINT(bugprone-empty-catch): the caller has no more to run.
  }
  // The drivers' own clean-up is slow, and may crash after a fault.
  _exit(0);
}

}  // namespace gridstride
