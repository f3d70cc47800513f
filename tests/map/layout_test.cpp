// Views, broadcasting, outputs and each kernel's edges.

#include <fmt/core.h>

#include <numeric>
#include <thread>

#include "backends/cpu/map/evaluator.hpp"
#include "backends/gpu/map/kernel.hpp"
#include "gridstride/generate.hpp"
#include "gridstride/map.hpp"
#include "gridstride/settings.hpp"
#include "gridstride/timing.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/property.hpp"

namespace gridstride::testing {
namespace {

using enum DType;

/// A view of `shape` into a larger array, with its axes in any order, and each perhaps offset, stepped or reversed.
Array any_view(Draw& draw, const Shape& shape, DType type, Device device) {
  const int rank = static_cast<int>(shape.size());
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  for (int at = 1; at < rank; ++at) std::swap(order[at], order[draw.flag() ? at : draw.integer(0, at)]);
  Shape stored(rank);
  std::vector<std::pair<int, int>> starts_and_steps;
  for (int axis = 0; axis < rank; ++axis) {
    const auto [start, step] =
        starts_and_steps.emplace_back(draw.one_of({0, 0, 0, 1, 16}), draw.one_of({1, 1, 1, 1, 2}));
    stored[order[axis]] = start + shape[axis] * step;
  }
  Array view = normal(stored, type, draw.bits()).to(device).permute(order);
  for (int axis = 0; axis < rank; ++axis) {
    view = view.slice(axis, starts_and_steps[axis].first, view.shape(axis), starts_and_steps[axis].second);
    if (draw.integer(0, 5) == 5) view = view.flip(axis);
  }
  return view;
}

Shape any_shape(Draw& draw) {
  Shape shape(draw.integer(0, 3));
  for (std::int64_t& extent : shape) extent = draw.one_of({1, 2, 3, 5, 16, 33, 64, shape.size() < 3 ? 130 : 7});
  return shape;
}

/// `shape` with some of its axes dropped or set to one.
Shape broadcastable_to(Draw& draw, Shape shape) {
  if (!shape.empty() && draw.integer(0, 3) == 3) shape.erase(shape.begin());
  for (std::int64_t& extent : shape) extent = draw.integer(0, 3) == 3 ? 1 : extent;
  return shape;
}

/// All the memory that a view is part of.
Array whole_buffer(const Array& view) {
  const std::int64_t size = size_of(view.dtype());
  return view.as_strided({view.buffer()->end() / size}, {1}, -view.byte_offset() / size);
}

class MapLayouts : public OnEachDevice {
 protected:
  Array sample(const Shape& shape, DType type) { return normal(shape, type, ++seed_).to(device()); }

  /// `path` is that of a GPU back end. The CPU has one for both "packed" and "strided".
  void expect_right(const std::string& text, const std::vector<NamedArray>& inputs, const std::string& path) const {
    const MapSummary summary = summarize_map(text, inputs);
    const Guarded out(summary.shape, summary.dtype, device());
    const Trace trace;
    map(text, inputs, {.out = out.array()});
    EXPECT_EQ(trace.path(), device().is_cpu() && path != "tiled" ? "blocks" : path) << text;
    EXPECT_TRUE(verified(verify_map(text, inputs, out.array()))) << text << " on " << describe(out.array());
    EXPECT_TRUE(out.guards_intact());
  }

 private:
  std::uint64_t seed_ = 0;
};

TEST_P(MapLayouts, EveryLengthOfTail) {
  for (const std::int64_t size : {1, 2, 3, 4, 5, 63, 64, 65, 1023, 1025, 2047, 2048, 2051, 300'001}) {
    expect_right("x * 2 + 1", {{"x", sample({size}, f32)}}, "packed");
    expect_right("x + 100", {{"x", sample({size}, u8)}}, "packed");
  }
}

TEST_P(MapLayouts, RowsColumnsAndCoordinates) {
  const std::string text = "x * r - c + i + 1000 * row + col * rows - cols";
  for (const std::int64_t cols : {64, 67}) {
    expect_right(text, {{"x", sample({3, 50, cols}, i32)}, {"r", sample({cols}, i8)}, {"c", sample({50, 1}, i16)}},
                 "packed");
  }
}

TEST_P(MapLayouts, TransposesGoByTiles) {
  expect_right("x", {{"x", sample({130, 67}, f32).transpose()}}, "tiled");
  expect_right("x", {{"x", sample({700, 300}, u8).transpose()}}, "tiled");
  expect_right("f16(x + y + col)", {{"x", sample({2, 70, 134}, f16).transpose()}, {"y", sample({70}, u8)}}, "tiled");
  expect_right("x", {{"x", sample({40, 50, 3}, u16).permute({2, 0, 1})}}, "tiled");
  expect_right("x", {{"x", sample({3, 40, 50}, f64).permute({1, 2, 0})}}, "tiled");
  expect_right("x - y * z + row",
               {{"x", sample({2, 70, 65}, f64).transpose()},
                {"y", sample({2, 65, 70}, f32)},
                {"z", sample({70, 65}, f16).transpose().flip(0)}},
               "tiled");
}

TEST_P(MapLayouts, EachPathCanBeForcedWithWideIndices) {
  const ScopedSetting wide("map_index_bits", "64");
  for (const char* path : {"packed", "strided", "tiled"}) {
    const ScopedSetting forced("map_path", path);
    expect_right("x + y + i", {{"x", sample({3, 68, 37}, i32).transpose()}, {"y", sample({68}, i32)}}, path);
  }
  const ScopedSetting forced("map_path", "fastest");
  EXPECT_TRUE(refuses([&] { map("x", {{"x", sample({3}, f32)}}); }, "packed, strided or tiled"));
}

TEST_P(MapLayouts, AnyViewsGiveTheReferenceAndTouchNothingElse) {
  for_all(device().is_cpu()        ? 300
          : device().info().is_gpu ? 20
                                   : 4,
          [&](Draw& draw) {
            const Shape shape = any_shape(draw);
            const std::string text = draw.one_of({"x", "where(y, x, 1)", "where(i % 3 == row, x, y)"});
            const std::vector<NamedArray> inputs{
                {"x", any_view(draw, shape, draw.one_of(real_dtypes), device())},
                {"y", any_view(draw, broadcastable_to(draw, shape), draw.one_of(real_dtypes), device())}};
            const Array out = any_view(draw, shape, draw.one_of(real_dtypes), device());
            const Array expected = Array::empty(whole_buffer(out).shape(), out.dtype());
            copy(whole_buffer(out), expected);

            const ScopedSetting forced("map_path", draw.one_of({"", "", "", "packed", "strided", "tiled"}));
            map(text, inputs, {.out = out});
            const Array got = whole_buffer(out).to(Device::cpu());
            const auto view_of = [&](const Array& whole) {
              return whole.as_strided(shape, out.strides(), out.byte_offset() / size_of(out.dtype()));
            };
            copy(view_of(got), view_of(expected));
            const auto right = verified(verify_map(text, inputs, view_of(got), {.out = out}));
            return right ? same_bits(got, expected) : right;
          });
}

TEST_P(MapLayouts, OutMayOverlapAnInput) {
  constexpr std::int64_t size = 90'000;
  const auto expect_as_if_apart = [&](const Array& from, const Array& into) {
    const Array apart = map("x + 1", {{"x", from}}).to(Device::cpu());
    EXPECT_TRUE(same_bits(map("x + 1", {{"x", from}}, {.out = into}), apart));
  };
  const Array x = sample({size}, i32);
  expect_as_if_apart(x, x);
  expect_as_if_apart(x.slice(0, 0, size - 4), x.slice(0, 4, size));
  expect_as_if_apart(x.flip(0), x);
  expect_as_if_apart(x.reshape({300, 300}).transpose(), x.reshape({300, 300}));
  expect_as_if_apart(x.select(0, 0).broadcast_to({size}), x);
}

TEST_P(MapLayouts, EmptyArraysAndScalars) {
  EXPECT_EQ(describe(map("x / 2", {{"x", Array::empty({0, 3}, i8, device())}})), "f64 0x3");
  const Array scalar = map("6 * 7 + i", {}, {.device = device()});
  EXPECT_EQ(scalar.device(), device());
  EXPECT_EQ(scalar.shape(), Shape{});
  EXPECT_EQ(scalar.to_vector<int>(), std::vector{42});
}

TEST_P(MapLayouts, TheMostInputsWithManyAxes) {
  const Array reversed = sample({2, 2, 2, 2, 3}, i32).permute({4, 3, 2, 1, 0});
  std::vector<NamedArray> inputs;
  std::string text = "0";
  for (std::size_t at = 0; at < expr::max_inputs; ++at) {
    inputs.push_back({fmt::format("x{}", at), reversed});
    text += fmt::format(" + {} * x{}", at, at);
  }
  EXPECT_TRUE(verified(verify_map(text, inputs, map(text, inputs))));
  inputs.push_back({"more", reversed});
  EXPECT_TRUE(refuses([&] { map(text + " + more", inputs); }, "more than 64 arrays"));
}

TEST_P(MapLayouts, ThreadsWithTheirOwnStreams) {
  const Array x = iota({5000}, i32).to(device());
  std::vector<int> lasts(4);
  std::vector<std::thread> threads;
  threads.reserve(lasts.size());
  for (int at = 0; at < std::ssize(lasts); ++at) {
    threads.emplace_back([&, at] {
      const Stream stream = device().create_stream();
      lasts[at] = map(fmt::format("x + {}", at), {{"x", x}}, {.stream = stream}).to_vector<int>(stream).back();
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(lasts, (std::vector{4999, 5000, 5001, 5002}));
}

TEST_P(MapLayouts, PastTwoToThe32Elements) {
  constexpr std::int64_t side = 65'600;
  if (!device().info().is_gpu && setting("test_large").empty())
    GTEST_SKIP() << "takes 4 GiB; set GRIDSTRIDE_TEST_LARGE=1";
  if (device().info().memory_bytes < 4 * side * side) GTEST_SKIP() << "the device has too little memory";
  const Array x = map("u8(i % 251)", {}, {.shape = Shape{side, side}, .device = device()});
  const Array turned = x.transpose().contiguous();
  for (const std::int64_t row : {std::int64_t{0}, side / 2, side - 1}) {
    const Array wanted = map(fmt::format("u8(({} + i) % 251)", row * side), {}, {.shape = Shape{side}});
    EXPECT_TRUE(same_bits(x.select(0, row), wanted));
    EXPECT_TRUE(same_bits(turned.select(1, row), wanted));
  }
}

TEST_P(MapLayouts, ComplexViewsMayBeConjugated) {
  for_all(device().is_cpu() || device().info().is_gpu ? 40 : 3, [&](Draw& draw) {
    const ScopedSetting path("map_path", draw.one_of({"", "strided", "tiled"}));
    const auto view = [&](const Shape& shape, DType type) {
      const Array values = any_view(draw, shape, type, device());
      return draw.flag() ? values.conj() : values;
    };
    const Shape shape = any_shape(draw);
    const std::vector<NamedArray> inputs{{"x", view(shape, draw.one_of({c64, c128}))},
                                         {"y", view(broadcastable_to(draw, shape), draw.one_of({c64, c128, f32, u8}))}};
    const MapOptions options{.out = view(shape, draw.one_of({c64, c128}))};
    return verified(verify_map("x * y", inputs, map("x * y", inputs, options), options));
  });
}

GRIDSTRIDE_ON_EACH_DEVICE(MapLayouts);

TEST(MapEvaluator, FillsAnyRangeAndNoMore) {
  const std::vector<NamedArray> inputs{{"x", normal({90, 70}, f32).transpose()}, {"y", normal({90}, f32)}};
  const std::vector<double> whole = map("x * y + col", inputs).to_vector<double>();
  const expr::Binding binding = expr::bind("x * y + col", inputs);
  cpu::Evaluator evaluator(binding);
  for_all(50, [&](Draw& draw) {
    const std::int64_t begin = draw.integer(0, std::ssize(whole));
    const std::int64_t end = draw.integer(begin, std::ssize(whole));
    std::vector<double> part(end - begin + 1, -1);
    evaluator.fill(begin, end, part.data());
    return ::testing::AssertionResult(std::equal(part.begin(), part.end() - 1, whole.begin() + begin) &&
                                      part.back() == -1);
  });
}

Program program_for(const std::string& text, const std::vector<NamedArray>& inputs, MapPath path) {
  MapPlan plan{.binding = expr::bind(text, inputs), .path = path};
  plan.out = Array::empty(plan.binding.shape, plan.binding.expression->type());
  plan.layout = plan.binding.layout();
  plan.layout.strides.push_back(plan.out.strides());
  return MapKernel(plan, gpu_map_tuning).program("backends/cuda/map/kernels/map.cu");
}

TEST(MapKernels, HoldNoNameAndFewNumbersOfTheUser) {
  const Array x = iota({100}, f32);
  EXPECT_EQ(program_for("x + 1", {{"x", x}}, MapPath::packed).source(),
            program_for("größe+2.5", {{"größe", x}}, MapPath::packed).source());
}

using MapWithNvrtc = WithNvrtc;

TEST_F(MapWithNvrtc, BothKernelsCompileForEachArchitecture) {
  const std::vector<NamedArray> inputs{{"x", iota({64, 64}, f16).transpose()}, {"n", iota({64}, i32)}};
  const std::vector<NamedArray> complex_inputs{{"z", iota({64, 64}, c128).transpose().conj()}, {"w", iota({64}, c64)}};
  for (const int arch : {75, 80, 90}) {
    for (const MapPath path : {MapPath::packed, MapPath::tiled}) {
      EXPECT_TRUE(compiles(program_for("bf16(sqrt(x) + n // 3 + row)", inputs, path), arch));
      EXPECT_TRUE(compiles(program_for("sqrt(z) / exp(w)", complex_inputs, path), arch));
    }
    EXPECT_TRUE(compiles({"backends/cuda/index/kernels/index.cu"}, arch));
  }
}

}  // namespace
}  // namespace gridstride::testing
