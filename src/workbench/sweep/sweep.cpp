#include "gridstride/sweep.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "workbench/check/checked_run.hpp"
#include "workbench/check/words.hpp"
#include "workbench/execute/staging.hpp"
#include "workbench/isolate/worker.hpp"

namespace gridstride {
namespace {

constexpr auto name_of = &Definitions::value_type::first;

struct Combination {
  SweepSetting setting;
  std::vector<std::string> values;
};

bool is_parameter(const SweepPlan& plan, const SweepSetting& setting, const std::string& name) {
  try {
    return std::ranges::count(plan.load(setting.kernel).signature().parameters, name, &Parameter::name) > 0;
  } catch (const Error&) {
    return false;  // The kernel may need the very constant that is being swept. If not, each trial will say why.
  }
}

void set(SweepSetting& setting, const std::string& name, const std::string& value, bool names_parameter) {
  // A parameter may be called `size` too. It is the one meant if the caller gives it a value.
  const bool is_given = std::ranges::count(setting.arguments, name, name_of) > 0;
  LaunchFormula& launch = setting.launch;
  if (!is_given && (name == "block" || name == "shared" || name == "kernel")) {
    (name == "block" ? launch.block : name == "shared" ? launch.shared : setting.kernel.name) = value;
  } else if (!is_given && (name == "grid" || name == "size")) {
    launch.grid = name == "grid" ? value : "";
    launch.size = name == "size" ? value : "";
  } else {
    Definitions& definitions = names_parameter || is_given ? setting.arguments : setting.kernel.defines;
    std::erase_if(definitions, [&](const auto& definition) { return definition.first == name; });
    definitions.emplace_back(name, value);
  }
}

std::vector<Combination> combinations_of(const SweepPlan& plan) {
  std::vector<Combination> all{{plan.base, {}}};
  for (const auto& [name, values] : plan.axes) {
    if (values.empty()) fail(ErrorKind::argument, "the sweep of {} has no values", name);
    if (std::ranges::count(plan.axes, name, &SweepAxis::name) > 1) fail(ErrorKind::argument, "{} is swept twice", name);
    if (all.size() * values.size() > max_sweep_settings) {
      fail(ErrorKind::argument, "a sweep is limited to {} settings", max_sweep_settings);
    }
    const bool names_parameter = is_parameter(plan, all[0].setting, name);
    std::vector<Combination> wider;
    for (const Combination& narrower : all) {
      for (const std::string& value : values) {
        Combination& next = wider.emplace_back(narrower);
        set(next.setting, name, value, names_parameter);
        next.values.push_back(value);
      }
    }
    all = std::move(wider);
  }
  return all;
}

TrialResult attempt(const std::function<Trial()>& prepare, const RunOptions& given, workbench::Worker& worker) {
  TrialResult result;
  RunOptions options = given;
  options.announce = [&](const std::string& device, const std::string& name) {
    result.report = {.device = device, .device_name = name};
    if (given.announce) given.announce(device, name);
  };
  try {
    const Trial trial = prepare();
    result.kernel = trial.kernel.signature().name;
    result.launch = trial.launch;
    options.checks.insert(options.checks.end(), trial.checks.begin(), trial.checks.end());
    result.report = workbench::checked_run(trial.kernel, trial.arguments, options, [&] {
      return worker.run(trial.kernel, trial.launch, trial.arguments, options);
    });
  } catch (const KernelFault& fault) {
    result.fault = fault;
  } catch (const Error& error) {
    if (options.stop.stop_requested()) throw;
    result.error = error;
  } catch (const std::bad_alloc&) {
    result.error.emplace(ErrorKind::memory, std::string("too little memory"));
  }
  return result;
}

std::optional<std::size_t> best_of(const std::vector<TrialResult>& rows) {
  std::optional<std::size_t> best;
  double least = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::optional<Timing>& timing = rows[i].report.timing;
    if (!timing || rows[i].is_wrong() || (best && timing->median >= least)) continue;
    best = i;
    least = timing->median;
  }
  return best;
}

/// A named number as text that gives the same value again. Empty for an array.
struct AsText {
  std::string operator()(const Array& /*array*/) const { return ""; }
  std::string operator()(const auto& value) const { return fmt::format("{}", value); }
};

std::vector<KernelArgument> with_numbers(std::vector<KernelArgument> arguments, const Definitions& numbers) {
  for (const auto& [name, text] : numbers) {
    const auto given = std::ranges::find(arguments, name, &KernelArgument::name);
    if (given == arguments.end()) {
      arguments.emplace_back(name, text);
    } else if (std::visit(AsText(), given->value) != text) {
      given->value = text;
    }
  }
  return arguments;
}

/// Its functions refer to all the parameters but `launch` and `axes`.
SweepPlan plan_for(const Kernel& kernel, const LaunchFormula& launch, const std::vector<KernelArgument>& arguments,
                   const std::vector<SweepAxis>& axes, const Stream& stream) {
  const workbench::Recipe& recipe = kernel.source().recipe;
  SweepPlan plan{.base = {recipe.options, launch}, .axes = axes};
  for (const KernelArgument& argument : arguments) {
    if (!std::holds_alternative<Array>(argument.value) && !argument.name.empty())
      plan.base.arguments.emplace_back(argument.name, std::visit(AsText(), argument.value));
  }
  plan.load = [&](const KernelOptions& chosen) { return Kernel::from_source(recipe.text, recipe.path, chosen); };
  plan.prepare = [&](const Kernel& loaded, const SweepSetting& setting) {
    return Trial{loaded, setting.launch.resolve(loaded, setting.arguments),
                 workbench::with_own_arrays(loaded.signature(), with_numbers(arguments, setting.arguments), stream)};
  };
  return plan;
}

/// Makes a row of each combination with `row_for(prepare)`, where `prepare()` gives its trial.
template <class Result, class RowFor>
Result sweep_with(const SweepPlan& plan, const std::function<void(const Message&)>& warn, const RowFor& row_for) {
  const std::vector<Combination> combinations = combinations_of(plan);
  Result result;
  for (const SweepAxis& axis : plan.axes) result.names.push_back(axis.name);
  const auto is_swept = [&](const char* name) { return std::ranges::count(result.names, name) > 0; };
  if (warn && is_swept("block") && !is_swept("grid") && !plan.base.launch.grid.empty()) {
    warn(Advice{Option::grid} + " stays the same while the block changes; to keep the number of threads, use " +
         Advice{Option::size} + " in its place");
  }
  for (const Combination& each : combinations) {
    const auto prepare = [&] { return plan.prepare(plan.load(each.setting.kernel), each.setting); };
    result.rows.emplace_back(row_for(prepare)).setting = each.values;
  }
  // A mistake that no setting escapes is the caller's own.
  const std::optional<Error>& first = result.rows[0].error;
  const auto has_it = [&](const auto& row) { return first && row.error && row.error->message() == first->message(); };
  if (first && std::ranges::all_of(result.rows, has_it)) throw Error(*first);
  return result;
}

ExplainedSetting explain_trial(const std::function<Trial()>& prepare, ExplainOptions options) try {
  const Trial trial = prepare();
  if (options.gpu.empty()) options.gpu = "h100";
  options.checks.insert(options.checks.end(), trial.checks.begin(), trial.checks.end());
  return {.explanation = trial.kernel.explain(trial.launch, trial.arguments, options)};
} catch (const Error& error) {
  if (options.stop.stop_requested()) throw;
  return {.error = error};
}

}  // namespace

std::optional<SweepAxis> SweepAxis::parse(const std::string& text) {
  const auto [name, list] = split_assignment(text);
  std::vector<std::string> values = workbench::split_list(list);
  if (name.empty() || std::ranges::count(values, "") > 0) return std::nullopt;
  return SweepAxis{name, std::move(values)};
}

TrialResult run_trial(const Trial& trial, const RunOptions& options) {
  workbench::Worker worker;
  return attempt([&] { return trial; }, options, worker);
}

SweepResult sweep(const SweepPlan& plan, const RunOptions& options) {
  RunOptions timed = options;
  timed.time = timed.find_changes = true;
  workbench::Worker worker;
  auto result =
      sweep_with<SweepResult>(plan, options.warn, [&](const auto& prepare) { return attempt(prepare, timed, worker); });
  result.best = best_of(result.rows);
  return result;
}

SweepResult sweep(const Kernel& kernel, const LaunchFormula& launch, const std::vector<KernelArgument>& arguments,
                  const std::vector<SweepAxis>& axes, const RunOptions& options) {
  RunOptions placed = options;
  for (const KernelArgument& argument : arguments) {
    if (const Array* array = std::get_if<Array>(&argument.value))
      placed.device = workbench::wanted_device(kernel.source(), {.arrays = {{.array = *array}}}, placed.device);
  }
  return sweep(plan_for(kernel, launch, arguments, axes, options.stream), placed);
}

ExplainedSweep explain_sweep(const SweepPlan& plan, const ExplainOptions& options) {
  return sweep_with<ExplainedSweep>(plan, options.warn,
                                    [&](const auto& prepare) { return explain_trial(prepare, options); });
}

ExplainedSweep explain_sweep(const Kernel& kernel, const LaunchFormula& launch,
                             const std::vector<KernelArgument>& arguments, const std::vector<SweepAxis>& axes,
                             const ExplainOptions& options) {
  const Stream stream;
  return explain_sweep(plan_for(kernel, launch, arguments, axes, stream), options);
}

}  // namespace gridstride
