#pragma once

#include <string>

#include "gridstride/histogram.hpp"
#include "gridstride/plot.hpp"

// A histogram on the CPU as text and pictures.
namespace gridstride::cli {

/// Bars or a heat map on a terminal. Otherwise a line for each bin: its left edges, then its counts, with tabs.
void print_histogram(const Histogram& result, const PlotOptions& options);

/// Refuses a histogram of more dimensions than a picture can show.
void check_plottable(std::size_t dimensions, bool keeps_axes);
std::string histogram_picture(const Histogram& result, const PlotOptions& options);

/// Says on standard error how much fell in no bin, if anything did.
void report_outside(const Histogram& result, bool weighted);

}  // namespace gridstride::cli
