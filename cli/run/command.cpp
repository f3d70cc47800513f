#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <memory>
#include <nlohmann/json.hpp>

#include "common/messages.hpp"
#include "common/spelling.hpp"
#include "gridstride/settings.hpp"
#include "run/report.hpp"
#include "run/results.hpp"
#include "run/usage.hpp"

namespace gridstride::cli {
namespace {

struct RunCommand {
  LaunchOptions launch;
  ResultOptions results;
  std::vector<std::string> sweeps;
  std::string device = "auto";
  bool time = false;
  bool json = false;
};

void print_signature(const RunCommand& command) {
  const Kernel kernel = command.launch.load();
  if (!command.json) return fmt::print("{}", printable_lines(usage(command.launch, kernel, "run")));
  Json report{{"path", kernel.signature().name}, {"signature", kernel.signature().text}, {"parameters", Json::array()}};
  for (const Parameter& parameter : kernel.signature().parameters) {
    report["parameters"].push_back({{"name", parameter.name}, {"type", parameter.type}});
  }
  print_json(report);
}

/// `language` is read when a device has been chosen.
RunOptions run_options(const RunCommand& command, const Language& language) {
  RunOptions options{
      .device = command.device, .time = command.time, .timeout_seconds = command.launch.timeout_seconds()};
  // What the kernel prints never goes inside JSON or a table.
  options.print = [aside = command.json || !command.sweeps.empty()](std::string_view text) {
    if (aside) return write_to_standard_error(text);
    fmt::print("{}", text);
    std::fflush(stdout);
  };
  options.warn = [](const Message& message) { warn(message.text(flag_spelling())); };
  options.announce = [&language, told = command.device != "auto"](const std::string& device,
                                                                  const std::string&) mutable {
    if (device != "sim" || std::exchange(told, true)) return;
    tell(
        "note: no {} device here (`gridstride devices` says why), so this runs on the simulator\n"
        "  it may hide a race or a read of unset memory; `gridstride explain` looks for those\n",
        language == Language::opencl ? "OpenCL" : "CUDA");
  };
  return options;
}

Status run_once(const RunCommand& command) {
  const ResultOptions& results = command.results;
  const Trial trial = results.trial(command.launch.load(), command.launch);
  const Language language = trial.kernel.language();
  const bool shows_changes = !results.delivers() && results.expectations.empty() && !command.time;
  RunOptions options = run_options(command, language);
  options.find_changes = shows_changes || command.time || !results.output.path().empty();

  const TrialResult result = run_trial(trial, options);
  if (result.error) throw Error(*result.error);
  const RunReport& report = result.report;
  Json json = to_json(result);
  if (!result.fault) {
    if (!report.warnings.empty()) tell("{}\n", report.warnings);
    results.print(trial, report, shows_changes, command.json ? &json : nullptr);
    results.save(trial, report, command.json);
  }
  json["seconds"]["total"] = seconds_since_start();
  if (command.json) print_json(json);
  std::fflush(stdout);

  if (result.fault) print_fault(*result.fault, report.device);
  if (!result.fault && command.time && !command.json) print_timing(report);
  for (const CheckResult& check : report.checks) {
    if (check.ok() && command.json) continue;
    tell("{}{}\n", check.ok() ? "" : "error: ", check.message.text(flag_spelling()));
  }
  return result.is_wrong() ? Status::found_fault : Status::done;
}

Status run_sweep(const RunCommand& command) {
  if (command.results.delivers()) {
    refuse_option("a sweep has many results, so it takes no --print, --save or -o; check them with --expect");
  }
  SweepPlan plan = sweep_plan(command.sweeps, command.launch, command.results);
  Language language{};
  plan.prepare = [&language, prepare = plan.prepare](const Kernel& kernel, const SweepSetting& setting) {
    language = kernel.language();
    return prepare(kernel, setting);
  };

  const SweepResult result = sweep(plan, run_options(command, language));
  command.json ? print_json(to_json(result)) : fmt::print("{}", printable_lines(result.table(flag_spelling())));
  if (std::ranges::any_of(result.rows, &TrialResult::is_wrong)) return Status::found_fault;
  return std::ranges::any_of(result.rows, &TrialResult::has_finished) ? Status::done : Status::could_not_run;
}

Status run(const RunCommand& command) {
  if (command.launch.asks_for_usage() && command.sweeps.empty()) {
    print_signature(command);
    return Status::done;
  }
  command.results.output.check();
  command.results.check_tolerance();
  const ScopedSetting this_program("worker", "/proc/self/exe");
  // Where this signal is ignored, nobody can learn what a child died of.
  std::signal(SIGCHLD, SIG_DFL);
  return command.sweeps.empty() ? run_once(command) : run_sweep(command);
}

}  // namespace

Action define_run(Command& command) {
  const auto options = std::make_shared<RunCommand>();
  options->launch.add_to(command);
  command.option("--device", options->device, "auto (the default), cuda[:N], opencl[:N] or sim").shown_as("DEVICE");
  options->results.add_to(command);
  command.flag("--time", options->time, "Time the kernel, and report its bandwidth and occupancy");
  command
      .option("--sweep", options->sweeps, "Check and time each value of block, grid, kernel, a constant or a parameter")
      .shown_as("NAME=A,B");
  command.flag("--json", options->json, "Print one JSON object");
  command.examples(
      "  gridstride run add.cu                  (prints the signature, and a command to start from)\n"
      "  gridstride run add.cu --size 1000 x=iota:f32:1000 amount=100 n=1000 --expect x=x+100 --time\n"
      "  gridstride run product.cl n=512 --size nxn --block TILExTILE --sweep TILE=8,16,32 \\\n"
      "      a=random:f32:nxn b=random:f32:nxn c=zeros:f32:nxn --expect 'c=matmul(a,b)'");
  return [options] { return run(*options); };
}

}  // namespace gridstride::cli
