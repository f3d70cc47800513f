#pragma once

#include <string>

#include "common/job.hpp"
#include "gridstride/histogram.hpp"
#include "gridstride/plot.hpp"

// A histogram on the CPU as text, JSON and pictures.
namespace gridstride::cli {

/// `counts`, `edges`, `below`, `above` and `nan`. A joint histogram has a list of edges for each dimension.
Json histogram_json(const Histogram& result);

/// A header, then a line for each bin: its edges along each dimension, and its count in each histogram.
std::string histogram_table(const Histogram& result, char separator, const PlotOptions& names);

/// Bars or a heat map on a terminal. Otherwise a line for each bin: its left edges, then its counts, with tabs.
void print_histogram(const Histogram& result, const PlotOptions& options);

/// Refuses a histogram of more dimensions than a picture can show.
void check_plottable(std::size_t dimensions, bool keeps_axes);
std::string histogram_picture(const Histogram& result, const PlotOptions& options);

/// Says on standard error how much fell in no bin, if anything did.
void report_outside(const Histogram& result, bool weighted);

/// Adds a result that was saved earlier: as JSON or a table, whose edges must match, or as a bare array of counts.
void add_saved(const std::string& path, Histogram& result, bool edges_came_from_data);

}  // namespace gridstride::cli
