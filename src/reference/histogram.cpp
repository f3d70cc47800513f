#include "gridstride/histogram.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/layout.hpp"
#include "core/visit.hpp"

// A histogram by its definition: the edges are written out, and each sample is looked up among them.
namespace gridstride {
namespace {

// Holds every value of every type exactly, on x86 and on 64-bit Arm, and sums weights with bits to spare.
using Exact = long double;

/// Reads any view on the CPU by row-major position.
class Elements {
 public:
  explicit Elements(Array array) : array_(std::move(array)), dense_(array_.is_contiguous()), data_(array_.data()) {}

  DType dtype() const { return array_.dtype(); }
  Exact operator[](std::int64_t flat) const {
    const std::int64_t offset = dense_ ? flat : offset_of(flat, array_.shape(), array_.strides());
    if (dtype() == DType::boolean) return static_cast<const std::uint8_t*>(data_)[offset] != 0 ? 1 : 0;
    return visit(dtype(), [&]<class T>() { return static_cast<Exact>(widen(static_cast<const T*>(data_)[offset])); });
  }

 private:
  Array array_;
  bool dense_;
  const void* data_;
};

Exact rounded(Exact value, DType type) {
  if (type == DType::f16) return static_cast<float>(Half(static_cast<double>(value)));
  return type == DType::f32 ? static_cast<float>(value) : static_cast<double>(value);
}

std::vector<Exact> linspace(Range range, std::int64_t bins, DType worked_in, DType type) {
  const auto work = [&](double value) { return static_cast<double>(rounded(value, worked_in)); };
  if (range.low == range.high) range = {work(range.low - 0.5), work(range.high + 0.5)};
  if (std::isinf(work(range.high - range.low))) worked_in = DType::f64;
  const double step = work(work(range.high - range.low) / work(static_cast<double>(bins)));
  std::vector<Exact> edges;
  edges.reserve(bins + 1);
  for (std::int64_t k = 0; k < bins; ++k) {
    edges.push_back(rounded(work(work(work(static_cast<double>(k)) * step) + range.low), type));
  }
  edges.push_back(rounded(range.high, type));
  return edges;
}

struct Dimension {
  Range seen{std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity()};
  std::vector<Exact> edges;
  DType edge_type = DType::f64;

  std::int64_t bins() const { return std::ssize(edges) - 1; }
};

struct Sum {
  Exact value = 0;
  double magnitude = 0;
  std::int64_t terms = 0;

  /// What adding the terms in f64, in any order, could be off by.
  Exact slack() const { return static_cast<Exact>(terms) * 0x1p-52L * magnitude; }
};

/// A batch on the CPU, with its expressions evaluated and all its arrays of one shape.
struct Batch {
  Shape shape;
  std::vector<Elements> values;
  std::optional<Elements> weights;

  Batch(const Samples& samples, const Stream& stream) {
    std::vector<Array> arrays;
    arrays.reserve(samples.expressions.size());
    MapOptions whole{.stream = stream};
    if (samples.weights)
      whole = {.shape = samples.weights->shape(), .device = samples.weights->device(), .stream = stream};
    for (const std::string& text : samples.expressions) whole.shape = map(text, samples.inputs, whole).shape();
    for (const std::string& text : samples.expressions) arrays.push_back(map(text, samples.inputs, whole));
    if (samples.expressions.empty()) {
      for (const NamedArray& input : samples.inputs) arrays.push_back(input.array);
    }
    shape = arrays.at(0).shape();
    for (const Array& array : arrays) values.emplace_back(array.to(Device::cpu(), stream));
    if (samples.weights) weights.emplace(samples.weights->to(Device::cpu(), stream).broadcast_to(shape));
  }
};

void note_fault(Verdict& verdict, const std::string& what, Exact got, Exact wanted) {
  if (verdict.wrong++ > 0) return;
  verdict.first =
      fmt::format("{} is {}, but should be {}", what, static_cast<double>(got), static_cast<double>(wanted));
}

}  // namespace

class HistogramVerifier::State {
 public:
  explicit State(HistogrammerOptions options) : options_(std::move(options)) {}

  void survey(const Samples& samples) {
    const Batch batch = on_cpu(samples);
    note_types(batch);
    for (std::size_t d = 0; d < dimensions_.size(); ++d) {
      Range& seen = dimensions_[d].seen;
      if (bins_of(d).range || bins_of(d).edges) continue;
      for (std::int64_t k = 0, count = element_count(batch.shape); k < count; ++k) {
        const auto value = static_cast<double>(batch.values[d][k]);
        if (std::isfinite(value)) seen = {std::min(seen.low, value), std::max(seen.high, value)};
      }
    }
  }

  void add(const Samples& samples) {
    const Batch batch = on_cpu(samples);
    if (bins_ == 0) {
      note_types(batch);
      write_edges();
    }
    // A step along a counted axis stays in the same histogram.
    const Piece piece = samples.piece.value_or(Piece{batch.shape, 0});
    Shape kept = piece.whole;
    for (int axis = 0; axis < std::ssize(kept); ++axis)
      kept[axis] = is_counted(axis, std::ssize(kept)) ? 1 : kept[axis];
    Strides to_row = contiguous_strides(kept);
    for (int axis = 0; axis < std::ssize(kept); ++axis) to_row[axis] *= is_counted(axis, std::ssize(kept)) ? 0 : 1;

    sums_.resize(element_count(kept) * (bins_ + 3));
    for (std::int64_t k = 0, count = element_count(batch.shape); k < count; ++k) {
      const std::int64_t row = options_.axes ? offset_of(piece.first + k, piece.whole, to_row) : 0;
      const Exact weight = batch.weights ? (*batch.weights)[k] : 1;
      Sum& sum = sums_[row * (bins_ + 3) + slot_of(batch, k)];
      sum.value += weight;
      if (!batch.weights) continue;
      sum.magnitude += std::abs(static_cast<double>(weight));
      ++sum.terms;
    }
  }

  Verdict check(const Histogram& result) {
    const std::vector<Sum> sums = std::exchange(sums_, {});
    const std::int64_t rows = std::ssize(sums) / (bins_ + 3);
    if (result.counts.size() != rows * bins_ || result.outside.size() != rows * 3 ||
        result.dimension_edges.size() != dimensions_.size()) {
      return {1, fmt::format("the counts are {}, not {} histograms of {} bins", describe(result.counts), rows, bins_)};
    }
    Verdict verdict = check_edges(result);
    const Elements counts(result.counts.to(Device::cpu(), options_.stream));
    const Elements outside(result.outside.to(Device::cpu(), options_.stream));
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::span<const Sum> own = std::span(sums).subspan(row * (bins_ + 3), bins_ + 3);
      Sum total;
      for (const Sum& sum : own.first(bins_))
        total = {total.value + sum.value, total.magnitude + sum.magnitude, total.terms + sum.terms};
      for (std::int64_t slot = 0; slot < bins_ + 3; ++slot) {
        const bool is_bin = slot < bins_;
        const std::int64_t at = is_bin ? row * bins_ + slot : row * 3 + slot - bins_;
        const Exact got = is_bin ? counts[at] : outside[at];
        Exact wanted = own[slot].value;
        Exact slack = own[slot].slack();
        if (is_bin && options_.density) {
          const Exact divisor = volume_of(slot) * total.value;
          wanted /= divisor;
          slack = slack / std::abs(divisor) + std::abs(wanted) * (0x1p-48L + total.slack() / std::abs(total.value));
        }
        const bool close = std::isfinite(wanted) && std::abs(got - wanted) <= slack;
        if (close || got == static_cast<double>(wanted) || (std::isnan(got) && std::isnan(wanted))) continue;
        const Shape& shape = is_bin ? result.counts.shape() : result.outside.shape();
        note_fault(verdict, (is_bin ? "count " : "outside count ") + format_index(at, shape), got, wanted);
      }
    }
    return verdict;
  }

 private:
  /// Expressions are evaluated where they were counted, as math libraries differ in the last place.
  Batch on_cpu(Samples samples) const {
    if (options_.device && !samples.expressions.empty()) {
      for (NamedArray& input : samples.inputs) input.array = input.array.to(*options_.device, options_.stream);
      if (samples.weights) samples.weights = samples.weights->to(*options_.device, options_.stream);
    }
    return {samples, options_.stream};
  }

  const Bins& bins_of(std::size_t dimension) const {
    return options_.bins.at(options_.bins.size() == 1 ? 0 : dimension);
  }

  bool is_counted(int axis, std::int64_t rank) const {
    return !options_.axes ||
           std::ranges::any_of(*options_.axes, [&](int named) { return (named + rank) % rank == axis; });
  }

  void note_types(const Batch& batch) {
    dimensions_.resize(batch.values.size());
    for (const Elements& values : batch.values) type_ = type_ ? promote(*type_, values.dtype()) : values.dtype();
  }

  void write_edges() {
    const DType own = *type_ == DType::bf16 ? DType::f32 : is_float(*type_) ? *type_ : DType::f64;
    bins_ = 1;
    for (std::size_t d = 0; d < dimensions_.size(); ++d) {
      const Bins& bins = bins_of(d);
      Dimension& dimension = dimensions_[d];
      if (bins.edges) {
        const Elements given(bins.edges->to(Device::cpu(), options_.stream));
        for (std::int64_t k = 0; k < bins.edges->size(); ++k) dimension.edges.push_back(given[k]);
        dimension.edge_type = given.dtype();
      } else if (bins.bincount) {
        for (std::int64_t k = 0; k <= bins.count || k <= dimension.seen.high + 1; ++k) dimension.edges.push_back(k);
      } else if (dimension.seen.low <= dimension.seen.high) {
        dimension.edge_type = own;
        dimension.edges = linspace(dimension.seen, bins.count, own, own);
      } else {
        dimension.edge_type = options_.joint || dimensions_.size() > 1 ? DType::f64 : own;
        dimension.edges = linspace(bins.range.value_or(Range{0, 1}), bins.count, DType::f64, dimension.edge_type);
      }
      bins_ *= dimension.bins();
    }
  }

  std::int64_t slot_of(const Batch& batch, std::int64_t sample) const {
    std::int64_t bin = 0;
    bool below = false;
    bool above = false;
    for (std::size_t d = 0; d < dimensions_.size(); ++d) {
      const std::vector<Exact>& edges = dimensions_[d].edges;
      // NumPy compares in the promoted type, so a 64-bit integer beside a float is first rounded to f64.
      const bool in_f64 = promote(batch.values[d].dtype(), dimensions_[d].edge_type) == DType::f64;
      const auto less = [&](Exact a, Exact b) {
        return in_f64 ? static_cast<double>(a) < static_cast<double>(b) : a < b;
      };
      const Exact value = batch.values[d][sample];
      if (std::isnan(value)) return bins_ + 2;
      below |= less(value, edges.front());
      above |= less(edges.back(), value);
      const auto inner = edges.begin() + 1;
      bin = bin * dimensions_[d].bins() + (std::upper_bound(inner, edges.end() - 1, value, less) - inner);
    }
    return below ? bins_ : above ? bins_ + 1 : bin;
  }

  Exact volume_of(std::int64_t bin) const {
    Exact volume = 1;
    for (std::size_t d = dimensions_.size(); d-- > 0;) {
      const Dimension& dimension = dimensions_[d];
      const std::int64_t k = bin % dimension.bins();
      const DType type = dimension.edge_type;
      const Exact width = dimension.edges[k + 1] - dimension.edges[k];
      volume *= type == DType::bf16 ? static_cast<float>(BFloat16(static_cast<double>(width))) : rounded(width, type);
      bin /= dimension.bins();
    }
    return volume;
  }

  Verdict check_edges(const Histogram& result) const {
    Verdict verdict;
    for (std::size_t d = 0; d < dimensions_.size(); ++d) {
      const std::vector<Exact>& wanted = dimensions_[d].edges;
      if (result.dimension_edges[d].size() != std::ssize(wanted)) {
        return {1,
                fmt::format("dimension {} has {} edges, not {}", d, result.dimension_edges[d].size(), wanted.size())};
      }
      const Elements got(result.dimension_edges[d]);
      for (std::int64_t k = 0; k < std::ssize(wanted); ++k) {
        if (got[k] != wanted[k]) note_fault(verdict, fmt::format("edge {} of dimension {}", k, d), got[k], wanted[k]);
      }
    }
    return verdict;
  }

  HistogrammerOptions options_;
  std::optional<DType> type_;
  std::vector<Dimension> dimensions_;
  std::int64_t bins_ = 0;  ///< of all dimensions together; 0 until the edges are written
  std::vector<Sum> sums_;  ///< for each histogram its bins, then below, above and NaN
};

HistogramVerifier::HistogramVerifier(const HistogrammerOptions& options) : state_(std::make_unique<State>(options)) {}
HistogramVerifier::~HistogramVerifier() = default;

void HistogramVerifier::survey(const Samples& batch) { state_->survey(batch); }
void HistogramVerifier::add(const Samples& batch) { state_->add(batch); }
Verdict HistogramVerifier::check(const Histogram& result) { return state_->check(result); }

}  // namespace gridstride
