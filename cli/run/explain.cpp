#include <fmt/core.h>

#include <charconv>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>

#include "common/messages.hpp"
#include "common/spelling.hpp"
#include "gridstride/io.hpp"
#include "gridstride/kernel.hpp"
#include "run/report.hpp"
#include "run/results.hpp"
#include "run/usage.hpp"

namespace gridstride::cli {
namespace {

/// "2,17", or with coordinates, "1x0,5x3".
ThreadId parse_thread(const std::string& text) {
  ThreadId id;
  const char* at = text.c_str();
  const auto read = [&](std::array<std::int64_t, 3>& index, char closer) {
    for (std::int64_t& coordinate : index) {
      const auto [stop, error] = std::from_chars(at, text.c_str() + text.size(), coordinate);
      at = stop + 1;
      if (error != std::errc() || *stop != 'x') return error == std::errc() && *stop == closer;
    }
    return false;
  };
  if (read(id.block, ',') && read(id.thread, '\0')) return id;
  throw Error(ErrorKind::argument, fmt::format("--trace takes BLOCK,THREAD, such as 0,17 or 1x0,5x3, not '{}'", text));
}

struct Explain {
  LaunchOptions launch;
  ResultOptions results{.needs_shared_size = false};
  std::vector<std::string> sweeps;
  std::vector<std::string> ignore;
  std::string gpu;
  std::string trace;
  std::string who;
  std::string html;
  std::string device;
  bool json = false;
  bool strict = false;

  ExplainOptions options() const {
    ExplainOptions options{.timeout_seconds = launch.timeout_seconds(), .who = who, .gpu = gpu};
    options.warn = [](const Message& message) { warn(message.text(flag_spelling())); };
    for (const std::string& text : ignore) options.ignore.push_back(Ignore::parse(text));
    if (!trace.empty()) options.trace = parse_thread(trace);
    return options;
  }

  void check_page(const Kernel& kernel) const {
    launch.check_spares_source(kernel, html);
    for (const std::string& word : launch.arguments)
      check_distinct(html, file_of(split_assignment(word).second), "an argument");
    // With its file left out, as in `--html *.cu`, the option takes the first source for it.
    for (const char* extension : {".cu", ".cuh", ".cl", ".ptx", ".c", ".cpp", ".h", ".hpp"}) {
      if (html.ends_with(extension))
        refuse_option(fmt::format("--html writes a page, but {} is named as source code", html));
    }
  }

  bool fails(const Explanation& found) const { return found.has_errors() || (strict && found.has_faults()); }

  Status run_sweep() const {
    if (!html.empty() || !trace.empty() || !who.empty())
      refuse_option("a sweep has many launches, so it takes no --html, --trace or --who; explain one setting alone");
    ExplainedSweep swept = explain_sweep(sweep_plan(sweeps, launch, results), options());
    Status status = Status::could_not_run;
    for (ExplainedSetting& row : swept.rows) {
      row.explanation.respell(flag_spelling());
      if (row.error || status == Status::found_fault) continue;
      status = fails(row.explanation) ? Status::found_fault : Status::done;
    }
    json ? print_json(to_json(swept)) : fmt::print("{}", printable_lines(swept.table(flag_spelling())));
    return status;
  }

  Status run() const {
    results.check_tolerance();
    if (!sweeps.empty()) return run_sweep();
    ExplainOptions chosen = options();
    if (html == "-") throw Error(ErrorKind::argument, "explain prints its findings, so --html needs a file");
    if (!html.empty()) check_writable(html);
    const Kernel kernel = launch.load();
    check_page(kernel);
    if (launch.asks_for_usage()) {
      fmt::print("{}", printable_lines(usage(launch, kernel, "explain")));
      return Status::done;
    }
    const Trial trial = results.trial(kernel, launch);
    chosen.checks = trial.checks;
    Explanation found = kernel.explain(trial.launch, trial.arguments, chosen);
    found.respell(flag_spelling());
    if (!html.empty()) write_file(html, found.html());

    if (!found.warnings.empty()) tell("{}\n", found.warnings);
    if (json) {
      fmt::print("{}\n", found.json());
    } else {
      fmt::print("{}{}{}", found.printed, found.printed.empty() ? "" : "\n", printable_lines(found.text()));
    }
    if (!trace.empty() && found.trace.count == 0) warn(fmt::format("thread {} touched no array", trace));
    if (!who.empty() && found.who.count == 0) warn(fmt::format("no thread touched {}", who));
    return fails(found) ? Status::found_fault : Status::done;
  }
};

}  // namespace

Action define_explain(Command& command) {
  const auto explain = std::make_shared<Explain>();
  explain->launch.add_to(command);
  explain->results.add_checks_to(command);
  command.option("--sweep", explain->sweeps, "Compare the values of block, grid, kernel, a constant or a parameter")
      .shown_as("NAME=A,B");
  command.option("--gpu", explain->gpu, "Compile for this GPU, and give the registers and occupancy on it")
      .one_of({"t4", "a100", "rtx4090", "h100"});
  command.option("--html", explain->html, "Also write a page with the source, the findings and pictures")
      .shown_as("FILE");
  command.option("--trace", explain->trace, "List one thread's accesses").shown_as("BLOCK,THREAD");
  command.option("--who", explain->who, "List the threads that touched an element, such as 'out[17]'")
      .shown_as("ELEMENT");
  command.option("--ignore", explain->ignore, "Silence a kind of finding, on one line or on all")
      .shown_as("KIND[:LINE]");
  command.flag("--strict", explain->strict, "Also fail on any warning that is not about speed");
  command.option("--device", explain->device, "Always the simulator").one_of({"auto", "sim"});
  command.flag("--json", explain->json, "Print the findings and counts as JSON");
  command.examples(
      "  gridstride explain add.cu --grid 8 --block 128 x=iota:f32:1000 amount=100 n=1000\n"
      "  gridstride explain transpose.cu --size 64x64 --block 32x32 in=iota:f32:64x64 out=empty:f32:64x64 n=64 \\\n"
      "      --who 'out[17]' --html transpose.html");
  return [explain] { return explain->run(); };
}

}  // namespace gridstride::cli
