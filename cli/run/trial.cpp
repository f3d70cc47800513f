#include "run/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>

#include "common/spelling.hpp"
#include "run/results.hpp"
#include "run/words.hpp"
#include "run/worker.hpp"

namespace gridstride::cli {
namespace {

// Compiling and copying are not the kernel's time, but nothing may hang the command either.
constexpr double seconds_around_kernel = 300;
// The simulator stops a kernel itself, so that it can name the line.
constexpr double seconds_for_simulator_to_stop = 30;

Json to_json(const Dim3& size) { return {size.x, size.y, size.z}; }

Json fault(const std::string& kind, const std::string& message) { return {{"kind", kind}, {"message", message}}; }

void send(const Worker& worker, const Json& part) {
  worker.send(part.dump(-1, ' ', false, Json::error_handler_t::replace));
}

Json describe_run(const RunReport& report, double bytes) {
  const double seconds = report.timing ? report.timing->median : report.run_seconds;
  const bool is_simulated = report.device == "sim";
  Json json{{"seconds",
             {{"startup", report.startup_seconds},
              {"compile", report.compile_seconds},
              {"transfer", report.transfer_seconds},
              {"kernel", is_simulated ? Json() : Json(seconds)}}}};
  if (report.timing) {
    json["runs"] = report.timing->runs;
    json["spread"] = report.timing->spread;
    json["gigabytes_per_second"] = bytes / seconds / 1e9;
    if (report.peak_bytes_per_second > 0) json["share_of_peak"] = bytes / seconds / report.peak_bytes_per_second;
  }
  if (const KernelResources& used = report.resources; used.registers > 0) {
    json["resources"] = {
        {"registers", used.registers},     {"shared_bytes", used.shared_bytes},
        {"local_bytes", used.local_bytes}, {"blocks_per_multiprocessor", used.blocks_per_multiprocessor},
        {"occupancy", used.occupancy},     {"limited_by", used.limited_by}};
  }
  return json;
}

RunReport launch_watched(const Kernel& kernel, const KernelLaunch& launch, const std::vector<KernelArgument>& arguments,
                         RunOptions run, const TrialOptions& options) {
  // What the kernel prints is shown once, however often it is timed, and never inside JSON or a table.
  std::optional<DivertedOutput> aside;
  std::optional<DivertedOutput> silenced;
  if (options.json || options.is_sweep) aside.emplace(DivertedOutput::To::standard_error);
  const double timeout = *run.timeout_seconds;
  if (run.device == "sim") {
    Worker::allow(timeout + seconds_for_simulator_to_stop);
    run.print = [](std::string_view text) { fmt::print("{}", text); };
  } else {
    Worker::allow(timeout + seconds_around_kernel);
    run.watch = [&](bool running) {
      Worker::allow(running ? timeout : seconds_around_kernel);
      if (!running && !silenced) silenced.emplace(DivertedOutput::To::nowhere);
    };
  }
  RunReport report = kernel.run(launch, arguments, run);
  Worker::allow(0);
  return report;
}

/// Sends what is known before the launch first, so that the parent has it even if the kernel ends the process.
void run_trial(const LaunchOptions& setting, const TrialOptions& options, const Worker& worker) {
  const Kernel kernel = setting.load();
  const std::vector<KernelArgument> arguments = setting.read_arguments(kernel);
  const KernelLaunch launch = setting.launch(kernel);
  if (kernel.signature().uses_dynamic_shared && setting.shared.empty()) {
    refuse_option("the kernel declares an extern __shared__ array; give its size in bytes, as in --shared 'block*4'");
  }
  const Results results(kernel, arguments, setting, options);

  const double before_startup = seconds_since_start();
  const std::optional<Device> device = kernel.device_for(options.device);
  const double finding_seconds = seconds_since_start() - before_startup;
  const RunOptions run{
      .device = device ? device->id() : "sim", .time = options.time, .timeout_seconds = setting.timeout_seconds()};
  if (!device && options.device == "auto") {
    static bool told = false;
    if (!std::exchange(told, true)) {
      fmt::print(stderr,
                 "note: no {} device here (`gridstride devices` says why), so this runs on the simulator\n"
                 "  it may hide a race or a read of unset memory; `gridstride explain` looks for those\n",
                 kernel.language() == Language::opencl ? "OpenCL" : "CUDA");
    }
  }
  send(worker, {{"device", run.device},
                {"device_name", device ? device->info().name : "the simulator"},
                {"path", kernel.signature().name},
                {"verified", nullptr},
                {"grid", to_json(launch.grid)},
                {"block", to_json(launch.block)}});

  RunReport report = launch_watched(kernel, launch, arguments, run, options);
  report.startup_seconds += finding_seconds;
  if (!report.warnings.empty() && !options.is_sweep) fmt::print(stderr, "{}\n", report.warnings);
  send(worker, describe_run(report, options.time ? results.bytes_moved() : 0));
  send(worker, results.check_and_deliver());
}

/// Stops after a fault, which may have spoilt the driver's context or the heap.
void serve(const std::vector<LaunchOptions>& settings, std::size_t first, const TrialOptions& options,
           const Worker& worker) {
  bool is_sound = true;
  for (std::size_t next = first; next < settings.size() && is_sound; ++next) {
    try {
      run_trial(settings[next], options, worker);
      if (std::fflush(stdout) != 0)
        refuse_option(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
    } catch (const KernelFault& error) {
      send(worker, {{"fault", fault(error.cause(), error.message().text(flag_spelling()))}});
      is_sound = false;
    } catch (const std::bad_alloc&) {
      send(worker, {{"error", "too little memory"}});
    } catch (const Error& error) {
      send(worker, {{"error", error.message().text(flag_spelling())}});
    } catch (const std::exception& error) {
      send(worker, {{"error", error.what()}});
    }
    Worker::allow(0);
    worker.send("");
  }
}

Json describe_ending(int signal, bool had_launched, double timeout) {
  if (signal == SIGPIPE || signal == SIGINT) std::raise(signal);
  if (signal == SIGALRM) {
    return {
        {"fault",
         fault("timeout", fmt::format("the kernel was stopped after {} s; look for a loop that never ends or a barrier "
                                      "that some threads miss, or raise --timeout",
                                      timeout))}};
  }
  if (signal == SIGKILL) return {{"error", "the kernel's process was killed, most likely for lack of memory"}};
  const std::string cause = signal == 0 ? "the driver ended it" : strsignal(signal);
  if (!had_launched) return {{"error", fmt::format("the kernel's process ended before the launch ({})", cause)}};
  if (signal != SIGSEGV && signal != SIGBUS)
    return {{"fault", fault("crash", fmt::format("the kernel crashed ({})", cause))}};
  return {{"fault", fault("out-of-bounds", fmt::format("the kernel used an address outside its arrays ({})", cause))}};
}

}  // namespace

std::vector<Json> run_trials(const std::vector<LaunchOptions>& settings, const TrialOptions& options) {
  std::vector<Json> outcomes;
  while (outcomes.size() < settings.size()) {
    const std::size_t first = outcomes.size();
    Json outcome = Json::object();
    const auto receive = [&](const std::string& line) {
      line.empty() ? outcomes.push_back(std::exchange(outcome, Json::object())) : outcome.update(Json::parse(line));
    };
    const int signal = in_worker([&](const Worker& worker) { serve(settings, first, options, worker); }, receive);
    const bool was_cut_short = signal != 0 || !outcome.empty() || outcomes.size() == first;
    if (!was_cut_short || outcomes.size() == settings.size()) continue;
    outcome.update(describe_ending(signal, outcome.contains("device"), settings[outcomes.size()].timeout_seconds()));
    outcomes.push_back(outcome);
  }
  return outcomes;
}

}  // namespace gridstride::cli
