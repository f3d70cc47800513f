#include "run/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "run/words.hpp"

namespace gridstride::cli {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t most_settings = 1000;

struct Sweep {
  Cells names;
  std::vector<LaunchOptions> settings;
  std::vector<Cells> values;  ///< one list a setting, one value a name
};

bool is_parameter(const LaunchOptions& setting, const std::string& name) {
  try {
    return std::ranges::count(setting.load().signature().parameters, name, &Parameter::name) > 0;
  } catch (const Error&) {
    return false;  // The kernel may need the very constant that is being swept. If not, each trial will say why.
  }
}

void set(LaunchOptions& setting, const std::string& name, const std::string& value, bool names_parameter) {
  // A parameter may be called `size` too. It is the one meant if the command line gives it a value.
  const bool is_given =
      std::ranges::any_of(setting.arguments, [&](const auto& word) { return word.starts_with(name + "="); });
  if (!is_given && (name == "block" || name == "shared" || name == "kernel")) {
    (name == "block" ? setting.block : name == "shared" ? setting.shared : setting.kernel) = value;
  } else if (!is_given && (name == "grid" || name == "size")) {
    setting.grid = name == "grid" ? value : "";
    setting.size = name == "size" ? value : "";
  } else {
    Cells& words = names_parameter || is_given ? setting.arguments : setting.defines;
    std::erase_if(words, [&](const std::string& word) { return word.starts_with(name + "="); });
    words.push_back(name + "=" + value);
  }
}

Sweep combine(const LaunchOptions& base, const Cells& sweeps) {
  Sweep all{.settings = {base}, .values = {{}}};
  for (const std::string& word : sweeps) {
    const auto [name, list] = split_assignment(word);
    const Cells values = split_list(list);
    if (name.empty() || std::ranges::count(values, "") > 0)
      refuse_option(fmt::format("--sweep takes NAME=A,B,..., not '{}'", word));
    if (std::ranges::count(all.names, name) > 0) refuse_option(fmt::format("--sweep {} is given twice", name));
    if (all.settings.size() * values.size() > most_settings)
      refuse_option(fmt::format("a sweep is limited to {} settings", most_settings));
    const bool names_parameter = is_parameter(all.settings[0], name);
    Sweep wider{.names = all.names};
    wider.names.push_back(name);
    for (std::size_t i = 0; i < all.settings.size(); ++i) {
      for (const std::string& value : values) {
        set(wider.settings.emplace_back(all.settings[i]), name, value, names_parameter);
        wider.values.emplace_back(all.values[i]).push_back(value);
      }
    }
    all = std::move(wider);
  }
  return all;
}

bool is_wrong(const Json& outcome) { return outcome.contains("fault") || outcome.value("verified", Json()) == false; }

/// The fastest that is not wrong; none on the simulator, which has no clock.
std::optional<std::size_t> best_of(const std::vector<Json>& outcomes) {
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (!outcomes[i].contains("runs") || is_wrong(outcomes[i])) continue;
    if (!best || outcomes[i]["seconds"]["kernel"] < outcomes[*best]["seconds"]["kernel"]) best = i;
  }
  return best;
}

std::string verdict_of(const Json& outcome) {
  std::string text = outcome.value("verified", Json()).is_null() ? "ran" : "correct";
  for (const Json& check : outcome.value("checks", Json::array())) {
    if (check["wrong"] > 0) text = check["message"];
  }
  if (outcome.contains("fault")) text = outcome["fault"]["message"];
  if (outcome.contains("error")) text = outcome["error"];
  // The line that says the most: a compiler's first error, or else the first.
  if (const std::size_t error = text.find(" error"); error != std::string::npos)
    text.erase(0, text.rfind('\n', error) + 1);
  return (outcome.contains("error") ? "cannot launch: " : "") + text.substr(0, text.find('\n'));
}

Cells measurements_of(const Json& outcome) {
  Cells cells(6);
  if (outcome.contains("runs")) {
    cells[0] = format_seconds(outcome["seconds"]["kernel"]);
    cells[1] = fmt::format("{:.1f}%", 100 * outcome["spread"].get<double>());
    cells[2] = fmt::format("{:.4g}", outcome["gigabytes_per_second"].get<double>());
  }
  if (outcome.contains("resources")) {
    const Json& used = outcome["resources"];
    cells[3] = used["registers"].dump();
    cells[4] = used["shared_bytes"].dump();
    cells[5] = fmt::format("{:.0f}%", 100 * used["occupancy"].get<double>());
  }
  return cells;
}

void print_table(const Sweep& sweep, const std::vector<Json>& outcomes) {
  std::vector<Cells> rows{sweep.names};
  rows[0].insert(rows[0].end(), {"time", "spread", "GB/s", "registers", "shared", "occupancy", "result"});
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    Cells& row = rows.emplace_back(sweep.values[i]);
    for (std::string& cell : measurements_of(outcomes[i])) row.push_back(std::move(cell));
    row.push_back(verdict_of(outcomes[i]) + (best_of(outcomes) == i ? "  <- best" : ""));
  }
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column + 1 < rows[0].size(); ++column) {
    std::size_t width = 0;
    for (std::size_t i = 1; i < rows.size(); ++i) width = std::max(width, rows[i][column].size());
    if (width == 0) continue;
    width = std::max(width, rows[0][column].size());
    for (std::size_t i = 0; i < rows.size(); ++i) lines[i] += fmt::format("{:>{}}  ", rows[i][column], width);
  }
  for (std::size_t i = 0; i < rows.size(); ++i) fmt::print("{}{}\n", lines[i], rows[i].back());
}

void print_as_json(const Sweep& sweep, const std::vector<Json>& outcomes) {
  const auto best = best_of(outcomes);
  // The common keys are those of the best setting.
  Json report = outcomes[best.value_or(0)];
  if (std::ranges::any_of(outcomes, is_wrong)) report["verified"] = false;
  report["best"] = best ? Json(*best) : Json();
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    Json row;
    for (std::size_t n = 0; n < sweep.names.size(); ++n) row["setting"][sweep.names[n]] = sweep.values[i][n];
    row.update(outcomes[i]);
    report["sweep"].push_back(row);
  }
  print_json(report);
}

}  // namespace

Status run_sweep(const LaunchOptions& base, const Cells& sweeps, TrialOptions options) {
  if (!options.prints.empty() || !options.saves.empty() || !options.output.path().empty()) {
    refuse_option("a sweep has many results, so it takes no --print, --save or -o; check them with --expect");
  }
  for (const std::string& argument : base.arguments) {
    if (split_assignment(argument).second == "-" || argument.ends_with(":-")) {
      refuse_option("a sweep reads its arrays once for each setting, so none can be standard input");
    }
  }
  const Sweep sweep = combine(base, sweeps);
  if (std::ranges::count(sweep.names, "block") > 0 && !base.grid.empty() &&
      std::ranges::count(sweep.names, "grid") == 0) {
    warn("--grid stays the same while the block changes; to keep the number of threads, use --size in its place");
  }
  options.time = options.is_sweep = true;
  const std::vector<Json> outcomes = run_trials(sweep.settings, options);

  // A mistake that no setting escapes is the command's own.
  const std::string first_error = outcomes[0].value("error", "");
  if (!first_error.empty() &&
      std::ranges::all_of(outcomes, [&](const Json& o) { return o.value("error", "") == first_error; })) {
    refuse_option(first_error);
  }
  options.json ? print_as_json(sweep, outcomes) : print_table(sweep, outcomes);
  if (std::ranges::any_of(outcomes, is_wrong)) return Status::found_fault;
  return std::ranges::all_of(outcomes, [](const Json& o) { return o.contains("error"); }) ? Status::could_not_run
                                                                                          : Status::done;
}

}  // namespace gridstride::cli
