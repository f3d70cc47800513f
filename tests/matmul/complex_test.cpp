#include "ops/matmul/complex.hpp"

#include <complex>

#include "matmul/matrices.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/shell.hpp"

namespace gridstride::testing {
namespace {

using enum DType;
using namespace std::complex_literals;
using Complex = std::complex<double>;

constexpr std::array forms{"expand_b", "expand_a", "combine"};

class MatmulComplex : public OnEachDevice {
 protected:
  /// The values of `host` in any layout, perhaps as a conjugated view.
  Array any_view(Draw& draw, const Array& host) const {
    const bool conjugated = draw.flag();
    const Array placed = stored_as(conjugated ? host.conj() : host, draw.one_of(all_storages), device());
    return conjugated ? placed.conj() : placed;
  }

  int cases(int most) const { return device().is_cpu() || device().info().is_gpu ? most : 1; }
};

Array wild_complex(Draw& draw, std::int64_t rows, std::int64_t columns, DType type) {
  return wild_matrix(draw, rows, 2 * columns, real_type(type)).view(type);
}

TEST_P(MatmulComplex, EachFormMeetsTheBoundInAnyLayout) {
  for (const char* form : forms) {
    const ScopedSetting forced("matmul_complex_form", form);
    for_all(cases(device().is_cpu() ? 60 : 12), [&](Draw& draw) {
      const auto extent = [&] { return draw.one_of<std::int64_t>({1, 2, 7, 33, 70}); };
      const std::array size{extent(), extent(), draw.one_of<std::int64_t>({1, 3, 64, 150})};
      const DType type = draw.one_of({c64, c128});
      const Array a = any_view(draw, wild_complex(draw, size[0], size[2], type));
      return multiplies(a, any_view(draw, wild_complex(draw, size[2], size[1], type))) << form;
    });
  }
}

TEST_P(MatmulComplex, ScalesAndAddsWholeNumbersExactlyIntoAnyView) {
  for (const char* form : forms) {
    const ScopedSetting forced("matmul_complex_form", form);
    for_all(cases(20), [&](Draw& draw) {
      const auto numbers = [](const Shape& shape) {
        return map("c64(i % 7 - 3 + (i % 5 - 1) * 1j)", {}, {.shape = shape});
      };
      const std::int64_t k = draw.one_of({0, 1, 9});
      const Array a = numbers({3, 5, k});
      const Array b = numbers(draw.flag() ? Shape{k, 4} : Shape{2, 1, k, 4});
      const Array old = numbers(matmul_shape(a.shape(), b.shape()));
      const Array bias = numbers({4}).conj();
      MatmulOptions options{
          .out = any_view(draw, old), .alpha = draw.one_of({2.0, 0.0}), .beta = draw.one_of({-3.0, 0.0})};
      if (draw.flag()) options.addend = bias.to(device());
      const Array got = matmul(any_view(draw, a), any_view(draw, b), options);
      const Array product = matmul(a, b);
      if (auto result = verified(verify_matmul(a, b, product)); !result) return result;
      const Array wanted = map("alpha * p + beta * c", {{"p", product}, {"c", options.addend ? bias : old}},
                               {.numbers = {{"alpha", options.alpha}, {"beta", options.beta}}});
      return ::testing::AssertionResult(got.to_vector<Complex>() == wanted.to_vector<Complex>()) << form;
    });
  }
}

TEST_P(MatmulComplex, LargeProductsMeetTheBoundWithTheSameBitsEachTime) {
  const std::int64_t side = device().info().is_gpu ? 640 : 130;
  const Array a = normal({side, side}, c64, 1).to(device());
  const Array b = normal({side, side}, c64, 2).to(device());
  for (const Array& left : {a, a.transpose().conj()}) {
    EXPECT_TRUE(multiplies(left, b));
    EXPECT_TRUE(same_bits(matmul(left, b), matmul(left, b)));
  }
}

TEST_P(MatmulComplex, TakesVectorsRealFactorsAndItsOwnInputAsOut) {
  const Array x = Array::of({1.0 + 2i, 3.0 - 1i}).to(device());
  EXPECT_EQ(matmul(x, x).to_vector<Complex>(), std::vector{5.0 - 2i});
  EXPECT_EQ(matmul(x.conj(), x).to_vector<Complex>(), std::vector{Complex(15)});
  const Array swap = Array::of({0, 1, 1, 0}).reshape({2, 2}).to(device());
  EXPECT_EQ(matmul(swap, x, {.out = x}).to_vector<Complex>(), (std::vector{3.0 - 1i, 1.0 + 2i}));
  EXPECT_TRUE(refuses([&] { matmul(swap, x, {.out = Array::empty({2}, f64, device())}); }, "the product is c128"));
  EXPECT_TRUE(refuses([&] { matmul(swap, x, {.dtype = f32}); }, "takes real numbers, not c128"));
}

GRIDSTRIDE_ON_EACH_DEVICE(MatmulComplex);

TEST(ComplexForms, LeaveTheLargestArrayInPlace) {
  const auto rows = [](std::int64_t m, std::int64_t n) { return Array::empty({m, n}, c64); };
  const auto columns = [&](std::int64_t m, std::int64_t n) { return rows(n, m).transpose(); };
  EXPECT_EQ(choose_complex_form(rows(64, 64), rows(64, 64), rows(64, 64)), ComplexForm::expand_b);
  EXPECT_EQ(choose_complex_form(rows(2, 64), columns(64, 64), rows(2, 64)), ComplexForm::expand_a);
  EXPECT_EQ(choose_complex_form(rows(2, 64), rows(64, 64), rows(2, 64)), ComplexForm::combine);
  EXPECT_EQ(choose_complex_form(columns(8, 512), rows(512, 8), rows(8, 8)), ComplexForm::combine);
  const ScopedSetting wrong("matmul_complex_form", "gauss");
  EXPECT_TRUE(refuses([&] { matmul(rows(2, 2), rows(2, 2)); }, "can be expand_b, expand_a or combine"));
}

TEST(ComplexVerifier, NamesTheWrongPart) {
  const Array a = Array::of({1.0 + 2i}).reshape({1, 1});
  const auto verdict = [&](const Array& b, Complex product) {
    return verify_matmul(a, b, Array::of({product}).reshape({1, 1}));
  };
  EXPECT_TRUE(verified(verdict(a, -3.0 + 4i)));
  EXPECT_TRUE(verified(verdict(a.conj(), 5)));
  EXPECT_TRUE(contains(verdict(a, -3.0 - 4i).first, "[0, 0].imag = -4, not 4"));
  EXPECT_EQ(verdict(a, 0).wrong, 1);
  EXPECT_FALSE(verify_matmul(a, a, full({1, 1}, f64, -3)).ok());
}

TEST(ComplexCommand, PrintsSavesAndRefusesByName) {
  const Folder folder;
  EXPECT_EQ(folder.gridstride({"map", "x - 1.5j", "x=iota:f32:2x2", "-o", "z.npy"}).status, 0);
  const Outcome product = folder.gridstride({"matmul", "z.npy", "ones:c64:2", "--verify"});
  EXPECT_EQ(product.out, "1-3j\n5-3j\n");
  EXPECT_EQ(product.status, 0);
  EXPECT_TRUE(
      contains(folder.shell("gridstride map 'conj(z)' z=z.npy --json | tr -d ' \\n'").out, "[[[0.0,1.5],[1.0,1.5]],"));
  for (const char* words :
       {"show z.npy", "histogram z.npy", "convert z.npy z.png", "convert z.npy x.npy --dtype f32"}) {
    const Outcome refused = folder.shell(std::string("gridstride ") + words);
    EXPECT_EQ(refused.status, 2) << words;
    EXPECT_TRUE(contains(refused.err, "takes real numbers, not c64"));
  }
}

}  // namespace
}  // namespace gridstride::testing
