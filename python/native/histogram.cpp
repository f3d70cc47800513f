#include "gridstride/histogram.hpp"

#include <fmt/core.h>
#include <nanobind/stl/tuple.h>

#include "bindings.hpp"

namespace gridstride::python {
namespace {

/// The fields of Bins, in order.
using BinsTuple = std::tuple<std::int64_t, std::optional<std::pair<double, double>>, std::optional<View>, bool>;

Samples samples_of(const std::vector<View>& dimensions, const std::optional<View>& weights) {
  Samples samples;
  for (const View& values : dimensions) samples.inputs.push_back({"", values.array});
  if (weights) samples.weights = weights->array;
  return samples;
}

HistogrammerOptions options_for(Call& call, const std::vector<BinsTuple>& bins, Axes axes, bool density, bool joint) {
  HistogrammerOptions options{.bins = {},
                              .axes = std::move(axes),
                              .density = density,
                              .joint = joint,
                              // Counting takes less time than sending the values would.
                              .device = call.choose_device([] { return Work{}; }),
                              .stream = call.stream(),
                              .exactly_as_numpy = true};
  for (const auto& [count, range, edges, bincount] : bins) {
    Bins& next = options.bins.emplace_back(Bins{.count = count, .bincount = bincount});
    if (range) next.range = Range{range->first, range->second};
    if (edges) next.edges = edges->array;
  }
  options.edges_on_device = !call.home().is_cpu() && !options.bins.front().bincount;
  return options;
}

void check_out(const Array& out, const Array& counts) {
  if (out.shape() != counts.shape()) {
    throw Error(ErrorKind::argument, fmt::format("histogram: the counts are {}, and out is {}",
                                                 to_string(counts.shape()), to_string(out.shape())));
  }
  if (out.dtype() != counts.dtype() && out.dtype() != DType::f64) {
    throw Error(ErrorKind::type, fmt::format("histogram: out must hold {}, not {}",
                                             counts.dtype() == DType::f64 ? "float64" : "int64 or float64",
                                             nb::str(name_of(out.dtype())).c_str()));
  }
}

/// A Histogrammer within a Call, whose arrays must have been taken.
class Counter {
 public:
  Counter(Call& call, const std::vector<BinsTuple>& bins, Axes axes, bool density, bool joint)
      : call_(call), histogrammer_(options_for(call, bins, std::move(axes), density, joint)) {}

  bool needs_survey() const { return histogrammer_.needs_survey(); }

  void survey(const std::vector<View>& dimensions) {
    call_.run([&] { histogrammer_.survey(samples_of(dimensions, std::nullopt)); });
  }

  void add(const std::vector<View>& dimensions, const std::optional<View>& weights,
           const std::optional<std::pair<Shape, std::int64_t>>& piece) {
    Samples samples = samples_of(dimensions, weights);
    if (piece) samples.piece = Piece{piece->first, piece->second};
    call_.run([&] { histogrammer_.add(samples); });
  }

  /// Sends host arrays once, though they may be read twice.
  void count(std::vector<View> dimensions, const std::optional<View>& weights) {
    call_.run([&] {
      const Device device = call_.choose_device([] { return Work{}; });
      for (View& values : dimensions) values.array = values.array.to(device, call_.stream());
      if (needs_survey()) histogrammer_.survey(samples_of(dimensions, std::nullopt));
      histogrammer_.add(samples_of(dimensions, weights));
    });
  }

  nb::tuple take(bool as_floats, bool with_edges, const std::optional<View>& out, bool accumulate) {
    const Stream& stream = call_.stream();
    Histogram result = call_.run([&] {
      Histogram counted = histogrammer_.take();
      if (as_floats) counted.counts = counted.counts.astype(DType::f64, stream);
      counted.counts = counted.counts.to(call_.home());
      return counted;
    });
    if (out) {
      check_out(out->array, result.counts);
      call_.run([&] {
        map(accumulate ? "old + counts" : "counts", {{"old", out->array}, {"counts", result.counts}},
            {.out = out->array, .stream = stream});
      });
    }
    call_.finish();
    nb::list edges;
    if (!with_edges) result.dimension_edges.clear();
    for (const Array& each : result.dimension_edges) edges.append(call_.give(each));
    return nb::make_tuple(out ? nb::none() : call_.give(result.counts), edges);
  }

 private:
  Call& call_;
  Histogrammer histogrammer_;
};

}  // namespace

void bind_histogram(nb::module_& module) {
  nb::class_<Counter>(module, "Counter")
      .def(nb::init<Call&, const std::vector<BinsTuple>&, Axes, bool, bool>(), nb::arg("call"), nb::arg("bins"),
           nullable("axes"), nb::arg("density"), nb::arg("joint"), nb::keep_alive<1, 2>())
      .def("needs_survey", &Counter::needs_survey)
      .def("survey", &Counter::survey, nb::arg("dimensions"))
      .def("add", &Counter::add, nb::arg("dimensions"), nullable("weights"), nullable("piece"))
      .def("count", &Counter::count, nb::arg("dimensions"), nullable("weights"))
      .def("take", &Counter::take, nb::arg("as_floats"), nb::arg("with_edges"), nullable("out"), nb::arg("accumulate"));
}

}  // namespace gridstride::python
