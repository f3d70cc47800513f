// Hopper's kernel for f16 and bf16, with each tile forced in turn.

#include <algorithm>

#include "backends/cuda/runtime/launch.hpp"
#include "matmul/matrices.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"

namespace gridstride::testing {
namespace {

/// The parameter is the type, then columns, cluster and parts of K.
class SixteenBits : public OnEachDevice {
 protected:
  void SetUp() override {
    use("cuda");
    if (IsSkipped() || HasFailure()) return;
    if (cuda::properties(device()).arch != 90) GTEST_SKIP() << "only Hopper multiplies 16-bit floats as they are";
  }

  static DType dtype() { return parse_dtype(GetParam().substr(0, GetParam().find('_'))); }

  Array matrix(const std::string& expression, const Shape& shape) {
    return map(expression, {{"x", normal(shape, DType::f32, ++seed_)}}, {.dtype = dtype()});
  }

 private:
  static std::string tile() {
    std::string text = GetParam().substr(GetParam().find('_') + 1);
    std::ranges::replace(text, '_', ',');
    return text;
  }

  const ScopedSetting tile_{"matmul_16_bit_tile", tile()};
  std::uint64_t seed_ = 0;
};
GRIDSTRIDE_ON_DEVICES(SixteenBits, "f16_256_2_1", "bf16_256_1_1", "bf16_256_2_2", "f16_128_1_1", "bf16_64_1_1",
                      "f16_64_1_3");

TEST_P(SixteenBits, KeepThePromiseInAnyStorage) {
  for_all(40, [&](Draw& draw) {
    const auto side = [&](std::int64_t least) {
      return draw.flag() ? 8 * draw.integer(least, 50) : draw.integer(least, 400);
    };
    const std::int64_t k = side(1);
    const char* values =
        draw.one_of({"x", "abs(x) + 0.01", "where(i % 4001 == 9, x * inf, x)", "(abs(x) + 0.5) * 2.0**(i % 13 - 9)"});
    const Array a = stored_as(matrix(values, {side(33), k}), draw.one_of(all_storages), device());
    return multiplies(a, stored_as(matrix(values, {k, side(33)}), draw.one_of(all_storages), device()));
  });
}

TEST_P(SixteenBits, WalkManyTilesAndBatches) {
  const Array a = matrix("x", {20, 520, 136}).to(device());
  const Array b = matrix("x", {20, 136, 776}).to(device());
  EXPECT_TRUE(contains(path_of(a, b), "tensor cores, " + std::string(to_string(dtype()))));
  EXPECT_TRUE(multiplies(a, b));
  EXPECT_TRUE(same_bits(matmul(a.select(0, 0), b).select(0, 7), matmul(a.select(0, 0), b.select(0, 7))));
  EXPECT_TRUE(same_bits(matmul(a, b), matmul(a, b)));
}

TEST_P(SixteenBits, ScaleAndAddBeforeRounding) {
  const Array a = matrix("floor(2 * x)", {150, 200}).to(device());
  const Array b = matrix("floor(2 * x)", {200, 264}).to(device());
  const Array exact = matmul(a, b, {.dtype = DType::f64});
  const auto rounded = [&](const std::string& expression, const Array& c) {
    return map(expression, {{"p", exact}, {"c", c}}, {.dtype = dtype()});
  };
  const Array bias = matrix("floor(99 * x)", {264}).to(device());
  const Array out = matrix("floor(99 * x)", {264, 150}).to(device()).transpose();
  EXPECT_TRUE(same_bits(matmul(a, b, {.alpha = 3}), rounded("3 * p", bias)));
  EXPECT_TRUE(same_bits(matmul(a, b, {.alpha = 3, .beta = 2, .addend = bias}), rounded("3 * p + 2 * c", bias)));
  const Array wanted = rounded("p - c", out);
  EXPECT_TRUE(same_bits(matmul(a, b, {.out = out, .beta = -1}), wanted));
}

}  // namespace
}  // namespace gridstride::testing
