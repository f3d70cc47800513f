// gridstride-bench [--json FILE] [--quick] [SUITE[/ROW]...]
// Runs the suites, and within them the rows, whose names hold the words given; with none, everything.

#include "bench.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "gridstride/error.hpp"
#include "gridstride/settings.hpp"
#include "gridstride/timing.hpp"

namespace gridstride::bench {
namespace {

struct Registered {
  std::string name;
  std::vector<std::string> devices;
  void (*run)();
};

struct State {
  std::vector<Registered> suites;
  std::vector<std::string> filters;
  std::string suite;
  int rounds = 3;
  int failures = 0;
  std::ofstream json;
  std::filesystem::path scratch = std::filesystem::temp_directory_path() / fmt::format("gridstride-bench-{}", getpid());
};

State& state() {
  static State only;
  return only;
}

/// Whether a filter admits the current suite and, if one is given, this row.
bool admitted(const std::string* work) {
  const auto admits = [&](const std::string& filter) {
    const std::size_t slash = filter.find('/');
    return state().suite.find(filter.substr(0, slash)) != std::string::npos &&
           (work == nullptr || slash == std::string::npos || work->find(filter.substr(slash + 1)) != std::string::npos);
  };
  return state().filters.empty() || std::ranges::any_of(state().filters, admits);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

std::string speed(const Row& row, double seconds) {
  const std::string time =
      seconds < 1e-3 ? fmt::format("{:.1f} us", seconds * 1e6) : fmt::format("{:.2f} ms", seconds * 1e3);
  if (row.operations > 0) return fmt::format("{}, {:.4g} TFLOP/s", time, row.operations / seconds / 1e12);
  return row.bytes > 0 ? fmt::format("{}, {:.4g} GB/s", time, row.bytes / seconds / 1e9) : time;
}

std::string shell_word(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

void run_suite(const Registered& suite) {
  state().suite = suite.name;
  if (!admitted(nullptr)) return;
  std::string hardware;
  try {
    for (const std::string& id : suite.devices) hardware += fmt::format("; {}: {}", id, Device::find(id).info().name);
  } catch (const Error& absent) {
    skip(suite.name, absent.what());
    return;
  }
  fmt::print("\n== {}{}\n", suite.name, hardware);
  try {
    suite.run();
  } catch (const std::exception& error) {
    fmt::print("FAILED {}: {}\n", suite.name, error.what());
    ++state().failures;
  }
}

int run(const std::vector<std::string>& words) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--json" && word + 1 != words.end()) {
      state().json.open(*++word);
    } else if (*word == "--quick") {
      state().rounds = 1;
    } else {
      state().filters.push_back(*word);
    }
  }
  std::ranges::sort(state().suites, {}, &Registered::name);
  for (const Registered& suite : state().suites) run_suite(suite);
  std::filesystem::remove_all(state().scratch);
  return state().failures > 0 ? 1 : 0;
}

}  // namespace

Suite::Suite(const char* name, std::vector<std::string> devices, void (*run)()) noexcept {
  state().suites.push_back({name, std::move(devices), run});
}

Contender on_device(std::string name, Device device, std::function<void()> call, bool cold_cache) {
  const TimingOptions options{
      .cold_cache = cold_cache, .max_runs = 15, .max_seconds = device.info().is_gpu ? 0.05 : 0.3};
  return {std::move(name), [=, call = std::move(call)] { return measure(device, call, options).median; }};
}

Contender in_python(std::string name, const std::string& script, const std::vector<std::string>& words) {
  const std::string python = setting("python");
  std::string command =
      shell_word(python.empty() ? "build/venv/bin/python" : python) + " " + shell_word("bench/rivals/" + script);
  for (const std::string& word : words) command += " " + shell_word(word);
  return {std::move(name), [command] {
            FILE* pipe = popen(command.c_str(), "r");
            std::array<char, 64> line{};
            const bool answered = pipe != nullptr && std::fgets(line.data(), line.size(), pipe) != nullptr;
            if (pipe == nullptr || pclose(pipe) != 0 || !answered) throw std::runtime_error(command + " failed");
            return std::stod(line.data());
          }};
}

bool wanted(const std::string& work) { return admitted(&work); }

void skip(const std::string& what, const std::string& why) { fmt::print("skipped {}: {}\n", what, why); }

std::string scratch_path(const std::string& name) {
  std::filesystem::create_directories(state().scratch);
  return state().scratch / name;
}

double compare(const Row& row) {
  if (!wanted(row.work)) return 0;
  std::vector<double> ours;
  std::vector<std::vector<double>> theirs(row.rivals.size());
  std::string path;
  for (int round = 0; round < state().rounds; ++round) {
    for (std::size_t i = 0; i < row.rivals.size(); ++i) {
      try {
        if (std::ssize(theirs[i]) == round) theirs[i].push_back(row.rivals[i].round());
      } catch (const std::exception& error) {
        skip(row.rivals[i].name, error.what());
      }
    }
    const Trace trace;
    ours.push_back(row.ours.round());
    path = trace.path();
  }
  const Verdict verdict = row.check ? row.check() : Verdict{};
  if (!verdict.ok()) ++state().failures;

  const double seconds = median(ours);
  nlohmann::ordered_json record{{"suite", state().suite},
                                {"work", row.work},
                                {"path", path},
                                {"bytes", row.bytes},
                                {"operations", row.operations},
                                {"seconds", {{row.ours.name, seconds}}}};
  std::string line = fmt::format("{:<36} {:<26}", row.work, speed(row, seconds));
  for (std::size_t i = 0; i < row.rivals.size(); ++i) {
    if (theirs[i].empty()) continue;
    const double ratio = median(theirs[i]) / seconds;
    line += fmt::format(" | {:.3f} x {} ({})", ratio, row.rivals[i].name, speed(row, median(theirs[i])));
    if (i == 0 && row.bar > 0) line += fmt::format(" {} {}", ratio >= row.bar ? "meets" : "BELOW", row.bar);
    record["seconds"][row.rivals[i].name] = median(theirs[i]);
  }
  fmt::print("{}{}{}\n", line, path.empty() ? "" : " | " + path, verdict.ok() ? "" : " | WRONG: " + verdict.first);
  std::fflush(stdout);
  state().json << record.dump() << '\n' << std::flush;
  return theirs.empty() || theirs[0].empty() ? 0 : median(theirs[0]) / seconds;
}

}  // namespace gridstride::bench

int main(int count, char** words) {
  try {
    return gridstride::bench::run({words + 1, words + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
