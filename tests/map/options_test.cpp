// Named numbers, results that are blocks of a larger array, and calls that are nearly repeats.

#include "gridstride/generate.hpp"
#include "gridstride/map.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/property.hpp"

namespace gridstride::testing {
namespace {

TEST(NamedNumbers, ActAsIfTheyWereWrittenInTheText) {
  const std::vector<NamedArray> bytes{{"x", Array::of<std::uint8_t>({200, 3})}};
  const auto with = [&](const NamedNumber& number) { return map("x + k", bytes, {.numbers = {number}}); };
  EXPECT_TRUE(same_bits(with({"k", std::int64_t{100}}), map("x + 100", bytes)));
  EXPECT_TRUE(same_bits(with({"k", std::int64_t{1}}), map("x + 1", bytes)));
  EXPECT_TRUE(same_bits(with({"k", 1.0}), map("x + 1.0", bytes)));
  EXPECT_TRUE(same_bits(with({"k", true}), map("x + True", bytes)));
  EXPECT_TRUE(same_bits(with({"k", std::int64_t{100}, DType::i16}), Array::of<std::int16_t>({300, 103})));
  EXPECT_TRUE(refuses([&] { with({"k", std::int64_t{300}}); }, "300 does not fit in u8"));
  EXPECT_TRUE(refuses([&] { with({"x", 1.0}); }, "two arrays are named 'x'"));
}

class Blocks : public OnEachDevice {};
GRIDSTRIDE_ON_EACH_DEVICE(Blocks);

constexpr const char* positions = "i * 100000000 + row * 1000000 + col * 10000 + rows * 100 + cols";

TEST_P(Blocks, HaveThePositionsOfTheWhole) {
  for_all(12, [&](Draw& draw) {
    const Shape whole{draw.integer(1, 5), draw.integer(1, 9), draw.integer(1, 9)};
    Array part = map(positions, {}, {.shape = whole});
    Shape start;
    for (int axis = 0; axis < 3; ++axis) {
      start.push_back(draw.integer(0, whole[axis] - 1));
      part = part.slice(axis, start.back(), draw.integer(start.back() + 1, whole[axis]));
    }
    const MapOptions options{.shape = part.shape(), .device = device(), .block = Block{whole, start}};
    const Array got = map(positions, {}, options);
    const auto same = same_bits(got, part);
    return same ? verified(verify_map(positions, {}, got, options)) : same;
  });
}

TEST_P(Blocks, MayLiePast32Bits) {
  constexpr std::int64_t far = std::int64_t{1} << 40;
  const Array got = map("i", {}, {.shape = Shape{2}, .device = device(), .block = Block{{far + 2}, {far}}});
  EXPECT_EQ(got.to_vector<std::int64_t>(), (std::vector<std::int64_t>{far, far + 1}));
  EXPECT_TRUE(refuses([] { map("i", {}, {.shape = Shape{2}, .block = Block{{5}, {4}}}); }, "cannot be the block of 5"));
}

class Repeats : public OnEachDevice {};
GRIDSTRIDE_ON_DEVICES(Repeats, "cuda");

// So few kinds of call that most are like an earlier one, or differ from it in one thing.
TEST_P(Repeats, NeverTakeAnotherCallsPlan) {
  const Array start = iota({512}, DType::f32);
  for_all(1500, [&](Draw& draw) {
    const std::int64_t size = draw.one_of({32, 33});
    const std::int64_t step = draw.integer(1, 2);
    const std::int64_t first = draw.one_of({0, 1, 4});
    const std::int64_t out_first = draw.one_of({-1, 0, 4, 256, 257});
    const bool swapped = draw.flag();
    const double k = draw.one_of({2.0, 3.0});
    const auto after_map = [&](const Array& memory) {
      std::vector<NamedArray> inputs{{"x", memory.as_strided({size}, {step}, first)},
                                     {"w", memory.slice(0, 128, 128 + size)}};
      if (swapped) std::swap(inputs[0].name, inputs[1].name);
      MapOptions options{.numbers = {{"k", k}}};
      if (out_first >= 0) options.out = memory.slice(0, out_first, out_first + size);
      const Array result = map("x * k - w", inputs, options);
      return options.out ? memory : result;
    };
    return same_bits(after_map(map("x", {{"x", start}}).to(device())), after_map(map("x", {{"x", start}})));
  });
}

}  // namespace
}  // namespace gridstride::testing
