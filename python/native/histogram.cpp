#include "gridstride/histogram.hpp"

#include <fmt/core.h>
#include <nanobind/stl/tuple.h>

#include "bindings.hpp"

namespace gridstride::python {
namespace {

/// The fields of Bins, in order. The edges are a caller's array, or None.
using BinsTuple = std::tuple<std::int64_t, std::optional<std::pair<double, double>>, nb::object, bool>;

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

/// A Histogrammer over a caller's arrays. One array for several dimensions is a table, with a column for each.
class Counter {
 public:
  Counter(nb::object library, const std::optional<std::string>& device, const std::vector<BinsTuple>& bins, Axes axes,
          bool density, bool joint, nb::object out)
      : call_(std::move(library), device),
        options_{.bins = {}, .axes = std::move(axes), .density = density, .joint = joint, .exactly_as_numpy = true},
        dimensions_(std::ssize(bins)),
        is_joint_(joint),
        has_edges_(!std::get<bool>(bins.at(0))),
        out_object_(std::move(out)) {
    if (!out_object_.is_none()) out_ = call_.take_output("out", out_object_);
    for (const auto& [count, range, edges, bincount] : bins) {
      Bins& next = options_.bins.emplace_back(Bins{.count = count, .bincount = bincount});
      if (range) next.range = Range{range->first, range->second};
      if (!edges.is_none()) next.edges = call_.take_anywhere("bins", edges, false);
      given_edges_.push_back(edges);
    }
  }

  void survey(const nb::list& dimensions) {
    const Samples batch = take_batch(dimensions, nb::none());
    call_.run([&] { histogrammer_->survey(batch); });
  }

  void add(const nb::list& dimensions, nb::handle weights, const std::optional<std::pair<Shape, std::int64_t>>& piece) {
    Samples batch = take_batch(dimensions, weights);
    if (piece) batch.piece = Piece{piece->first, piece->second};
    call_.run([&] { histogrammer_->add(batch); });
  }

  /// Surveys and adds the only batch. Host arrays are sent once, though they may be read twice.
  void count(const nb::list& dimensions, nb::handle weights) {
    Samples batch = take_batch(dimensions, weights);
    call_.run([&] {
      if (histogrammer_->needs_survey()) {
        for (NamedArray& values : batch.inputs) values.array = values.array.to(device_, call_.stream());
        histogrammer_->survey({.inputs = batch.inputs});
      }
      histogrammer_->add(batch);
    });
  }

  nb::tuple take(bool accumulate) {
    if (!histogrammer_) throw Error(ErrorKind::argument, "histogram: no values were given");
    const Histogram result = call_.run([&] {
      Histogram counted = histogrammer_->take();
      if (is_joint_) counted.counts = counted.counts.astype(DType::f64, call_.stream());
      if (device_ != call_.home()) counted.counts = counted.counts.to(call_.home());
      return counted;
    });
    if (out_) {
      check_out(*out_, result.counts);
      call_.run([&] {
        map(accumulate ? "old + counts" : "counts", {{"old", *out_}, {"counts", result.counts}},
            {.out = out_, .stream = call_.stream()});
      });
    }
    call_.finish();
    nb::list edges;
    for (std::int64_t k = 0; has_edges_ && k < dimensions_; ++k) {
      edges.append(returns_given_edges_ ? given_edges_[k] : call_.give(result.dimension_edges[k]));
    }
    return nb::make_tuple(out_ ? out_object_ : call_.give(result.counts), edges);
  }

 private:
  Samples take_batch(const nb::list& dimensions, nb::handle weights) {
    Samples batch;
    for (const nb::handle values : dimensions) batch.inputs.push_back({"", call_.take("the sample", values)});
    if (batch.inputs.size() == 1 && dimensions_ > 1) {
      const Array table = std::exchange(batch.inputs, {}).front().array;
      for (std::int64_t column = 0; column < dimensions_; ++column)
        batch.inputs.push_back({"", table.select(-1, column)});
    }
    if (!weights.is_none()) batch.weights = call_.take("weights", weights);
    if (!histogrammer_) start(dimensions[0]);
    return batch;
  }

  /// Only the first batch tells the device and the stream.
  void start(nb::handle values) {
    // As in NumPy, edges that are already the right kind of array come back as they are.
    for (std::int64_t k = 0; k < dimensions_; ++k) {
      returns_given_edges_ &= options_.bins[k].edges && given_edges_[k].type().is(values.type()) &&
                              options_.bins[k].edges->device() == call_.home();
    }
    // For "auto": the CPU counts faster than the values could be sent.
    device_ = call_.choose_device([] { return Work{}; });
    options_.device = device_;
    options_.stream = call_.stream();
    options_.edges_on_device = has_edges_ && !returns_given_edges_ && !call_.home().is_cpu();
    histogrammer_.emplace(std::move(options_));
  }

  Call call_;
  HistogrammerOptions options_;
  std::int64_t dimensions_;
  bool is_joint_;
  bool has_edges_;
  std::vector<nb::object> given_edges_;
  bool returns_given_edges_ = true;
  nb::object out_object_;
  std::optional<Array> out_;
  Device device_;
  std::optional<Histogrammer> histogrammer_;
};

}  // namespace

void bind_histogram(nb::module_& module) {
  nb::class_<Counter>(module, "Counter")
      .def(nb::init<nb::object, const std::optional<std::string>&, const std::vector<BinsTuple>&, Axes, bool, bool,
                    nb::object>(),
           nb::arg("library"), nullable("device"), nb::arg("bins"), nullable("axes"), nb::arg("density"),
           nb::arg("joint"), nullable("out"))
      .def("survey", &Counter::survey)
      .def("add", &Counter::add, nb::arg("dimensions"), nullable("weights"), nullable("piece"))
      .def("count", &Counter::count, nb::arg("dimensions"), nullable("weights"))
      .def("take", &Counter::take);
}

}  // namespace gridstride::python
