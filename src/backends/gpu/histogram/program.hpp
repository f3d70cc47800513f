#pragma once

#include <string>

#include "backends/gpu/histogram/tiling.hpp"
#include "core/arguments.hpp"
#include "core/program.hpp"

// The source and the arguments of the histogram's kernels, for CUDA and OpenCL alike.
namespace gridstride {

/// The types, the kinds of rule and the tiling become constants. The sizes and the edges stay arguments.
Program histogram_program(std::string file, const HistogramPlan& plan, const Tiling& tiling);
/// Equal keys mean equal programs.
std::string histogram_program_key(const HistogramPlan& plan, const Tiling& tiling, Device device);

/// What every kernel takes first: the arrays, then `Walk` and `Rules`.
Arguments sample_arguments(const SampleSource& source, const Reading& reading, const std::vector<BinRule>& rules);

/// Those, then `Tasks`, the counts, the outside counts and `tables`.
Arguments count_arguments(const HistogramPlan& plan, const Tiling& tiling, const Array& tables);

/// The tables of all dimensions, end to end, on the CPU.
Array joined_tables(const std::vector<BinRule>& rules);

Program range_program(std::string file, const SampleSource& source, const Tiling& tiling);

/// Adds what the range kernel wrote to `survey`.
void merge_partials(const Array& partials, const Stream& stream, Survey& survey);

}  // namespace gridstride
