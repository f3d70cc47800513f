#include <gtest/gtest.h>

#include <gridstride/gridstride.hpp>
#include <numeric>

#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/property.hpp"
#include "support/shell.hpp"

namespace gridstride::testing {
namespace {

Shape drawn_shape(Draw& draw) {
  Shape shape(draw.integer(1, 3));
  for (std::int64_t& extent : shape) extent = draw.integer(1, 9);
  return shape;
}

::testing::AssertionResult are_equal(const Array& got, const Array& wanted) {
  if (got.shape() == wanted.shape() && got.to_vector<double>() == wanted.to_vector<double>()) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << describe(got) << " differs from " << describe(wanted);
}

StreamedArray as_source(const Array& array) {
  return StreamedArray(
      SlabSource{array.dtype(), array.shape(), [=](const Slab& slab) { return part_of(array, slab); }});
}

TEST(Slabs, CoverEachElementOnceAndAreSmall) {
  for_all(200, [](Draw& draw) {
    const Array seen = Array::zeros(drawn_shape(draw), DType::i32);
    std::vector<int> order(seen.ndim());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.front(), order[draw.integer(0, seen.ndim() - 1)]);
    const std::int64_t most = draw.integer(1, 60);
    const Slabs slabs(seen.shape(), most, order);
    for (std::int64_t k = 0; k < slabs.size(); ++k) {
      const Array part = part_of(seen, slabs[k]);
      if (part.size() > most) return ::testing::AssertionFailure() << "a slab has " << part.size();
      map("x + 1", {{"x", part}}, {.out = part});
    }
    return are_equal(seen, full(seen.shape(), DType::i32, 1));
  });
}

class Streaming : public OnEachDevice {};
GRIDSTRIDE_ON_EACH_DEVICE(Streaming);

TEST_P(Streaming, GivesTheResultsOfTheWholeArray) {
  for_all(12, [&](Draw& draw) {
    const Array x = iota(drawn_shape(draw), DType::f32);
    const Array row = iota({x.shape(-1)}, DType::f32);
    const SlabOptions slabs{.slab_bytes = draw.integer(1, 300), .read_ahead = draw.flag()};

    const StreamedSamples samples{.inputs = {{"x", as_source(x)}, {"r", row}}, .expressions = {"x - r"}};
    const Histogram counted = histogram_in_slabs({samples}, {.bins = {{7}}, .device = device()}, slabs).histogram;
    auto same = are_equal(counted.counts, histogram("x - r", {{"x", x}, {"r", row}}, {.bins = 7}).counts);
    if (!same) return same << " in the histogram";

    const Array mapped = Array::zeros(x.shape(), DType::f64);
    map_in_slabs("x + i", {{"x", as_source(x)}}, mapped, {.device = device()}, slabs);
    same = are_equal(mapped, map("x + i", {{"x", x}}));
    if (!same) return same << " in the map";

    const Array wanted = matmul(x, row);
    const Array product = Array::zeros(wanted.shape(), DType::f32);
    matmul_in_slabs(as_source(x), row, product, {.device = device()}, slabs);
    return are_equal(product, wanted) << " in the product";
  });
}

TEST(StreamedFile, IsWrittenOutInOrderWithProgress) {
  const Folder folder;
  const Array x = iota({50, 20}, DType::i32);
  save(folder.path("x.npy"), x);
  std::vector<std::int32_t> written;
  SlabProgress last;
  map_in_slabs("x", {{"x", StreamedArray::open(folder.path("x.npy"))}},
               [&](const Slab& /*slab*/, const Array& part) {
                 EXPECT_LE(part.size(), 100);
                 std::ranges::copy(part.to_vector<std::int32_t>(), std::back_inserter(written));
               },
               {}, {.slab_bytes = 800, .progress = [&](const SlabProgress& progress) { last = progress; }});
  EXPECT_EQ(written, x.to_vector<std::int32_t>());
  EXPECT_EQ(last.bytes_done, x.bytes());
  EXPECT_EQ(last.bytes_total, x.bytes());
}

TEST(StreamedFile, StopsOnRequest) {
  std::stop_source stop;
  int slabs_seen = 0;
  const auto consume = [&](const Slab& /*slab*/, const std::vector<Array>& /*parts*/) {
    if (++slabs_seen == 2) stop.request_stop();
  };
  EXPECT_THROW(
      for_each_slab({as_source(iota({100}, DType::f32))}, consume, {.slab_bytes = 40, .stop = stop.get_token()}),
      Error);
  EXPECT_EQ(slabs_seen, 2);
}

TEST(SavedHistogram, IsAddedToFromEachFormat) {
  const Folder folder;
  const Array x = iota({100}, DType::f32);
  const HistogramOptions options{.bins = 3, .range = Range{0, 90}};
  for (const char* name : {"h.json", "h.csv", "h.npy"}) {
    save_histogram(folder.path(name), histogram(x, options));
    EXPECT_EQ(add_saved_histogram(folder.path(name), histogram(x, options)).counts.to_vector<std::int64_t>(),
              (std::vector<std::int64_t>{60, 60, 62}));
    EXPECT_THROW(add_saved_histogram(folder.path(name), histogram(x, {.bins = 4})), HistogramMismatch);
  }
}

}  // namespace
}  // namespace gridstride::testing
