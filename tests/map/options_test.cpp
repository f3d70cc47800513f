// Named numbers, and results that are blocks of a larger array.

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

}  // namespace
}  // namespace gridstride::testing
