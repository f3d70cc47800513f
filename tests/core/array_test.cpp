#include <cmath>

#include "core/layout.hpp"
#include "gridstride/gridstride.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/property.hpp"

namespace gridstride::testing {
namespace {

using Ints = std::vector<int>;

TEST(DTypes, PromoteAsInNumPy) {
  using enum DType;
  const std::vector<std::array<DType, 3>> cases{
      {boolean, i8, i8}, {i8, u8, i16},    {i16, u8, i16},   {i8, u32, i64},      {i64, u64, f64},
      {u8, f16, f16},    {i16, f16, f32},  {i32, f32, f64},  {u16, f32, f32},     {u8, u64, u64},
      {f16, bf16, f32},  {i8, bf16, bf16}, {bf16, f32, f32}, {boolean, c64, c64}, {i16, c64, c64},
      {i32, c64, c128},  {bf16, c64, c64}, {f64, c64, c128}, {c64, c128, c128}};
  for (const auto& [a, b, wanted] : cases) {
    EXPECT_EQ(promote(a, b), wanted) << to_string(a) << " " << to_string(b);
    EXPECT_EQ(promote(b, a), wanted);
  }
  for (const DType type : all_dtypes) EXPECT_EQ(parse_dtype(to_string(type)), type);
  EXPECT_TRUE(refuses([] { parse_dtype("f128"); }, "'f128' is not a type"));
}

TEST(DTypes, ShortFloatsRoundOnce) {
  // Through f32 these would first round to a tie, and then down.
  EXPECT_EQ(static_cast<float>(Half(1 + 0x1p-11 + 0x1p-40)), 1 + 0x1p-10F);
  EXPECT_EQ(static_cast<float>(BFloat16(1 + 0x1p-8 + 0x1p-40)), 1 + 0x1p-7F);
  EXPECT_EQ(static_cast<float>(BFloat16(1 + 0x1p-8)), 1);
  EXPECT_EQ(static_cast<float>(BFloat16(1e300)), HUGE_VALF);
  EXPECT_TRUE(std::isnan(static_cast<float>(BFloat16(std::nan("")))));
}

TEST(Shapes, AreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_shape("100x64"), (Shape{100, 64}));
  EXPECT_EQ(parse_shape("3, 4"), (Shape{3, 4}));
  EXPECT_EQ(parse_shape("1e6X2^4"), (Shape{1'000'000, 16}));
  for (const char* bad : {"", "4x", "-3", "1.5", "ten", "1e99"})
    EXPECT_TRUE(refuses([&] { parse_shape(bad); }, "is not a size"));
  EXPECT_TRUE(refuses([] { parse_shape("1,000,000"); }, "a comma separates axes"));
  EXPECT_TRUE(refuses([] { parse_shape("1e10x1e10"); }, "more elements than any memory"));
}

TEST(Launches, OverALimitComeWithOneThatFits) {
  EXPECT_TRUE(
      refuses([] { check_launch({1}, {2048}, {}); }, "limit of 1024; try .grid = {2, 1, 1}, .block = {1024, 1, 1}"));
  EXPECT_TRUE(refuses([] { check_launch({1}, {64, 64}, {}); }, "try .grid = {2, 2, 1}, .block = {32, 32, 1}"));
  EXPECT_TRUE(refuses([] { check_launch({1, 70000}, {32}, {}); }, "70000 blocks along y"));
  EXPECT_TRUE(refuses([] { check_launch({0}, {32}, {}); }, "no threads"));
  for_all(200, [](Draw& draw) -> ::testing::AssertionResult {
    const Dim3 grid{1, draw.integer(1, 100000), draw.integer(1, 3)};
    const Dim3 block{draw.integer(1025, 5000), draw.integer(1, 20), draw.integer(1, 70)};
    try {
      check_launch(grid, block, {});
    } catch (const Error& error) {
      const std::string text = error.what();
      const std::vector<Advice> advice = error.message().advice();
      const Dim3 new_grid = std::get<Dim3>(advice.at(0).value);
      const Dim3 new_block = std::get<Dim3>(advice.at(1).value);
      check_launch(new_grid, new_block, {});
      return ::testing::AssertionResult(new_grid.count() * new_block.count() >= grid.count() * block.count()) << text;
    }
    return ::testing::AssertionFailure() << "not refused";
  });
}

TEST(Layouts, CollapseToTheSameWalk) {
  for_all(200, [](Draw& draw) -> ::testing::AssertionResult {
    Array view = Array::empty({draw.integer(1, 4), draw.integer(1, 4), draw.integer(1, 4)}, DType::u8);
    if (draw.flag()) view = view.flip(static_cast<int>(draw.integer(0, 2)));
    if (draw.flag()) view = view.transpose();
    const Layout few = Layout{view.shape(), {view.strides()}}.collapsed();
    for (std::int64_t i = 0; i < view.size(); ++i) {
      if (offset_of(i, few.shape, few.strides[0]) != offset_of(i, view.shape(), view.strides()))
        return ::testing::AssertionFailure() << i;
    }
    return ::testing::AssertionResult(!view.is_contiguous() || few.shape.size() == 1);
  });
}

TEST(Views, StayWithinTheirMemory) {
  const Array x = iota({2, 3}, DType::i32);
  EXPECT_TRUE(refuses([&] { x.as_strided({7}, {1}); }, "reaches outside"));
  EXPECT_TRUE(refuses([&] { x.as_strided({2}, {-1}); }, "reaches outside"));
  EXPECT_TRUE(refuses([&] { x.slice(1, 0, 4); }, "axis 1 of 2x3"));
  EXPECT_TRUE(refuses([&] { x.select(2, 0); }, "no axis 2"));
  EXPECT_TRUE(refuses([&] { x.reshape({4, -1}); }, "do not fill"));
  EXPECT_TRUE(refuses([&] { x.view(DType::i64); }, "aligned runs"));
  EXPECT_TRUE(refuses([&] { x.data<float>(); }, "holds i32, not f32"));
  EXPECT_TRUE(x.select(0, 0).overlaps(x.transpose()));
  EXPECT_FALSE(x.select(0, 0).overlaps(x.select(0, 1)));
}

TEST(Views, WrapTheCallersMemoryAndReleaseItsOwner) {
  auto values = std::make_shared<Ints>(Ints{1, 2, 3});
  const std::weak_ptr<Ints> watcher = values;
  int* last = &values->back();
  Array backwards = Array::wrap(last, {3}, DType::i32, {}, {-1}, std::move(values));
  EXPECT_EQ(backwards.to_vector<int>(), (Ints{3, 2, 1}));
  EXPECT_FALSE(watcher.expired());
  backwards = {};
  EXPECT_TRUE(watcher.expired());
}

class Arrays : public OnEachDevice {};
GRIDSTRIDE_ON_EACH_DEVICE(Arrays);

TEST_P(Arrays, KeepTheirValuesThroughViewsAndCopies) {
  const Array x = iota({2, 3}, DType::i32).to(device());
  EXPECT_EQ(x.transpose().to_vector<int>(), (Ints{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(x.flip(1).slice(1, 0, 3, 2).to_vector<int>(), (Ints{2, 0, 5, 3}));
  EXPECT_EQ(x.select(0, 1).broadcast_to({2, 3}).to_vector<int>(), (Ints{3, 4, 5, 3, 4, 5}));
  EXPECT_EQ(iota({2, 3}, DType::i32).transpose().to(device()).reshape({-1}).to_vector<int>(), (Ints{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(Array::zeros({0, 5}, DType::f32, device()).to(Device::cpu()).shape(), (Shape{0, 5}));

  const Array flat = x.reshape({6});
  copy(flat.slice(0, 0, 5), flat.slice(0, 1, 6));
  EXPECT_EQ(flat.to_vector<int>(), (Ints{0, 0, 1, 2, 3, 4}));
}

TEST_P(Arrays, AreZeroedEvenInReusedMemory) {
  for (const std::int64_t size : {3, 1 << 20}) {
    full({size}, DType::u8, 7).to(device());
    EXPECT_TRUE(same_bits(Array::zeros({size}, DType::u8, device()), full({size}, DType::u8, 0)));
  }
}

TEST_P(Arrays, ThatCannotFitAreRefused) {
  EXPECT_TRUE(refuses([&] { Array::empty({std::int64_t{1} << 45}, DType::f32, device()); }, "too little memory"));
  EXPECT_TRUE(refuses([&] { Array::empty({std::int64_t{1} << 45}, DType::f32, device()); }, "128 TiB"));
}

}  // namespace
}  // namespace gridstride::testing
