#include "gridstride/histogram.hpp"

#include <cmath>
#include <limits>

#include "gridstride/generate.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"

// Cases whose answers are known beforehand: from NumPy 2.4, or by the definition.
namespace gridstride::testing {
namespace {

using Counts = std::vector<std::int64_t>;
using Sums = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Counts counts_of(const Array& array) { return array.to_vector<std::int64_t>(); }
Sums sums_of(const Array& array) { return array.to_vector<double>(); }

class Histograms : public OnEachDevice {
 protected:
  Array doubles(const Sums& values) const { return Array::of(values).to(device()); }
};
GRIDSTRIDE_ON_EACH_DEVICE(Histograms);

TEST_P(Histograms, PutAValueOnAnEdgeToItsRightAndCloseTheLastBin) {
  const Histogram result = histogram(doubles({0, 1, 2, 4, 4}), {.bins = 4, .range = Range{0, 4}});
  EXPECT_EQ(counts_of(result.counts), (Counts{1, 1, 1, 2}));
  EXPECT_EQ(result.counts.dtype(), DType::i64);
  EXPECT_EQ(result.counts.device(), device());
  EXPECT_EQ(sums_of(result.edges), (Sums{0, 1, 2, 3, 4}));
  // 15 / 22 * 22 is just under 15.
  EXPECT_EQ(counts_of(histogram(doubles({15}), {.bins = 22, .range = Range{0, 22}}).counts)[15], 1);
}

TEST_P(Histograms, ReportWhatFallsInNoBin) {
  const Array x = doubles({nan, -infinity, -1, 0.25, 0.75, 2, infinity, infinity});
  const Histogram given = histogram(x, {.bins = 2, .range = Range{0, 1}});
  EXPECT_EQ(counts_of(given.counts), (Counts{1, 1}));
  EXPECT_EQ(counts_of(given.outside), (Counts{2, 3, 1}));

  const Histogram found = histogram(x, {.bins = 3});
  EXPECT_EQ(sums_of(found.edges), (Sums{-1, 0, 1, 2}));
  EXPECT_EQ(counts_of(found.outside), (Counts{1, 2, 1}));
}

Histogram count_once(const Array& values, HistogrammerOptions options) {
  Histogrammer histogrammer(std::move(options));
  histogrammer.survey(Samples::of(values));
  histogrammer.add(Samples::of(values));
  return histogrammer.take();
}

TEST_P(Histograms, CanBeAsStrictAndAsLenientAsNumpy) {
  for (const double bad : {nan, infinity, -infinity}) {
    Sums values(5000, 1.0);
    values[4321] = bad;
    EXPECT_TRUE(refuses([&] { count_once(doubles(values), {.exactly_as_numpy = true}); }, "range is not finite"));
  }
  EXPECT_EQ(counts_of(count_once(doubles({0, 1, 1}), {.bins = {{2}}, .exactly_as_numpy = true}).counts),
            (Counts{1, 2}));
  // The five edges come out as 1, 1, 1 and twice the next number.
  const Array close = doubles({1, 1 + 0x1p-52});
  EXPECT_EQ(counts_of(count_once(close, {.bins = {{4}}, .joint = true, .exactly_as_numpy = true}).counts),
            (Counts{0, 0, 1, 1}));
}

TEST_P(Histograms, GiveTheSameEdgesOnTheDevice) {
  const Array x = random({100}, DType::f32).to(device());
  const Array uneven = Array::of<std::int16_t>({-3, 0, 1, 9, 70});
  for (const Bins& bins : {Bins{7}, Bins{50001}, Bins{50001, Range{-0.1, 0.7}}, Bins{.edges = uneven},
                           Bins{.edges = iota({9001}, DType::i64)}}) {
    const Array edges = count_once(x, {.bins = {bins}, .edges_on_device = true}).edges;
    EXPECT_EQ(edges.device(), device());
    EXPECT_TRUE(same_bits(edges, count_once(x, {.bins = {bins}}).edges));
  }
}

TEST_P(Histograms, CountEvenEdgesGivenAsAListLikeAnyOthers) {
  for (const DType edge_type : {DType::f32, DType::f64, DType::i64}) {
    const Array like = Array::empty({0}, edge_type);
    const Array edges =
        histogram(like, {.bins = 37, .range = Range{-11, is_float(edge_type) ? 100.3 : 137}}).edges.astype(edge_type);
    for (const DType type : {DType::u8, DType::i64, DType::f32, DType::f64}) {
      // Each edge, and its neighbours in f64 and in f32.
      const Array nudges = Array::of({1 - 0x1p-24, 1 - 0x1p-53, 1.0, 1 + 0x1p-52, 1 + 0x1p-23}).reshape({5, 1});
      const Array values = map("abs(e * nudge)", {{"e", edges}, {"nudge", nudges}}, {.dtype = type}).to(device());
      const HistogramOptions options{.edges = edges};
      EXPECT_TRUE(verified(verify_histogram(values, options, histogram(values, options))));
    }
  }
}

TEST_P(Histograms, GiveConstantAndEmptyDataARange) {
  const Histogram constant = histogram(doubles({7, 7, 7}), {.bins = 4});
  EXPECT_EQ(counts_of(constant.counts), (Counts{0, 0, 3, 0}));
  EXPECT_EQ(sums_of(constant.edges), (Sums{6.5, 6.75, 7, 7.25, 7.5}));
  const Histogram empty = histogram(doubles({}), {.bins = 2});
  EXPECT_EQ(counts_of(empty.counts), (Counts{0, 0}));
  EXPECT_EQ(sums_of(empty.edges), (Sums{0, 0.5, 1}));
  EXPECT_EQ(histogram(Array::empty({0, 5}, DType::f32, device()), {.bins = 2, .axes = {{1}}}).counts.shape(),
            (Shape{0, 2}));
}

TEST_P(Histograms, TakeRepeatedAndInfiniteEdges) {
  const Array edges = Array::of({-infinity, 0.0, 1.0, 1.0, infinity});
  const Histogram result = histogram(doubles({-infinity, -5, 0, 1, 1, infinity, nan}), {.edges = edges});
  EXPECT_EQ(counts_of(result.counts), (Counts{2, 1, 0, 3}));
  EXPECT_EQ(counts_of(result.outside), (Counts{0, 0, 1}));
}

TEST_P(Histograms, CompareWideIntegersWithIntegerEdgesExactly) {
  constexpr std::int64_t now = 1'700'000'000'000'000'000;  // nanoseconds, where f64 has steps of 256
  const Array times = Array::of({now, now + 1, now + 2, now + 3, now + 4}).to(device());
  const Histogram result = histogram(times, {.edges = Array::of({now + 1, now + 2, now + 3})});
  EXPECT_EQ(counts_of(result.counts), (Counts{1, 2}));
  EXPECT_EQ(counts_of(result.outside), (Counts{1, 1, 0}));
}

TEST_P(Histograms, KeepSmallNegativeAndNonFiniteWeightsToTheirOwnBins) {
  const Array weights = doubles({1e300, 1e-300, 2, -3, infinity, 1, nan, 0.5});
  const Histogram result =
      histogram(doubles({0, 1, 2, 2, 3, 3, 4, 9}), {.bins = 5, .range = Range{0, 5}, .weights = weights});
  const Sums sums = sums_of(result.counts);
  EXPECT_EQ(Sums(sums.begin(), sums.begin() + 4), (Sums{1e300, 1e-300, -1, infinity}));
  EXPECT_TRUE(std::isnan(sums[4]));
  EXPECT_EQ(sums_of(result.outside), (Sums{0, 0.5, 0}));
}

TEST_P(Histograms, CountJointlyWithBinsForEachDimension) {
  const Array x = doubles({0.5, 0.5, 1.5, 9, -1, 9});
  const Array y = doubles({0, 25, 30, 5, 99, nan});
  const Histogram result = histogramdd({x, y}, {.bins = {{2, Range{0, 2}}, {3, Range{0, 30}}}});
  EXPECT_EQ(result.counts.shape(), (Shape{2, 3}));
  EXPECT_EQ(counts_of(result.counts), (Counts{1, 0, 1, 0, 0, 1}));
  EXPECT_EQ(counts_of(result.outside), (Counts{1, 1, 1}));
  EXPECT_EQ(sums_of(result.dimension_edges.at(1)), (Sums{0, 10, 20, 30}));
}

TEST_P(Histograms, ScaleEachRowsDensityByItsOwnTotal) {
  const Array rows = doubles({0, 0, 2, 2, 0, 9, 9, 9}).reshape({2, 4});
  const Histogram result = histogram(rows, {.edges = Array::of({0.0, 1.0, 3.0}), .axes = {{-1}}, .density = true});
  EXPECT_EQ(sums_of(result.counts), (Sums{0.5, 0.25, 1, 0}));
}

TEST_P(Histograms, AddToAnEarlierResultPastThirtyTwoBits) {
  constexpr std::int64_t nearly = (std::int64_t{1} << 32) - 2;
  const Guarded counts({2}, DType::i64, device());
  copy(Array::of({nearly, std::int64_t{5}}), counts.array());
  HistogramOptions options{.bins = 2, .range = Range{0, 2}, .into = Histogram{.counts = counts.array()}};
  options.into = histogram(doubles({0, 0, 0, 1, 3}), options);
  const Histogram twice = histogram(doubles({0, 3}), options);
  EXPECT_EQ(counts_of(counts.array()), (Counts{nearly + 4, 6}));
  EXPECT_EQ(counts_of(twice.outside), (Counts{0, 2, 0}));
  EXPECT_TRUE(counts.guards_intact());
}

TEST_P(Histograms, CountWholeNumbersAsBincountDoes) {
  const Array values = Array::of({1, 3, 1, 0}).to(device());
  EXPECT_EQ(counts_of(bincount(values)), (Counts{1, 2, 0, 1}));
  EXPECT_EQ(counts_of(bincount(values, {.min_length = 6})), (Counts{1, 2, 0, 1, 0, 0}));
  EXPECT_EQ(bincount(values.slice(0, 0, 0)).size(), 0);
  EXPECT_TRUE(refuses([&] { bincount(Array::of({4, -2}).to(device())); }, "one is -2"));
}

TEST_P(Histograms, FuseAnExpressionWithBroadcastingAndCoordinates) {
  const Array frames = iota({3, 2, 4}, DType::f32).to(device());
  const Array dark = iota({2, 4}, DType::f32).to(device());
  const Histogram result =
      histogram("x - dark + row", {{"x", frames}, {"dark", dark}}, {.bins = 18, .range = Range{0, 18}});
  EXPECT_EQ(counts_of(result.counts), (Counts{4, 4, 0, 0, 0, 0, 0, 0, 4, 4, 0, 0, 0, 0, 0, 0, 4, 4}));
}

TEST_P(Histograms, StreamBatchesFromTheHost) {
  Histogrammer histogrammer({.bins = {{.count = 3}}, .device = device()});
  const std::vector batches{Samples::of(Array::of({1.0, 2.0})), Samples::of(Array::of({0.0})),
                            Samples::of(Array::of({3.0}))};
  ASSERT_TRUE(histogrammer.needs_survey());
  for (const Samples& batch : batches) histogrammer.survey(batch);
  for (const Samples& batch : batches) histogrammer.add(batch);
  const Histogram all = histogrammer.take();
  histogrammer.add(batches[1]);
  EXPECT_EQ(counts_of(histogrammer.take().counts), (Counts{1, 0, 0}));
  EXPECT_EQ(counts_of(all.counts), (Counts{1, 1, 2}));
  EXPECT_EQ(all.counts.device(), device());
}

TEST(Histogrammer, AddsEachPieceToItsOwnRows) {
  const Array whole = random({3, 4, 50}, DType::f32);
  for (const std::vector<int>& axes : {std::vector{0}, {1}, {2}, {0, 2}, {1, 2}}) {
    const HistogramOptions options{.bins = 5, .range = Range{0, 1}, .axes = axes};
    Histogrammer histogrammer({.bins = {{options.bins, options.range}}, .axes = axes});
    for (std::int64_t first = 0; first < whole.size(); first += 100) {
      Samples batch = Samples::of(whole.reshape({-1}).slice(0, first, first + 100).reshape({1, 2, 50}));
      batch.piece = Piece{whole.shape(), first};
      histogrammer.add(batch);
    }
    EXPECT_TRUE(verified(verify_histogram(whole, options, histogrammer.take())));
  }
}

TEST(HistogramEdges, HaveNumpysTypesAndRounding) {
  const Array floats = Array::of({0.1F, 0.5F});
  // Worked in f32 for a range that comes from the data, and in f64 for a given one.
  EXPECT_TRUE(same_bits(histogram(floats, {.bins = 3}).edges, Array::of({0.1F, 0.23333335F, 0.36666667F, 0.5F})));
  EXPECT_TRUE(same_bits(histogram(floats, {.bins = 3, .range = Range{0.1F, 0.5F}}).edges,
                        Array::of({0.1F, 0.23333333F, 0.36666667F, 0.5F})));
  EXPECT_EQ(histogramdd({floats}, {.bins = {{3, Range{0, 1}}}}).edges.dtype(), DType::f64);
  EXPECT_EQ(histogramdd({floats}).edges.dtype(), DType::f32);
  EXPECT_EQ(histogram(floats.astype(DType::f16)).edges.dtype(), DType::f16);
  EXPECT_EQ(histogram(Array::of({1, 2})).edges.dtype(), DType::f64);
  EXPECT_EQ(counts_of(histogram(Array::of({-3e38F, 3e38F}), {.bins = 2}).counts), (Counts{1, 1}));
}

TEST(HistogramErrors, NameWhatIsWrongWithTheBins) {
  const auto refused = [](const HistogramOptions& options, const std::string& cause) {
    return refuses([&] { histogram(Array::of({1.0F, 2.0F}), options); }, cause);
  };
  EXPECT_TRUE(refused({.bins = 0}, "bins, not 0"));
  EXPECT_TRUE(refused({.bins = std::int64_t{1} << 40}, "bins, not 1099511627776"));
  EXPECT_TRUE(refused({.range = Range{2, 1}}, "reversed"));
  EXPECT_TRUE(refused({.range = Range{0, infinity}}, "not finite"));
  EXPECT_TRUE(refused({.range = Range{nan, 1}}, "not finite"));
  EXPECT_TRUE(refused({.range = Range{0, 1e300}}, "too wide for f32"));
  EXPECT_TRUE(refused({.bins = 100, .range = Range{1, 1 + 1e-6}}, "too narrow for 100 bins"));
  EXPECT_TRUE(refused({.edges = Array::of({0, 2, 1})}, "edge 2 is 1, after 2"));
  EXPECT_TRUE(refused({.edges = Array::of({0.0, nan})}, "edge 1 is NaN"));
  EXPECT_TRUE(refused({.edges = Array::of({0})}, "two or more"));
  EXPECT_TRUE(refused({.range = Range{0, 1}, .edges = Array::of({0, 1})}, "only one"));
  EXPECT_TRUE(refused({.weights = Array::of({1, 2, 3})}, "the weights are 3"));
  EXPECT_TRUE(refused({.axes = {{1}}}, "no axis 1"));
  EXPECT_TRUE(refused({.axes = {{0, -1}}}, "named twice"));
}

TEST(HistogramErrors, RefuseBatchesAndResultsThatDoNotMatch) {
  const Array x = Array::of({1.0, 2.0});
  const Histogram earlier = histogram(x, {.bins = 2, .range = Range{0, 2}});
  EXPECT_TRUE(refuses([&] { histogram(x, {.bins = 2, .into = earlier}); }, "needs its range"));
  EXPECT_TRUE(refuses([&] { histogram(x, {.bins = 2, .range = Range{0, 3}, .into = earlier}); }, "other edges"));
  EXPECT_TRUE(
      refuses([&] { histogram(x, {.bins = 2, .range = Range{0, 2}, .weights = x, .into = earlier}); }, "i64 2"));
  EXPECT_EQ(counts_of(earlier.counts), (Counts{0, 2}));

  EXPECT_TRUE(refuses([&] { histogramdd({x, Array::of({1.0})}); }, "one shape"));
  EXPECT_TRUE(refuses([&] { histogramdd({x, x, x}, {.bins = {Bins{}, Bins{}}}); }, "bins for 2 dimensions"));
  EXPECT_TRUE(refuses([&] { bincount(x); }, "must be integers"));
  EXPECT_TRUE(refuses([&] { Histogrammer({}).add(Samples::of(x)); }, "survey"));
  const Samples across_rows{.inputs = {{"", x.reshape({1, 2})}}, .piece = Piece{{2, 3}, 2}};
  EXPECT_TRUE(refuses([&] { Histogrammer({}).survey(across_rows); }, "cannot be the piece"));
}

TEST(HistogramVerifier, NamesTheFirstWrongCountOrEdge) {
  const Array x = random({1000}, DType::f64);
  const HistogramOptions options{.weights = x};
  const Histogram result = histogram(x, options);
  ASSERT_TRUE(verified(verify_histogram(x, options, result)));
  result.counts.data<double>()[3] *= 1 + 1e-11;
  EXPECT_TRUE(contains(verify_histogram(x, options, result).first, "count [3]"));
  result.edges.data<double>()[2] = std::nextafter(result.edges.data<double>()[2], 9.0);
  EXPECT_TRUE(contains(verify_histogram(x, options, result).first, "edge 2"));
}

TEST_P(Histograms, CountATrueBoolAsOneWhateverItsByte) {
  // The long one takes the path for bytes.
  for (const std::int64_t thirds : {1, 30'000}) {
    const Array mask =
        Array::of<std::uint8_t>({0, 255, 2}).broadcast_to({thirds, 3}).reshape({-1}).view(DType::boolean).to(device());
    EXPECT_EQ(counts_of(bincount(mask)), (Counts{thirds, 2 * thirds}));
    const HistogramOptions weighed{.bins = 1, .range = Range{0, 1}, .weights = mask};
    const Histogram result = histogram(mask, weighed);
    EXPECT_EQ(sums_of(result.counts), (Sums{2.0 * static_cast<double>(thirds)}));
    EXPECT_TRUE(verified(verify_histogram(mask, weighed, result)));
  }
}

TEST(Densities, CannotBeAddedTo) {
  const Array x = Array::of({0.5, 1.5});
  const Histogram density = histogram(x, {.bins = 2, .range = Range{0, 2}, .density = true});
  EXPECT_TRUE(
      refuses([&] { histogram(x, {.bins = 2, .range = Range{0, 2}, .weights = x, .into = density}); }, "is a density"));
}

}  // namespace
}  // namespace gridstride::testing
