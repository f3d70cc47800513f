#include "workbench/isolate/worker.hpp"

#include <csignal>
#include <cstring>

#include "backends/cuda/runtime/compiler.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/process.hpp"
#include "core/trace.hpp"
#include "gridstride/memory.hpp"
#include "gridstride/settings.hpp"
#include "workbench/execute/staging.hpp"

namespace gridstride::workbench {
namespace {

// Starting and copying are not the kernel's time, but they may not hang the caller either.
constexpr double seconds_around_kernel = 300;

Request request_for(const Source& source, const KernelLaunch& launch, const std::vector<KernelArgument>& arguments,
                    const DistinctArrays& distinct, const RunOptions& options) {
  Request request{.recipe = source.recipe,
                  .code_hash = std::hash<std::string>()(source.text),
                  .launch = launch,
                  .device = wanted_device(source, bind(source, arguments), options.device),
                  .guard = options.guard,
                  .time = options.time,
                  .timeout_seconds = options.timeout_seconds.value_or(0),
                  .settings = ScopedSetting::in_force(),
                  .nvidia_folders = cuda::nvidia_folders()};
  for (const BoundArray& given : distinct.arrays) {
    const Shape& shape = given.array.shape();
    request.arrays.push_back({given.array.dtype(), {shape.begin(), shape.end()}, given.parameter.read_only});
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Request::Argument& sent =
        request.arguments.emplace_back(arguments[i].name, distinct.indices[i], arguments[i].unwritten);
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (!std::is_same_v<T, Array>) sent.value = value;
        },
        arguments[i].value);
  }
  return request;
}

/// One run, from the caller's side.
class Exchange {
 public:
  Exchange(WorkerProcess& process, const RunOptions& options) : process_(process), options_(options) {}

  /// Throws only where the process can serve no further run.
  std::variant<RunReport, Error> run(const Request& request, const std::vector<BoundArray>& arrays) {
    try {
      send(request, arrays);
      for (;;) {
        Reply reply = next_reply(request);
        if (const auto* chosen = std::get_if<DeviceChosen>(&reply)) {
          has_device_ = true;
          if (options_.announce) options_.announce(chosen->device, chosen->name);
        } else if (const auto* compiling = std::get_if<Compiling>(&reply)) {
          is_compiling_ = compiling->running;
        } else if (const auto* executing = std::get_if<Executing>(&reply)) {
          is_executing_ = executing->running;
          if (options_.watch) options_.watch(is_executing_);
        } else if (const auto* failure = std::get_if<Failure>(&reply)) {
          return error_of(*failure);
        } else {
          for (const BoundArray& given : arrays) receive(given);
          return std::get<RunReport>(std::move(reply));
        }
      }
    } catch (const Channel::Closed&) {
      report_death(process_.end(true));
    }
  }

 private:
  void send(const Request& request, const std::vector<BoundArray>& arrays) const {
    const Channel channel = process_.channel();
    try {
      channel.send(request);
      for (const BoundArray& given : arrays) channel.send(given.array.to(Device::cpu(), options_.stream).contiguous());
    } catch (const Channel::Closed&) {
      // A worker with no memory for the arrays says so before it ends.
      const Reply reply = channel.receive_reply();
      if (const auto* failure = std::get_if<Failure>(&reply)) throw error_of(*failure);
      throw;
    }
  }

  Reply next_reply(const Request& request) {
    const Stopwatch clock;
    while (!process_.has_news()) {
      if (options_.stop.stop_requested()) fail(ErrorKind::device, "the run was stopped on request");
      check_interrupt();
      if (is_compiling_) {
        if (clock.seconds() > compile_time_limit()) fail_compile_time_limit(request.recipe.path);
        continue;
      }
      // The simulator never says that it is executing: it stops a kernel itself, so that it can name the line.
      const std::optional<double>& timeout = options_.timeout_seconds;
      if (!timeout || clock.seconds() < *timeout + (is_executing_ ? 0 : seconds_around_kernel)) continue;
      process_.end(false);
      throw KernelFault("timeout", fmt::format("the kernel was stopped after {} s; look for a loop that never ends or "
                                               "a barrier that some threads miss, or raise ",
                                               *timeout) +
                                       Advice{Option::timeout});
    }
    return process_.channel().receive_reply();
  }

  void receive(const BoundArray& given) const {
    if (given.parameter.read_only) return;
    const Array& into = given.array;
    if (into.device().is_cpu() && into.is_contiguous()) return process_.channel().receive_into(into);
    const Array values = Array::empty(into.shape(), into.dtype());
    process_.channel().receive_into(values);
    copy(values, into, options_.stream);
    into.device().synchronize(options_.stream);
  }

  static Error error_of(const Failure& failure) {
    const Message message = failure.joined();
    // A fault may have spoilt the driver's context or the heap.
    if (!failure.cause.empty()) throw KernelFault(failure.cause, message);
    return {failure.kind, message};
  }

  [[noreturn]] void report_death(int signal) const {
    if (signal == SIGKILL) {
      fail(ErrorKind::memory, "the kernel's process was killed, most likely for lack of memory: {}",
           to_string(memory_limit()));
    }
    const std::string cause = signal == 0 ? "the driver ended it" : strsignal(signal);
    if (is_compiling_) fail(ErrorKind::compile, "the compiler crashed ({})", cause);
    if (!has_device_) fail(ErrorKind::device, "the kernel's process ended before the launch ({})", cause);
    if (signal != SIGSEGV && signal != SIGBUS)
      throw KernelFault("crash", fmt::format("the kernel crashed ({})", cause));
    throw KernelFault("out-of-bounds", fmt::format("the kernel used an address outside its arrays ({})", cause));
  }

  WorkerProcess& process_;
  const RunOptions& options_;
  bool has_device_ = false;
  bool is_compiling_ = false;
  bool is_executing_ = false;
};

}  // namespace

RunReport Worker::run(const Kernel& kernel, const KernelLaunch& launch, const std::vector<KernelArgument>& arguments,
                      const RunOptions& options) {
  const DistinctArrays distinct(kernel.signature(), arguments);
  const Request request = request_for(kernel.source(), launch, arguments, distinct, options);
  if (!process_) process_.emplace(options.print);
  std::variant<RunReport, Error> outcome;
  try {
    outcome = Exchange(*process_, options).run(request, distinct.arrays);
  } catch (...) {
    process_.reset();
    throw;
  }
  if (const Error* error = std::get_if<Error>(&outcome)) throw Error(*error);
  return std::get<RunReport>(std::move(outcome));
}

}  // namespace gridstride::workbench
