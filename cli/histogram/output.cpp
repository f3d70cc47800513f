#include "histogram/output.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <numeric>

#include "common/messages.hpp"
#include "common/terminal.hpp"
#include "gridstride/error.hpp"
#include "gridstride/saved_histogram.hpp"

namespace gridstride::cli {

void print_histogram(const Histogram& result, const PlotOptions& options) {
  const std::vector<Array>& edges = result.dimension_edges;
  const std::optional<Screen> screen = terminal();
  if (screen && edges.size() == 1 && result.counts.size() > 0) {
    fmt::print("{}", histogram_text(histogram_rows(result), edges[0], *screen, options));
  } else if (screen && edges.size() == 2 && result.counts.ndim() == 2) {
    fmt::print("{}", heat_map_text(result.counts, edges[0], edges[1], *screen, options));
  } else {
    for_each_bin_line(result, '\t', false, [](const std::string& line) { std::fputs(line.c_str(), stdout); });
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
  return edges.size() == 1 ? histogram_svg(histogram_rows(result), edges[0], options)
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
  if (!parts.empty()) tell("{} in no bin: {}\n", weighted ? "weight" : "values", parts);
}

}  // namespace gridstride::cli
