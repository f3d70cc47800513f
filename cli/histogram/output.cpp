#include "histogram/output.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "common/arrays.hpp"
#include "common/spelling.hpp"
#include "common/terminal.hpp"
#include "gridstride/error.hpp"

namespace gridstride::cli {
namespace {

constexpr std::array<const char*, 3> outside_names{"below", "above", "nan"};

std::int64_t bin_count(const Histogram& result) {
  std::int64_t bins = 1;
  for (const Array& edges : result.dimension_edges) bins *= edges.size() - 1;
  return bins;
}

/// Histograms x bins.
Array series_of(const Histogram& result) {
  return result.counts.reshape({result.outside.size() / 3, bin_count(result)});
}

/// Calls `write` with one line for each bin.
void for_each_line(const Histogram& result, char separator, bool right_edges,
                   const std::function<void(const std::string&)>& write) {
  const Array series = series_of(result);
  const std::int64_t bins = series.shape(1);
  std::string line;
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    line.clear();
    std::int64_t inner_bins = bins;
    for (const Array& edges : result.dimension_edges) {
      inner_bins /= edges.size() - 1;
      const std::int64_t index = bin / inner_bins % (edges.size() - 1);
      line += format_element(edges, index) + separator;
      if (right_edges) line += format_element(edges, index + 1) + separator;
    }
    for (std::int64_t row = 0; row < series.shape(0); ++row)
      line += format_element(series, row * bins + bin) + separator;
    line.back() = '\n';
    write(line);
  }
}

/// A column's name comes from the user's file, so it is quoted, and kept from being read as a formula.
std::string header_cell(const std::string& name) {
  std::string cell = name.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char letter : printable(name)) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

[[noreturn]] void refuse_saved(const std::string& path, const std::string& reason) {
  throw Error(ErrorKind::argument, fmt::format("histogram: cannot add to {}: {}", path, reason));
}

void add_counts(const std::string& path, const Array& saved, Array& counts) {
  if (saved.shape() != counts.shape()) {
    refuse_saved(path, fmt::format("it has {} counts, not {}", to_string(saved.shape()), to_string(counts.shape())));
  }
  const Array converted = saved.astype(counts.dtype());
  if (!is_float(counts.dtype()) && converted.to_vector<double>() != saved.to_vector<double>()) {
    refuse_saved(path, "it holds fractions, so it was made with --weights or --density");
  }
  counts = map("counts + saved", {{"counts", counts}, {"saved", converted}});
}

void flatten(const Json& nested, std::vector<double>& values) {
  if (!nested.is_array())
    return values.push_back(nested.is_string() ? std::stod(nested.get<std::string>()) : nested.get<double>());
  for (const Json& element : nested) flatten(element, values);
}

void add_saved_json(const std::string& path, std::ifstream& file, Histogram& result) {
  const auto add = [&](const Json& nested, Array counts) {
    std::vector<double> values;
    flatten(nested, values);
    const Array saved = Array::of(values);
    add_counts(path, saved.size() == counts.size() ? saved.reshape(counts.shape()) : saved, counts);
    return counts;
  };
  try {
    const Json saved = Json::parse(file);
    if (saved.at("edges") != histogram_json(result).at("edges"))
      refuse_saved(path, "it has other edges; give the same bins");
    result.counts = add(saved.at("counts"), result.counts);
    for (int k = 0; k < 3; ++k)
      copy(add(saved.at(outside_names[k]), result.outside.select(-1, k)), result.outside.select(-1, k));
  } catch (const Json::exception& error) {
    refuse_saved(path, error.what());
  } catch (const std::logic_error&) {
    refuse_saved(path, "a count is not a number");
  }
}

void add_saved_table(const std::string& path, const Array& table, Histogram& result) {
  const std::int64_t edge_columns = 2 * std::ssize(result.dimension_edges);
  const Array series = series_of(result);
  const Shape expected{series.shape(1), edge_columns + series.shape(0)};
  if (table.shape() != expected) {
    refuse_saved(path, fmt::format("its table is {}, not {}; give the same bins", to_string(table.shape()),
                                   to_string(expected)));
  }
  std::int64_t inner_bins = series.shape(1);
  for (std::int64_t column = 0; column < edge_columns; ++column) {
    const Array& edges = result.dimension_edges[column / 2];
    const std::int64_t bins = edges.size() - 1;
    if (column % 2 == 0) inner_bins /= bins;
    const Array saved = table.select(1, column).slice(0, 0, bins * inner_bins, inner_bins).astype(edges.dtype());
    if (saved.to_vector<double>() != edges.slice(0, column % 2, bins + column % 2).to_vector<double>()) {
      refuse_saved(path, "it has other edges; give the same bins");
    }
  }
  add_counts(path, table.slice(1, edge_columns, table.shape(1)).transpose().reshape(result.counts.shape()),
             result.counts);
}

}  // namespace

Json histogram_json(const Histogram& result) {
  Json edges = Json::array();
  for (const Array& each : result.dimension_edges) edges.push_back(values_to_json(each));
  Json json{{"counts", values_to_json(result.counts)}, {"edges", edges.size() == 1 ? edges.front() : edges}};
  for (int k = 0; k < 3; ++k) json[outside_names[k]] = values_to_json(result.outside.select(-1, k));
  return json;
}

std::string histogram_table(const Histogram& result, char separator, const PlotOptions& names) {
  std::string table;
  for (std::size_t dimension = 0; dimension < result.dimension_edges.size(); ++dimension) {
    const std::string suffix = result.dimension_edges.size() == 1 ? "" : fmt::format("_{}", dimension);
    table += fmt::format("left{0}{1}right{0}{1}", suffix, separator);
  }
  const std::int64_t series = result.outside.size() / 3;
  for (std::int64_t row = 0; row < series; ++row) {
    if (std::ssize(names.series_names) == series) {
      table += header_cell(names.series_names[row]) + separator;
    } else {
      table += names.count_label + (series == 1 ? "" : fmt::format("_{}", row)) + separator;
    }
  }
  table.back() = '\n';
  for_each_line(result, separator, true, [&](const std::string& line) { table += line; });
  return table;
}

void print_histogram(const Histogram& result, const PlotOptions& options) {
  const std::vector<Array>& edges = result.dimension_edges;
  const std::optional<Screen> screen = terminal();
  if (screen && edges.size() == 1 && result.counts.size() > 0) {
    fmt::print("{}", histogram_text(series_of(result), edges[0], *screen, options));
  } else if (screen && edges.size() == 2 && result.counts.ndim() == 2) {
    fmt::print("{}", heat_map_text(result.counts, edges[0], edges[1], *screen, options));
  } else {
    for_each_line(result, '\t', false, [](const std::string& line) { std::fputs(line.c_str(), stdout); });
  }
}

void check_plottable(std::size_t dimensions, bool keeps_axes) {
  if (dimensions > 2 || (dimensions == 2 && keeps_axes)) {
    throw Error(ErrorKind::argument,
                "histogram: --plot draws one dimension, or two without --axis; save the counts with -o");
  }
}

std::string histogram_picture(const Histogram& result, const PlotOptions& options) {
  const std::vector<Array>& edges = result.dimension_edges;
  return edges.size() == 1 ? histogram_svg(series_of(result), edges[0], options)
                           : heat_map_svg(result.counts, edges[0], edges[1], options);
}

void report_outside(const Histogram& result, bool weighted) {
  constexpr std::array<const char*, 3> places{"below the range", "above the range", "NaN"};
  std::string parts;
  for (int k = 0; k < 3; ++k) {
    const std::vector<double> each = result.outside.select(-1, k).to_vector<double>();
    const double sum = std::accumulate(each.begin(), each.end(), 0.0);
    if (sum != 0) parts += fmt::format("{}{} {}", parts.empty() ? "" : ", ", sum, places[k]);
  }
  std::fflush(stdout);
  if (!parts.empty()) fmt::print(stderr, "{} in no bin: {}\n", weighted ? "weight" : "values", parts);
}

void add_saved(const std::string& path, Histogram& result, bool edges_came_from_data) {
  if (std::ifstream file(path); (file >> std::ws).peek() == '{') return add_saved_json(path, file, result);
  ChunkReader reader(path, {.warn = warn, .spelling = flag_spelling()});
  const bool has_edges = !reader.column_names().empty() && reader.column_names().front().starts_with("left");
  if (!has_edges && edges_came_from_data)
    refuse_saved(path, "it holds no edges, so give the --range that it was made with");
  const Array saved = reader.read_all();
  has_edges ? add_saved_table(path, saved, result) : add_counts(path, saved, result.counts);
}

}  // namespace gridstride::cli
