#include "histogram/request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "gridstride/bins.hpp"
#include "gridstride/error.hpp"

namespace gridstride::cli {
namespace {

constexpr std::size_t most_open_inputs = 16;

[[noreturn]] void refuse(const std::string& message) { throw Error(ErrorKind::argument, "histogram: " + message); }

template <class T>
T parse(std::string_view option, std::string_view word, const char* wanted) {
  if constexpr (std::is_floating_point_v<T>) {
    if (const std::optional<double> number = parse_real(word)) return *number;
  }
  const std::string_view digits = word.starts_with('+') ? word.substr(1) : word;
  T value{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size())
    refuse(fmt::format("{} takes {}, not '{}'", option, wanted, word));
  return value;
}

template <class T>
std::vector<T> parse_list(std::string_view option, std::string_view text, const char* wanted) {
  std::vector<T> values;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    const std::size_t start = std::min(text.find_first_not_of(' ', begin), end);
    values.push_back(parse<T>(option, text.substr(start, end - start), wanted));
    begin = end + 1;
  }
  return values;
}

/// 1e6 and 2^10 are natural ways to write a number of bins.
std::int64_t parse_bins(const std::string& word) {
  const auto count = parse<double>("--bins", word, "a whole number");
  if (count != std::floor(count) || std::abs(count) > 1e18)
    refuse(fmt::format("--bins takes a whole number, not '{}'", word));
  return static_cast<std::int64_t>(count);
}

/// An option that is given once holds for every dimension.
std::size_t use_for(std::size_t dimension, std::size_t dimensions, std::size_t uses, const char* option) {
  if (uses == 1 || uses == dimensions) return uses == 1 ? 0 : dimension;
  refuse(fmt::format("{} is given {} times, for {} dimension{}; give it once, or once for each array of --joint",
                     option, uses, dimensions, dimensions == 1 ? "" : "s"));
}

/// Expressions of positions alone take their shape from the arrays, so then all are kept.
void drop_unused_arrays(StreamedSamples& samples) {
  std::vector<NamedArray> no_values;
  no_values.reserve(samples.inputs.size());
  for (const auto& [name, array] : samples.inputs) no_values.push_back({name, Array::empty({0, 1}, array.dtype())});
  std::vector<std::string> used;
  for (const std::string& text : samples.expressions) {
    std::ranges::copy(summarize_map(text, no_values, {.shape = Shape{0, 1}}).names, std::back_inserter(used));
  }
  if (used.empty()) return;
  std::erase_if(samples.inputs, [&](const NamedStreamedArray& input) {
    const bool unused = std::ranges::count(used, input.name) == 0;
    if (unused) warn(fmt::format("the expression does not use {}", input.name));
    return unused;
  });
}

}  // namespace

void HistogramRequest::add_to(Command& command) {
  command.option("ARRAY", sources, "Files, raw:TYPE:PATH or generators; NAME=ARRAY with --of. Several add up");
  command.option("--bins", bins, "Even bins (default: one a value for 8- and 16-bit integers, otherwise 10)")
      .shown_as("N");
  command.option("--range", ranges, "The first and last edge (default: the least and greatest finite value)")
      .takes(2)
      .shown_as("LO HI");
  command.option("--edges", edges, "Uneven bins: an array of edges, or a list such as 0,1,10,inf").shown_as("ARRAY");
  command.flag("--bincount", bincount, "A bin for each of 0, 1, 2 ... up to the greatest value, and at least --bins");
  command.option("--weights", weights, "Sum these instead of counting: an array, or a column of the table")
      .shown_as("ARRAY");
  command.option("--axis", axis, "Count along these axes only, giving a histogram for each position on the others")
      .shown_as("K[,K...]");
  command.flag("--joint", joint, "Each array, column or --of is a dimension; --bins, --range and --edges may repeat");
  command.flag("--density", density, "Scale so that the integral is 1");
  command.option("--of", expressions, "Count this expression of the named arrays, as map would compute it")
      .shown_as("EXPRESSION");
  reader.add_to(command);
}

void HistogramRequest::prepare_reader() {
  std::vector<std::string> names = sources;
  for (std::string& word : names) word = word.substr(0, word.find('='));
  if (!expressions.empty()) reader.expect_names(names);
  if (bincount && expressions.empty()) reader.read_text_as(DType::i64, TableOptions::Cast::exact);
}

StreamedArray HistogramRequest::open_weights(const std::string& word, const std::string& source) {
  const bool is_column = !names_array(word) && !reader.columns().empty();
  return StreamedArray::opened_by([this, word, source, is_column] {
    return is_column ? reader.open_columns(source, {word}) : reader.open_columns(word, {});
  });
}

std::vector<StreamedSamples> HistogramRequest::open_inputs() {
  if (sources.empty() && (expressions.empty() || weights.empty()))
    refuse("name an array to count, such as data.npy or random:u8:1e6");
  if (expressions.size() > 1 && !joint) refuse("several --of need --joint, which makes each a dimension");
  const bool side_by_side = joint || !expressions.empty();
  std::vector<StreamedSamples> inputs(side_by_side ? 1 : sources.size());
  if (!weights.empty() && weights.size() != inputs.size()) {
    refuse(side_by_side ? "give --weights once"
                        : fmt::format("give --weights once for each of the {} arrays", sources.size()));
  }

  prepare_reader();
  const bool any_order = !side_by_side && weights.empty() && axis.empty();
  const auto order = any_order ? ChunkReader::Order::any : ChunkReader::Order::row_major;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    StreamedSamples& input = inputs[k];
    std::string source;
    for (const std::string& word : side_by_side ? sources : std::vector{sources[k]}) {
      const std::size_t equals = expressions.empty() ? std::string::npos : word.find('=');
      if (!expressions.empty() && equals == std::string::npos)
        refuse(fmt::format("with --of, name each array, as in x={}", word));
      source = word.substr(equals + 1);
      const std::string name = word.substr(0, equals);
      const auto open = [this, name, source, order, side_by_side] {
        return side_by_side ? reader.open_named(name, source) : reader.open(source, order);
      };
      input.inputs.push_back({name, StreamedArray::opened_by(open)});
    }
    input.expressions = expressions;
    drop_unused_arrays(input);
    input.columns_are_dimensions = joint && expressions.empty() && sources.size() == 1;
    if (input.columns_are_dimensions && input.inputs[0].array.shape().value_or(Shape{}).size() < 2) {
      refuse(fmt::format("--joint needs several arrays, or a table with a column for each dimension; {} is one list",
                         source));
    }
    if (!weights.empty()) input.weights = open_weights(weights[k], source);
    if (k >= most_open_inputs) std::ranges::for_each(input.arrays(), &StreamedArray::close);
  }
  return inputs;
}

std::vector<Bins> HistogramRequest::bins_for(const std::vector<DType>& types) {
  const std::size_t dimensions = types.size();
  if (!edges.empty() && (!bins.empty() || !ranges.empty()))
    refuse("--edges sets the bins by itself; leave out --bins and --range");

  std::vector<Array> edge_arrays;
  for (const std::string& word : edges) {
    // Unlike other lists, edges may be as plain as -inf,inf, or hold powers.
    const bool is_own_list = !names_array(word) && !is_list(word) && word.find(',') != std::string::npos;
    edge_arrays.push_back(is_own_list ? Array::of(parse_list<double>("--edges", word, "numbers"))
                                      : reader.read_edges(word));
    // A row of a spreadsheet is as good a list as a column.
    if (edge_arrays.back().ndim() == 2 && edge_arrays.back().shape(0) == 1)
      edge_arrays.back() = edge_arrays.back().select(0, 0);
  }

  std::vector<Bins> chosen(dimensions);
  for (std::size_t d = 0; d < dimensions; ++d) {
    Bins& own = chosen[d];
    if (bincount) own = {.count = 1, .bincount = true};
    if (!edges.empty()) own.edges = edge_arrays[use_for(d, dimensions, edges.size(), "--edges")];
    if (!bins.empty()) own.count = parse_bins(bins[use_for(d, dimensions, bins.size(), "--bins")]);
    if (!ranges.empty()) {
      const std::size_t at = 2 * use_for(d, dimensions, ranges.size() / 2, "--range");
      own.range = {parse<double>("--range", ranges[at], "two numbers"),
                   parse<double>("--range", ranges[at + 1], "two numbers")};
    }
  }
  return bins.empty() && edges.empty() && !bincount ? per_value_bins(types, chosen) : chosen;
}

std::vector<std::string> HistogramRequest::files() const {
  std::vector<std::string> all = sources;
  for (std::string& word : all) word.erase(0, expressions.empty() ? 0 : word.find('=') + 1);
  all.insert(all.end(), weights.begin(), weights.end());
  std::ranges::transform(all, all.begin(), file_of);
  return all;
}

Axes HistogramRequest::axes() const {
  if (axis.empty()) return std::nullopt;
  return parse_list<int>("--axis", axis, "axis numbers such as 0,1");
}

}  // namespace gridstride::cli
