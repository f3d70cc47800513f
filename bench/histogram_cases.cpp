#include "histogram_cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>

#include "gridstride/generate.hpp"
#include "gridstride/timing.hpp"

namespace gridstride::bench {
namespace {

using Kind = HistogramCase::Kind;

constexpr std::int64_t pattern_bytes = 1 << 25;

Array values_of(DType type, Spread spread, std::int64_t count, std::uint64_t seed) {
  if (spread == Spread::uniform) return random({count}, type, seed);
  if (spread == Spread::constant) return full({count}, type, is_float(type) ? 0.3 : 77);
  const Array drawn = normal({count}, type, seed);
  return is_float(type) ? map("x / 8 + 0.5", {{"x", drawn}}) : drawn;
}

Array edges_of(const HistogramCase& which) {
  if (which.kind == Kind::log_edges) {
    return map(fmt::format("10 ** (6 * (i / {}) - 6)", which.bins), {},
               {.shape = Shape{which.bins + 1}, .dtype = DType::f32});
  }
  std::vector<float> edges = random({which.bins + 1}, DType::f32, 7).to_vector<float>();
  std::ranges::sort(edges);
  edges.front() = 0;
  edges.back() = 1;
  return Array::of(edges);
}

}  // namespace

const std::vector<HistogramCase>& histogram_cases() {
  static const std::vector<HistogramCase> cases{
      {"u8, 256 bins", DType::u8, 256, Kind::even, 0.95},
      {"u16, 4096 bins", DType::u16, 4096, Kind::even, 0.6},
      {"u16, 65536 bins", DType::u16, 65536, Kind::even, 0.5},
      {"u16, 1000 bins", DType::u16, 1000},
      {"f16, 256 bins", DType::f16, 256, Kind::even, 0.85},
      {"bf16, 256 bins", DType::bf16, 256, Kind::even, 0.85},
      {"f16, 256 bins over 95% of the span", DType::f16, 256, Kind::tails},
      {"bf16, 256 bins over 95% of the span", DType::bf16, 256, Kind::tails},
      {"f32, 256 bins"},
      {"f32, 1000 bins", DType::f32, 1000, Kind::even, 0.9},
      {"f32, 10000 bins", DType::f32, 10000, Kind::even, 0.9},
      {"f32, 50000 bins", DType::f32, 50000, Kind::even, 0.85},
      {"f32, 1000000 bins", DType::f32, 1000000},
      {"f64, 1000 bins", DType::f64, 1000},
      {"1000 uneven edges", DType::f32, 1000, Kind::edges, 0.6},
      {"1000 log edges", DType::f32, 1000, Kind::log_edges},
      {"weights, 256 bins", DType::f32, 256, Kind::weights, 0.85},
      {"joint, 128 x 128", DType::f32, 128, Kind::joint, 0.9},
      {"RGB by channel", DType::u8, 256, Kind::channels, 0.8, 3},
      {"rows of 256, 16 bins", DType::f32, 16, Kind::rows, 0, 256},
      {"rows of 4096, 64 bins", DType::f32, 64, Kind::rows, 0, 4096},
      {"rows of 2^20, 1000 bins", DType::f32, 1000, Kind::rows, 0, 1 << 20},
      {"1024 columns, 64 bins", DType::f32, 64, Kind::columns, 0, 1024},
      {"sqrt(x*x + w*w), 1000 bins", DType::f32, 1000, Kind::expression},
  };
  return cases;
}

Contender timed(std::string name, const Array& input, std::function<void()> call) {
  const Device device = input.device();
  if (device.is_cpu() || input.bytes() < 8 * device.info().cache_bytes)
    return on_device(std::move(name), device, std::move(call));
  const TimingOptions options{.cold_cache = false, .max_runs = 15, .max_seconds = 0.02, .before = std::move(call)};
  return {std::move(name), [=] { return measure(device, options.before, options).median; }};
}

std::string name_of(const HistogramCase& which, Spread spread) {
  constexpr std::array names{"uniform", "normal", "constant"};
  return fmt::format("{}, {}", which.name, names[static_cast<int>(spread)]);
}

HistogramWork::HistogramWork(const HistogramCase& which, Spread spread, std::int64_t bytes, Device device)
    : which_(which), name_(name_of(which, spread)), bins_{which.bins, range()} {
  if (which.kind == Kind::edges || which.kind == Kind::log_edges) bins_ = {.edges = edges_of(which)};

  const std::int64_t inputs =
      which.kind == Kind::weights || which.kind == Kind::joint || which.kind == Kind::expression ? 2 : 1;
  const std::int64_t repeats = std::max<std::int64_t>(bytes / pattern_bytes, 1);
  const std::int64_t length = bytes / repeats / inputs / size_of(which.type) / which.extent * which.extent;
  pattern_ = Array::empty({inputs, length}, which.type);
  memory_ = Array::empty({inputs, repeats * length}, which.type, device);
  for (int k = 0; k < inputs; ++k) {
    const bool is_weight = k == 1 && which.kind == Kind::weights;
    copy(values_of(which.type, is_weight ? Spread::uniform : spread, length, k), pattern_.select(0, k));
    const Array piece = pattern_.select(0, k).to(device);
    for (std::int64_t at = 0; at < repeats * length; at += length) copy(piece, input(k).slice(0, at, at + length));
  }
}

Range HistogramWork::range() const {
  if (which_.kind == Kind::tails) return {0.025, 0.975};
  return is_float(which_.type) ? Range{0, 1} : *Bins::per_value(which_.type)->range;
}

Histogram HistogramWork::count(const Array& memory) const {
  const Array x = memory.select(0, 0);
  HistogramOptions options{bins_.count, bins_.range, bins_.edges};
  switch (which_.kind) {
    case Kind::joint: return histogramdd({x, memory.select(0, 1)}, {.bins = {bins_}});
    case Kind::expression: return histogram("sqrt(x*x + w*w)", {{"x", x}, {"w", memory.select(0, 1)}}, options);
    case Kind::weights: options.weights = memory.select(0, 1); break;
    case Kind::rows: options.axes = {{1}}; break;
    case Kind::channels:
    case Kind::columns: options.axes = {{0}}; break;
    default: break;
  }
  return histogram(options.axes ? x.reshape({-1, which_.extent}) : x, options);
}

/// The reference would take a minute on these sizes, so the CPU's count of the pattern stands in for it.
Verdict HistogramWork::check() const {
  const Array once = count(pattern_).counts;
  const bool rows_repeat = which_.kind == Kind::rows;
  const std::vector<double> wanted = once.to_vector<double>();
  const std::vector<double> got = result_.counts.to_vector<double>();
  const std::int64_t repeats = rows_repeat ? 1 : memory_.size() / pattern_.size();
  Verdict verdict;
  for (std::size_t k = 0; k < got.size(); ++k) {
    const double expected = wanted[k % wanted.size()] * static_cast<double>(repeats);
    if (std::abs(got[k] - expected) <= 1e-10 * expected || verdict.wrong++ > 0) continue;
    verdict.first = fmt::format("count {} is {}, not {}", k, got[k], expected);
  }
  return verdict;
}

Contender HistogramWork::contender(const std::string& name) {
  return timed(name, memory_, [this] { result_ = count(memory_); });
}

Row HistogramWork::row(std::vector<Contender> rivals, double bar) {
  return {.work = name_,
          .bytes = static_cast<double>(memory_.bytes()),
          .bar = bar,
          .ours = contender("gridstride"),
          .rivals = std::move(rivals),
          .check = [this] { return check(); }};
}

Contender python_histogram(const std::string& library, const HistogramCase& which,
                           const std::vector<HistogramCase>& all, std::int64_t bytes) {
  static std::map<std::pair<std::string, std::string>, double> seconds;
  const auto word_for = [](const HistogramCase& each) {
    const char* const kind = each.kind == Kind::edges     ? "edges"
                             : each.kind == Kind::weights ? "weights"
                             : each.kind == Kind::joint   ? "joint"
                                                          : "even";
    return fmt::format("{}:{}:{}", kind, to_string(each.type), each.bins);
  };
  return {library, [=] {
            if (!seconds.contains({library, word_for(which)})) {
              std::vector<std::string> words{library, std::to_string(bytes), scratch_path("histogram-seconds")};
              std::ranges::transform(all, std::back_inserter(words), word_for);
              in_python(library, "histogram.py", words).round();
              std::ifstream file(words[2]);
              for (const HistogramCase& each : all) file >> seconds[{library, word_for(each)}];
            }
            return seconds.at({library, word_for(which)});
          }};
}

}  // namespace gridstride::bench
