// What users of GEMM expect, on every back end.

#include <cmath>
#include <limits>

#include "matmul/matrices.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/shell.hpp"

namespace gridstride::testing {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

class Matmul : public OnEachDevice {
 protected:
  Array input(const Shape& shape, DType dtype = DType::f32) { return normal(shape, dtype, ++seed_).to(device()); }
  Array matrix(std::initializer_list<float> values, const Shape& shape) {
    return Array::of(values).reshape(shape).to(device());
  }

 private:
  std::uint64_t seed_ = 0;
};
GRIDSTRIDE_ON_EACH_DEVICE(Matmul);

TEST_P(Matmul, GivesTheTextbookProduct) {
  const Array c = matmul(matrix({1, 2, 3, 4, 5, 6}, {2, 3}), matrix({7, 8, 9, 10, 11, 12}, {3, 2}));
  EXPECT_TRUE(same_bits(c, matrix({58, 64, 139, 154}, {2, 2})));
}

TEST_P(Matmul, TakesAnyShape) {
  for (const Shape& s : {Shape{1, 1, 1},
                         {100, 100, 100},
                         {129, 67, 37},
                         {5, 300, 2},
                         {4, 300, 3},
                         {300, 1, 260},
                         {1, 2100, 70},
                         {3, 3, 127},
                         {3, 3, 128},
                         {1, 1, 70001},
                         {16, 24, 9001},
                         {257, 513, 385}}) {
    EXPECT_TRUE(multiplies(input({s[0], s[2]}), input({s[2], s[1]})));
  }
}

TEST_P(Matmul, TakesAnyView) {
  const Array a = normal({68, 44}, DType::f32, 1);
  const Array b = normal({44, 72}, DType::f32, 2);
  for (const Storage storage : {Storage::columns, Storage::unaligned_rows, Storage::gaps, Storage::reversed}) {
    const Array out = stored_as(full({68, 72}, DType::f32, not_a_number), storage, device());
    matmul(stored_as(a, storage, device()), stored_as(b, storage, device()), {.out = out});
    EXPECT_TRUE(verified(verify_matmul(a, b, out))) << static_cast<int>(storage);
  }
  EXPECT_TRUE(multiplies(input({1, 44}).broadcast_to({68, 44}), input({44, 72})));
}

TEST_P(Matmul, TreatsVectorsAndBatchesAsNumPyDoes) {
  const std::vector<std::array<Shape, 3>> cases{
      {{{7}, {7}, {}}},
      {{{7}, {7, 5}, {5}}},
      {{{5, 7}, {7}, {5}}},
      {{{7}, {3, 7, 5}, {3, 5}}},
      {{{5, 65, 33}, {33, 17}, {5, 65, 17}}},
      {{{65, 33}, {5, 33, 17}, {5, 65, 17}}},
      {{{1000, 3, 3}, {1000, 3, 3}, {1000, 3, 3}}},
      {{{2, 1, 3, 9, 8}, {4, 1, 8, 12}, {2, 4, 3, 9, 12}}},
      {{{0, 4, 3}, {3, 2}, {0, 4, 2}}},
  };
  for (const auto& [a, b, product] : cases) {
    EXPECT_EQ(matmul_shape(a, b), product);
    EXPECT_TRUE(multiplies(input(a), input(b)));
  }
}

TEST_P(Matmul, ComputesIntegersInF64AndShortFloatsInF32) {
  const Array large = Array::of({100'000'001, 3}).to(device());
  EXPECT_EQ(matmul(large, Array::of({7, 1}).to(device())).to_vector<double>(), std::vector{700'000'010.0});
  EXPECT_EQ(matmul(large, large).dtype(), DType::f64);
  // Summed in f16, ones would stop adding up at 2048.
  const Array ones = full({4096}, DType::f16, 1).to(device());
  EXPECT_TRUE(same_bits(matmul(ones, ones), full({}, DType::f16, 4096)));
  EXPECT_EQ(matmul(large, large, {.dtype = DType::f32}).dtype(), DType::f32);
  EXPECT_TRUE(multiplies(input({70, 130}, DType::f64), input({130, 90}, DType::f64)));
}

TEST_P(Matmul, AppliesAlphaAndBeta) {
  // Whole numbers keep every path exact.
  for (const Shape& s : {Shape{3, 3, 5}, {68, 72, 44}, {16, 24, 2048}, {2, 2, 20000}}) {
    const Array a = map("i % 5 - 2", {}, {.shape = Shape{s[0], s[2]}, .dtype = DType::f32});
    const Array b = map("i % 7 - 3", {}, {.shape = Shape{s[2], s[1]}, .dtype = DType::f32});
    const Array old = iota({s[0], s[1]}, DType::f32);
    const Array out = iota({s[0], s[1]}, DType::f32).to(device());
    matmul(a.to(device()), b.to(device()), {.out = out, .alpha = 2, .beta = -3});
    EXPECT_TRUE(same_bits(out, map("2 * p - 3 * c", {{"p", matmul(a, b)}, {"c", old}})));
  }
}

TEST_P(Matmul, AddsAnAddendThatBroadcasts) {
  const std::vector<std::array<Shape, 3>> cases{
      {{{68, 44}, {44, 72}, {72}}},
      {{{68, 44}, {44, 72}, {68, 1}}},
      {{{68, 44}, {44, 72}, {68, 72}}},
      {{{68, 44}, {44, 8}, {8}}},
      {{{16, 2048}, {2048, 24}, {24}}},
      {{{2, 20000}, {20000, 2}, {2, 1}}},
      {{{7}, {7}, {}}},
      {{{7}, {3, 7, 5}, {3, 1}}},
      {{{5, 7}, {7}, {5}}},
      {{{5, 1, 8}, {8, 12}, {5, 1, 12}}},
      {{{5, 9, 8}, {8, 12}, {12}}},
      {{{5, 9, 8}, {8, 12}, {9, 12}}},
      {{{2, 1, 3, 9, 8}, {4, 1, 8, 12}, {4, 1, 9, 1}}},
      {{{4, 0}, {0, 4}, {4}}},
  };
  for (const auto& [a, b, addend] : cases) EXPECT_TRUE(adds(a, b, addend, device()));
  EXPECT_TRUE(adds({68, 44}, {44, 72}, {72}, device(), DType::f64));
}

TEST_P(Matmul, TakesAnAddendOfAnyTypeAndPlace) {
  const Array a = matrix({1, 2, 3, 4}, {2, 2});
  const Array wanted = matrix({17, 30, 25, 42}, {2, 2});
  const Array bias = Array::of({10, 20}).to(device());
  EXPECT_TRUE(same_bits(matmul(a, a, {.beta = 1, .addend = bias}), wanted));
  EXPECT_TRUE(same_bits(matmul(a, a, {.dtype = DType::f16, .beta = 1, .addend = bias}), wanted.astype(DType::f16)));

  const Array out = matrix({10, 20, 0, 0}, {2, 2});
  EXPECT_TRUE(same_bits(matmul(a, a, {.out = out, .beta = 1, .addend = out.select(0, 0)}), wanted));
  EXPECT_TRUE(same_bits(matmul(a, a, {.out = out.transpose(), .beta = 1, .addend = bias}), wanted));
  EXPECT_TRUE(same_bits(matmul(a, a, {.addend = full({2}, DType::f32, not_a_number).to(device())}), matmul(a, a)));
}

TEST_P(Matmul, ReadsNothingThatAZeroMultiplies) {
  const Array poison = full({40, 40}, DType::f32, not_a_number).to(device());
  const Array out = full({40, 40}, DType::f32, 5).to(device());
  matmul(poison, poison, {.out = out, .alpha = 0, .beta = 2});
  EXPECT_TRUE(same_bits(out, full({40, 40}, DType::f32, 10)));
  matmul(input({40, 0}), input({0, 40}), {.out = out, .alpha = HUGE_VAL, .beta = 0.5});
  EXPECT_TRUE(same_bits(out, full({40, 40}, DType::f32, 5)));
  matmul(input({40, 0}), input({0, 40}), {.out = poison});
  EXPECT_TRUE(same_bits(poison, Array::zeros({40, 40}, DType::f32)));
}

TEST_P(Matmul, WritesOnlyItsOutput) {
  for_all(4, [&](Draw& draw) {
    return fills_only_its_window(draw, draw.integer(1, 90), draw.integer(1, 90), 20, device());
  });
}

TEST_P(Matmul, MayWriteOverAnInput) {
  const Array a = input({100, 100});
  const Array wanted = matmul(a, a);
  matmul(a, a, {.out = a});
  EXPECT_TRUE(same_bits(a, wanted));
}

TEST_P(Matmul, KeepsEveryBitWithFma) {
  const Array a = input({512, 512});
  const Array identity = map("row == col", {}, {.shape = a.shape(), .dtype = DType::f32}).to(device());
  EXPECT_TRUE(same_bits(matmul(a, identity, {.precision = Precision::fma}), a));
}

TEST_P(Matmul, RunsOnTheCallersStream) {
  const Stream stream = device().create_stream();
  const Array a = input({100, 100});
  const Array c = matmul(a, a, {.stream = stream});
  EXPECT_TRUE(verified(verify_matmul(a, a, c.to(Device::cpu(), stream))));
}

TEST_P(Matmul, SgemmTakesColumnMajorArguments) {
  // A is 2 x 3 in columns of three, and B is stored transposed.
  const Array a = matrix({1, 4, -1, 2, 5, -1, 3, 6, -1}, {9});
  const Array b = matrix({7, 8, 9, 10, 11, 12}, {6});
  const Array c = matrix({1, 1, -1, 1, 1, -1}, {6});
  const float alpha = 1;
  const float beta = 100;
  sgemm(device(), {}, 0, 'T', 2, 2, 3, &alpha, a.native(), 3, b.native(), 2, &beta, c.native(), 3);
  EXPECT_EQ(c.to_vector<float>(), (std::vector<float>{158, 239, -1, 164, 254, -1}));
  if (device().backend() == Backend::cuda) {
    sgemm({}, 'N', 1, 2, 2, 3, &alpha, a.data<float>(), 3, b.data<float>(), 2, &alpha, c.data<float>(), 3);
    EXPECT_EQ(c.to_vector<float>(), (std::vector<float>{216, 378, -1, 228, 408, -1}));
  }
  EXPECT_TRUE(
      refuses([&] { sgemm(device(), {}, 0, 0, 2, 2, 3, &alpha, a.native(), 1, b.native(), 3, &beta, c.native(), 3); },
              "lda is 1"));
  EXPECT_TRUE(
      refuses([&] { sgemm(device(), {}, 7, 0, 2, 2, 3, &alpha, a.native(), 3, b.native(), 3, &beta, c.native(), 3); },
              "transpose_a is 7"));
}

TEST_P(Matmul, KeepsThePromiseOnWildData) {
  for_all(40, [&](Draw& draw) {
    const std::int64_t k = 4 * draw.integer(1, 110);
    const Array a = wild_matrix(draw, draw.integer(1, 70), k);
    const Array b = wild_matrix(draw, k, 4 * draw.integer(1, 70));
    return multiplies(a.to(device()), b.to(device()));
  });
}

TEST(MatmulArguments, AreRefusedWithTheCause) {
  const Array a = Array::zeros({100, 64}, DType::f32);
  EXPECT_TRUE(refuses([&] { matmul(a, a); }, "the columns of the first (64) must equal the rows of the second (100)"));
  EXPECT_TRUE(refuses([&] { matmul(a, full({}, DType::f32, 1)); }, "second input is a scalar"));
  EXPECT_TRUE(refuses([&] { matmul_shape({2, 3, 3}, {4, 3, 3}); }, "do not broadcast"));
  EXPECT_TRUE(refuses([&] { matmul(a, a.transpose(), {.out = a}); }, "the product is 100x100, and out is 100x64"));
  EXPECT_TRUE(refuses([&] { matmul(a, a.transpose(), {.beta = 1}); }, "no out"));
  EXPECT_TRUE(refuses([&] { matmul(a, a.transpose(), {.beta = 1, .addend = a}); },
                      "the addend is 100x64, which does not broadcast to the product's 100x100"));
  EXPECT_TRUE(refuses(
      [&] { matmul(a, a.transpose(), {.out = Array::zeros({100}, DType::f32).broadcast_to({100, 100})}); }, "repeats"));
}

TEST(MatmulReference, NamesTheFirstWrongElement) {
  const Array a = normal({20, 30}, DType::f32);
  const Array c = matmul(a, a.transpose());
  c.values<float>()[3 * 20 + 7] += 1e-3F;
  c.values<float>()[19 * 20] = std::nanf("");
  const Verdict verdict = verify_matmul(a, a.transpose(), c);
  EXPECT_EQ(verdict.wrong, 2);
  EXPECT_TRUE(contains(verdict.first, "[3, 7]"));
}

TEST(MatmulCommand, WritesAVerifiedProduct) {
  const Folder folder;
  const Outcome done = folder.gridstride(
      {"matmul", "iota:i32:2x2", "ones:i32:2x3", "--dtype", "f32", "--verify", "--json", "-o", "c.npy"});
  EXPECT_TRUE(contains(done.out, "\"verified\":true"));
  EXPECT_TRUE(same_bits(load(folder.path("c.npy")), Array::of<float>({1, 1, 1, 5, 5, 5}).reshape({2, 3})));
  const Outcome refused = folder.gridstride({"matmul", "c.npy", "c.npy"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(contains(refused.err, "c.npy is 2x3 and c.npy is 2x3; the columns of the first (3)"));
}

TEST(MatmulVerdict, AllowsNaNBesideAnInfinityOnlyIfFiniteTermsOverflow) {
  const auto allows_nan = [](float finite) {
    const Array nan = full({}, DType::f32, std::nan(""));
    return verify_matmul(Array::of({-finite, HUGE_VALF}), Array::of({finite, 1.0F}), nan).ok();
  };
  EXPECT_TRUE(allows_nan(1e30F));
  EXPECT_FALSE(allows_nan(1e10F));
}

}  // namespace
}  // namespace gridstride::testing
