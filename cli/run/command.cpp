#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "run/sweep.hpp"
#include "run/trial.hpp"
#include "run/words.hpp"

namespace gridstride::cli {
namespace {

struct RunCommand {
  LaunchOptions launch;
  TrialOptions trial;
  std::vector<std::string> sweeps;
};

void print_signature(const RunCommand& command) {
  const Kernel kernel = command.launch.load();
  const std::string usage = command.launch.usage(kernel, "run");
  if (!command.trial.json) return fmt::print("{}", usage);
  Json report{{"path", kernel.signature().name}, {"signature", kernel.signature().text}, {"parameters", Json::array()}};
  for (const Parameter& parameter : kernel.signature().parameters) {
    report["parameters"].push_back({{"name", parameter.name}, {"type", parameter.type}});
  }
  print_json(report);
}

void print_resources(const Json& used) {
  fmt::print(stderr, "registers {} a thread", used["registers"].dump());
  if (used["local_bytes"] > 0) fmt::print(stderr, ", and {} bytes in local memory", used["local_bytes"].dump());
  fmt::print(stderr, "\nshared    {} bytes a block\n", used["shared_bytes"].dump());
  const std::string limit = used["limited_by"];
  fmt::print(stderr, "occupancy {:.3g}%{}\n", 100 * used["occupancy"].get<double>(),
             limit.empty() ? "" : ", limited by " + limit);
}

void print_timing(const Json& outcome) {
  const Json& seconds = outcome["seconds"];
  fmt::print(stderr, "device    {}, {}\n", outcome["device"].get<std::string>(),
             outcome["device_name"].get<std::string>());
  fmt::print(stderr, "start-up  {}\ncompile   {}\ncopies    {}\n", format_seconds(seconds["startup"]),
             format_seconds(seconds["compile"]), format_seconds(seconds["transfer"]));
  if (outcome.contains("runs")) {
    fmt::print(stderr, "kernel    {} (median of {} runs, spread {:.1f}%)\n", format_seconds(seconds["kernel"]),
               outcome["runs"].dump(), 100 * outcome["spread"].get<double>());
    const double share = outcome.value("share_of_peak", 0.0);
    fmt::print(stderr, "bandwidth {:.4g} GB/s{}\n", outcome["gigabytes_per_second"].get<double>(),
               share > 0 ? fmt::format(", {:.3g}% of the device's peak", 100 * share) : "");
  } else {
    fmt::print(stderr,
               "kernel    not timed: the simulator says nothing of a GPU's speed; `explain` counts its traffic\n");
  }
  if (outcome.contains("resources")) print_resources(outcome["resources"]);
  fmt::print(stderr, "total     {}\n", format_seconds(seconds["total"]));
}

Status report(Json outcome, const TrialOptions& options) {
  if (outcome.contains("error")) refuse_option(outcome["error"]);
  outcome["seconds"]["total"] = seconds_since_start();
  if (options.json) print_json(outcome);
  std::fflush(stdout);
  if (outcome.contains("fault")) {
    const std::string message = outcome["fault"]["message"];
    const bool is_placed = message.find(": error: ") != std::string::npos;
    fmt::print(stderr, "{}{}\n", is_placed ? "" : "error: ", message);
    if (outcome["device"] != "sim")
      fmt::print(stderr, "  `gridstride explain`, with the same launch, names the line\n");
    return Status::found_fault;
  }
  if (options.time && !options.json) print_timing(outcome);
  for (const Json& check : outcome.value("checks", Json::array())) {
    const bool is_wrong = check["wrong"] > 0;
    if (is_wrong || !options.json)
      fmt::print(stderr, "{}{}\n", is_wrong ? "error: " : "", check["message"].get<std::string>());
  }
  return outcome["verified"] == false ? Status::found_fault : Status::done;
}

Status run(const RunCommand& command) {
  const TrialOptions& options = command.trial;
  if (command.launch.asks_for_usage() && command.sweeps.empty()) {
    print_signature(command);
    return Status::done;
  }
  options.output.check();
  for (const auto& limit : {options.tolerance.relative, options.tolerance.absolute}) {
    if (!(limit.value_or(0) >= 0)) refuse_option("--rtol and --atol take numbers of 0 or more");
  }
  if (!command.sweeps.empty()) return run_sweep(command.launch, command.sweeps, options);
  return report(run_trials({command.launch}, options).front(), options);
}

}  // namespace

Action define_run(Command& command) {
  const auto options = std::make_shared<RunCommand>();
  TrialOptions& trial = options->trial;
  options->launch.add_to(command);
  command.option("--device", trial.device, "auto (the default), cuda[:N], opencl[:N] or sim").shown_as("DEVICE");
  command.option("--print", trial.prints, "Print this array after the launch").shown_as("NAME");
  command.option("--save", trial.saves, "Write this array to a file after the launch").shown_as("NAME=FILE");
  trial.output.add_to(command);
  command
      .option("--expect", trial.expectations,
              "Check an array against another, or against an expression over the inputs")
      .shown_as("NAME=VALUE");
  command.option("--rtol", trial.tolerance.relative, "For --expect: the error allowed, as a share of the value");
  command.option("--atol", trial.tolerance.absolute, "For --expect: the error allowed on top of that");
  command.flag("--time", trial.time, "Time the kernel, and report its bandwidth and occupancy");
  command
      .option("--sweep", options->sweeps, "Check and time each value of block, grid, kernel, a constant or a parameter")
      .shown_as("NAME=A,B");
  command.flag("--json", trial.json, "Print one JSON object");
  command.examples(
      "  gridstride run add.cu                  (prints the signature, and a command to start from)\n"
      "  gridstride run add.cu --size 1000 x=iota:f32:1000 amount=100 n=1000 --expect x=x+100 --time\n"
      "  gridstride run product.cl n=512 --size nxn --block TILExTILE --sweep TILE=8,16,32 \\\n"
      "      a=random:f32:nxn b=random:f32:nxn c=zeros:f32:nxn --expect 'c=matmul(a,b)'");
  return [options] { return run(*options); };
}

}  // namespace gridstride::cli
