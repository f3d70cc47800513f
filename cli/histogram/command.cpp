#include "gridstride/histogram.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <nlohmann/json.hpp>

#include "common/job.hpp"
#include "common/progress.hpp"
#include "gridstride/error.hpp"
#include "gridstride/settings.hpp"
#include "histogram/output.hpp"
#include "histogram/request.hpp"

namespace gridstride::cli {
namespace {

constexpr std::int64_t mib = 1 << 20;
constexpr std::int64_t most_bytes_loaded = 64 * mib;
constexpr std::int64_t most_batch_bytes = 32 * mib;

[[noreturn]] void refuse(const std::string& message) { throw Error(ErrorKind::argument, "histogram: " + message); }

/// The CPU counts a batch that is still in its caches from being read. A GPU wants few, long copies.
std::int64_t batch_bytes_for(Device device) {
  return device.is_cpu() ? std::min(2 * mib * device.info().compute_units, most_batch_bytes) : most_batch_bytes;
}

std::optional<std::int64_t> forced_batch_bytes() { return integer_setting("histogram_batch_bytes"); }

/// One type a dimension, which holds its values in every input.
std::vector<DType> types_of(const std::vector<HistogramInput>& inputs) {
  std::vector<DType> types;
  for (const HistogramInput& input : inputs) {
    const Samples none = input.none();
    const std::size_t dimensions = none.expressions.empty() ? none.inputs.size() : none.expressions.size();
    for (std::size_t d = 0; d < dimensions; ++d) {
      const DType type = none.expressions.empty()
                             ? none.inputs[d].array.dtype()
                             : summarize_map(none.expressions[d], none.inputs, {.shape = Shape{0, 1}}).dtype;
      if (types.size() == d) types.push_back(type);
      types[d] = promote(types[d], type);
    }
  }
  return types;
}

bool any_array(const std::vector<HistogramInput>& inputs, const std::function<bool(const HistogramArray&)>& test) {
  return std::ranges::any_of(inputs,
                             [&](const HistogramInput& input) { return std::ranges::any_of(input.arrays, test); });
}

/// The counting itself, with the reference beside it under --verify.
class Counting {
 public:
  Counting(Job& job, const HistogrammerOptions& options, bool verify) : job_(job), options_(options) {
    if (verify) verifier_.emplace(options);
  }

  /// The inputs are loaded and copied to the device first, so --time can repeat the work.
  Histogram loaded(std::vector<HistogramInput>& inputs) {
    std::vector<Samples> batches;
    for (HistogramInput& input : inputs) {
      Samples& batch = batches.emplace_back(input.whole());
      for (NamedArray& named : batch.inputs) named.array = job_.upload(named.array);
      if (batch.weights) batch.weights = job_.upload(*batch.weights);
    }
    const auto feed = [&](auto& counter) {
      for (const Samples& batch : batches) counter.survey(batch);
      for (const Samples& batch : batches) counter.add(batch);
    };
    Histogram result;
    job_.run([&] {
      Histogrammer histogrammer(options_);
      feed(histogrammer);
      result = histogrammer.take();
    });
    if (verifier_) feed(*verifier_);
    return finish(result);
  }

  Histogram streamed(std::vector<HistogramInput>& inputs, std::int64_t known_bytes) {
    Histogrammer histogrammer(options_);
    const std::int64_t batch_bytes = forced_batch_bytes().value_or(batch_bytes_for(job_.device()));
    Work done;
    const auto pass = [&](const char* label, const auto& step) {
      Progress progress(label, known_bytes);
      done.bytes = 0;
      for (HistogramInput& input : inputs) {
        input.stream(batch_bytes, [&](const Samples& batch, std::int64_t bytes) {
          step(histogrammer, batch);
          if (verifier_) step(*verifier_, batch);
          progress.advance(bytes);
          done.bytes += static_cast<double>(bytes);
        });
        if (inputs.size() > 1) std::ranges::for_each(input.arrays, &HistogramArray::close);
      }
    };
    const auto survey = [](auto& counter, const Samples& batch) { counter.survey(batch); };

    Histogram result;
    const auto work = [&] {
      // The edges take their type from all the inputs, also where the range is given.
      for (const HistogramInput& input : inputs) {
        survey(histogrammer, input.none());
        if (verifier_) survey(*verifier_, input.none());
      }
      if (histogrammer.needs_survey()) pass("finding the range", survey);
      pass("counting", [](auto& counter, const Samples& batch) { counter.add(batch); });
      result = histogrammer.take();
    };
    job_.run_once(work, done);
    return finish(result);
  }

 private:
  Histogram finish(Histogram result) {
    result.counts = job_.download(result.counts);
    result.outside = job_.download(result.outside);
    job_.verify([&] { return verifier_->check(result); });
    return result;
  }

  Job& job_;
  HistogrammerOptions options_;
  std::optional<HistogramVerifier> verifier_;
};

/// Puts counts of single values into other bins, as if the data had been counted with those.
Histogram rebinned(const Histogram& by_value, const HistogrammerOptions& options) {
  const std::vector<std::int64_t> counts = by_value.counts.to_vector<std::int64_t>();
  const std::vector<std::int64_t> values = by_value.edges.to_vector<std::int64_t>();
  std::vector<std::int64_t> present;
  std::vector<std::int64_t> weights;
  for (std::size_t k = 0; k < counts.size(); ++k) {
    if (counts[k] == 0) continue;
    present.push_back(values[k]);
    weights.push_back(counts[k]);
  }
  Histogram result = histogramdd({Array::of(present)},
                                 {.bins = options.bins, .weights = Array::of(weights), .density = options.density});
  if (!options.density) result.counts = result.counts.astype(DType::i64);
  result.outside = result.outside.astype(DType::i64);
  return result;
}

struct HistogramCommand {
  HistogramRequest request;
  std::string earlier;
  std::string picture;
  bool log = false;
  JobOptions job_options;
  ArrayWriter writer;

  Status run() {
    check_outputs();
    std::vector<HistogramInput> inputs = request.open_inputs();
    const std::vector<DType> types = types_of(inputs);
    HistogrammerOptions options{
        .bins = request.bins_for(types), .axes = request.axes(), .density = request.density, .joint = request.joint};
    const bool needs_range = Histogrammer(options).needs_survey();
    if (!picture.empty()) check_plottable(types.size(), options.axes.has_value());
    warn_of_pooled_columns(inputs.front());

    std::int64_t bytes = 0;
    for (const HistogramInput& input : inputs) bytes += input.bytes();
    const bool all_sized = !any_array(inputs, [](const HistogramArray& array) { return !array.shape(); });
    const bool all_loaded = !any_array(inputs, [](const HistogramArray& array) { return !array.is_in_memory(); });
    const bool streams = !all_loaded && (!all_sized || bytes > forced_batch_bytes().value_or(most_bytes_loaded));

    // A pipe cannot be read twice. Small integers need not be, as their counts by value say everything.
    const bool by_value = streams && needs_range && any_array(inputs, &HistogramArray::is_pipe);
    if (by_value && (types.size() > 1 || !Bins::per_value(types[0]) || options.axes || !request.weights.empty())) {
      refuse("a pipe can be read only once, so its range cannot be found first; give --range LO HI, or --edges");
    }

    Job job(job_options, {.bytes = static_cast<double>(bytes)});
    options.device = job.device();
    Counting counting(
        job, by_value ? HistogrammerOptions{.bins = {*Bins::per_value(types[0])}, .device = job.device()} : options,
        job_options.verify);
    Histogram result = streams ? counting.streamed(inputs, all_sized ? bytes : 0) : counting.loaded(inputs);
    if (by_value) result = rebinned(result, options);
    if (!earlier.empty()) add_saved(earlier, result, needs_range);

    deliver(result, labels(inputs.front(), types, result));
    return job.finish(job_options.json ? histogram_json(result) : Json::object());
  }

  /// The formats in which a result carries its edges are this command's own.
  bool writes_edges() const { return std::ranges::count(std::array{"json", "csv", "tsv", "txt"}, writer.format()) > 0; }

  void check_outputs() const {
    if (job_options.json && (writer.path() == "-" || picture == "-"))
      refuse("--json and the output - would share standard output");
    writes_edges() && !writer.path().empty() ? check_writable(writer.path()) : writer.check();
    if (!picture.empty() && picture != "-" && !picture.ends_with(".svg"))
      refuse(fmt::format("--plot writes SVG, so {} should end in .svg", picture));
    if (!picture.empty()) check_writable(picture);
    if (earlier.empty()) return;
    if (request.density) refuse("densities cannot be added; leave out --density or --add-to");
    if (!names_array(earlier)) refuse(fmt::format("cannot add to {}: there is no such file", earlier));
  }

  void warn_of_pooled_columns(const HistogramInput& input) const {
    const std::size_t columns = input.arrays.front().column_names().size();
    if (columns < 2 || request.joint || !request.axis.empty() || !request.expressions.empty()) return;
    warn(
        fmt::format("counting {} columns together; pick one with --column, or keep them apart with --axis 0", columns));
  }

  PlotOptions labels(const HistogramInput& input, const std::vector<DType>& types, const Histogram& result) const {
    const std::vector<std::string>& columns = input.arrays.front().column_names();
    std::vector<std::string> names = request.expressions;
    if (names.empty() && columns.size() == types.size()) names = columns;
    if (names.empty() && request.sources.size() == types.size() && request.joint) names = request.sources;

    PlotOptions plot{.title = request.sources.size() == 1 && request.expressions.empty() ? request.sources[0] : "",
                     .count_label = request.density     ? "density"
                                    : input.has_weights ? "weight"
                                                        : "count",
                     .log = log,
                     .density = request.density,
                     .whole_values = std::ranges::none_of(types, is_float)};
    if (!names.empty()) plot.x_label = names.front();
    if (names.size() > 1) plot.y_label = names.back();

    const Shape shape = input.arrays.front().shape().value_or(Shape{});
    const std::int64_t series = result.outside.size() / 3;
    if (request.axis == "0" && std::ssize(columns) == series && !request.joint) plot.series_names = columns;
    if (request.axis == "0,1" && shape.size() == 3 && (series == 3 || series == 4)) {
      plot.series_names = {"red", "green", "blue", "alpha"};
      plot.series_names.resize(series);
    }
    return plot;
  }

  void deliver(const Histogram& result, const PlotOptions& plot) const {
    if (writer.path().empty()) {
      if (!job_options.json && picture != "-") print_histogram(result, plot);
    } else if (writer.format() == "json") {
      write_file(writer.path(), histogram_json(result).dump() + "\n");
    } else if (writes_edges()) {
      write_file(writer.path(), histogram_table(result, writer.format() == "csv" ? ',' : '\t', plot));
    } else {
      writer.deliver(result.counts, job_options.json);
    }
    if (!picture.empty()) write_file(picture, histogram_picture(result, plot));
    if (!job_options.json) report_outside(result, !request.weights.empty());
  }
};

}  // namespace

Action define_histogram(Command& command) {
  const auto histogram = std::make_shared<HistogramCommand>();
  histogram->request.add_to(command);
  command.option("--add-to", histogram->earlier, "Add the counts saved in this file, which -o may then replace")
      .shown_as("FILE");
  command.option("--plot", histogram->picture, "Draw the result as SVG").shown_as("FILE");
  command.flag("--log", histogram->log, "Draw the counts on a logarithmic scale");
  histogram->writer.add_to(command);
  histogram->job_options.add_to(command);
  command.examples(
      "  gridstride histogram normal:f32:1e6 --bins 20\n"
      "  gridstride histogram results.csv --column height -o heights.csv\n"
      "  gridstride histogram photo.png --axis 0,1 --plot channels.svg\n"
      "  gridstride histogram x.npy y.npy --joint --bins 128 --plot density.svg --log\n"
      "  gridstride histogram --of 'log(x - dark)' x=stack.tif dark=dark.tif --bins 1000\n"
      "  zcat samples.gz | gridstride histogram raw:f32:- --bins 100 --range 0 1");
  return [histogram] { return histogram->run(); };
}

}  // namespace gridstride::cli
