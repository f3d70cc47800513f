#include "run/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/spelling.hpp"
#include "common/terminal.hpp"

namespace gridstride::cli {
namespace {

Array array_for(const std::string& option, const std::string& name, const Trial& trial) {
  return reading(option + " " + name, [&] { return trial.kernel.array_of(name, trial.arguments); });
}

/// The names of the arguments that are arrays in the kernel's memory.
std::vector<std::string> array_names(const Trial& trial, bool writable_only) {
  std::vector<std::string> names;
  for (const KernelArgument& argument : trial.arguments) {
    const auto parameter = std::ranges::find(trial.kernel.signature().parameters, argument.name, &Parameter::name);
    const bool is_array = std::holds_alternative<Array>(argument.value) && parameter->kind != Parameter::Kind::local;
    if (is_array && !(writable_only && parameter->read_only)) names.push_back(argument.name);
  }
  return names;
}

/// Whether the right side of an --expect is an ARRAY, and not an expression.
bool is_array_source(const std::string& text, const Kernel& kernel) {
  const auto is_meant = [&](const Parameter& each) { return text == each.name || text == each.name + ".T"; };
  if (std::ranges::any_of(kernel.signature().parameters, is_meant)) return false;
  const bool is_dotted_name = split_assignment(text + "=").first == text && text.find('.') != std::string::npos;
  return names_array(text) || is_list(text) || text.ends_with(".npy") || is_dotted_name;
}

}  // namespace

void ResultOptions::add_to(Command& command) {
  command.option("--print", prints, "Print this array after the launch").shown_as("NAME");
  command.option("--save", saves, "Write this array to a file after the launch").shown_as("NAME=FILE");
  output.add_to(command);
  add_checks_to(command);
}

void ResultOptions::add_checks_to(Command& command) {
  command.option("--expect", expectations, "Check an array against another, or against an expression over the inputs")
      .shown_as("NAME=VALUE");
  command.option("--rtol", tolerance.relative, "For --expect: the error allowed, as a share of the value");
  command.option("--atol", tolerance.absolute, "For --expect: the error allowed on top of that");
}

void ResultOptions::check_tolerance() const {
  for (const auto& limit : {tolerance.relative, tolerance.absolute}) {
    if (!(limit.value_or(0) >= 0)) refuse_option("--rtol and --atol take numbers of 0 or more");
  }
}

Trial ResultOptions::trial(const Kernel& kernel, const LaunchOptions& launch) const {
  Trial trial{.kernel = kernel, .arguments = launch.read_arguments(kernel)};
  trial.launch = launch.launch(kernel);
  if (needs_shared_size && kernel.signature().uses_dynamic_shared && launch.formula.shared.empty()) {
    refuse_option("the kernel declares an extern __shared__ array; give its size in bytes, as in --shared 'block*4'");
  }
  kernel.values_of(trial.arguments);  // A wrong argument is named before a check that would stumble on it.
  check_names(trial, launch);
  trial.checks = checks(trial, launch);
  return trial;
}

std::vector<Check> ResultOptions::checks(const Trial& trial, const LaunchOptions& launch) const {
  std::vector<Check> all;
  for (const std::string& word : expectations) {
    std::optional<Check> check = Check::parse(word);
    if (!check) refuse_option(fmt::format("--expect takes NAME=ARRAY or NAME=EXPRESSION, not '{}'", word));
    check->tolerance = tolerance;
    check->label = "--expect " + word;
    if (const std::string source = std::get<std::string>(check->expected); is_array_source(source, trial.kernel)) {
      check->expected = reading(check->label, [&] {
        ArrayReader reader = launch.reader;
        const auto subject = std::ranges::find(trial.kernel.signature().parameters, check->subject, &Parameter::name);
        if (subject != trial.kernel.signature().parameters.end())
          reader.read_text_as(subject->dtype, TableOptions::Cast::if_needed);
        return reader.read(launch.with_shape_resolved(source, trial.kernel));
      });
    }
    all.push_back(*check);
  }
  return all;
}

void ResultOptions::check_names(const Trial& trial, const LaunchOptions& launch) const {
  launch.check_spares_source(trial.kernel, output.path());
  std::vector<std::string> paths{output.path()};
  for (const std::string& name : prints) array_for("--print", name, trial);
  for (const std::string& word : saves) {
    const auto [name, path] = split_assignment(word);
    if (name.empty() || path.empty()) refuse_option(fmt::format("--save takes NAME=FILE, not '{}'", word));
    array_for("--save", name, trial);
    launch.check_spares_source(trial.kernel, path);
    check_savable(path);
    for (const std::string& earlier : paths) check_distinct(path, earlier, "the file of another array");
    paths.push_back(path);
  }
}

void ResultOptions::print(const Trial& trial, const RunReport& report, bool shows_changes, Json* json) const {
  const std::vector<std::string>& shown = shows_changes ? report.changed : prints;
  for (const std::string& name : shown) {
    const Array array = array_for("--print", name, trial);
    if (json != nullptr) {
      (*json)["arrays"][name] = ArrayWriter().to_json(array);
      continue;
    }
    if (shown.size() > 1 || shows_changes) fmt::print("{}: {}\n", name, describe(array));
    if (shows_changes) {
      print_excerpt(array, terminal().value_or(Screen()));
    } else {
      print_array(array);
    }
  }
  if (shown.empty() && shows_changes && !array_names(trial, false).empty()) {
    warn("the kernel changed none of its arrays");
  }
}

void ResultOptions::save(const Trial& trial, const RunReport& report, bool json) const {
  for (const std::string& word : saves) {
    const auto [name, path] = split_assignment(word);
    gridstride::save(path, array_for("--save", name, trial), {.warn = warn, .spelling = flag_spelling()});
  }
  if (output.path().empty()) return;
  const std::vector<std::string> writable = array_names(trial, true);
  const std::vector<std::string>& written = writable.size() == 1 ? writable : report.changed;
  if (written.size() != 1) {
    refuse_option(fmt::format(
        "-o writes the one array that the kernel changes, but it changed {}; use --save NAME=FILE", written.size()));
  }
  output.deliver(array_for("-o", written[0], trial), json);
}

SweepPlan sweep_plan(const std::vector<std::string>& sweeps, const LaunchOptions& launch,
                     const ResultOptions& results) {
  for (const std::string& argument : launch.arguments) {
    if (split_assignment(argument).second == "-" || argument.ends_with(":-")) {
      refuse_option("a sweep reads its arrays once for each setting, so none can be standard input");
    }
  }
  SweepPlan plan{.base = launch.setting()};
  for (const std::string& word : sweeps) {
    const std::optional<SweepAxis> axis = SweepAxis::parse(word);
    if (!axis) refuse_option(fmt::format("--sweep takes NAME=A,B,..., not '{}'", word));
    plan.axes.push_back(*axis);
  }
  plan.load = [&](const KernelOptions& options) { return Kernel(launch.file, options); };
  plan.prepare = [&](const Kernel& kernel, const SweepSetting& setting) {
    return results.trial(kernel, launch.with(setting));
  };
  return plan;
}

}  // namespace gridstride::cli
