// `--verify` follows the steps that complex arithmetic is written in. These tests hold those steps to the C library.

#include <cmath>
#include <complex>
#include <limits>

#include "gridstride/generate.hpp"
#include "gridstride/histogram.hpp"
#include "gridstride/map.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/property.hpp"

namespace gridstride::testing {
namespace {

using enum DType;
using namespace std::complex_literals;
using Complex = std::complex<double>;
using Exact = std::complex<long double>;
using Complexes = std::vector<Complex>;

/// Every pair of awkward parts, then normal values of many sizes.
Array awkward_values(DType type, std::uint64_t seed) {
  const bool is_single = type == c64;
  const double most = is_single ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  const double least = is_single ? 0x1p-149 : 0x1p-1074;
  const double overflow = is_single ? 88.9 : 709.9;
  std::vector<double> parts{std::nan("")};
  for (const double size : {0.0, least, 3 * least, 1e-30, 1.0, 2.5, 1e31, overflow, 2.02 * overflow, most, HUGE_VAL}) {
    parts.insert(parts.end(), {size, -size});
  }
  Complexes values = map("z * 2.0 ** (i % 40 - 32)", {{"z", normal({1000}, c128, seed)}}).to_vector<Complex>();
  for (const double re : parts) {
    for (const double im : parts) values.emplace_back(re, im);
  }
  return Array::of(values).astype(type);
}

/// Each part is within 16 ulp of its own size, and is the same zero, infinity or NaN.
template <class T>
bool is_close(T got, long double exact) {
  const auto wanted = static_cast<T>(exact);
  if (std::isnan(wanted)) return std::isnan(got);
  if (std::signbit(got) != std::signbit(wanted)) return false;
  return got == wanted || std::abs(got - exact) <= 16 * (std::numeric_limits<T>::epsilon() * std::abs(exact) +
                                                         std::numeric_limits<T>::denorm_min());
}

template <class T>
::testing::AssertionResult agrees(const char* text, const Array& z, Exact (*function)(Exact)) {
  const auto given = z.to_vector<std::complex<T>>();
  const Array result = map(text, {{"z", z}});
  const auto got = result.to_vector<std::complex<T>>();
  for (std::size_t at = 0; at < given.size(); ++at) {
    const Exact exact = function(given[at]);
    const bool is_right = is_close(got[at].real(), exact.real()) && is_close(got[at].imag(), exact.imag());
    if (!is_right)
      return ::testing::AssertionFailure() << text << " of " << given[at] << " is " << got[at] << ", not " << exact;
  }
  return verified(verify_map(text, {{"z", z}}, result));
}

using MapComplex = OnEachDevice;

TEST_P(MapComplex, FunctionsAgreeWithTheCLibrary) {
  const std::pair<const char*, Exact (*)(Exact)> functions[] = {
      {"sqrt(z)", [](Exact z) { return std::sqrt(z); }},
      {"exp(z)", [](Exact z) { return std::exp(z); }},
      {"complex(abs(z), angle(z))", [](Exact z) { return Exact(std::abs(z), std::arg(z)); }}};
  for_all(device().is_cpu() ? 5 : 1, [&](Draw& draw) {
    for (const auto& [text, function] : functions) {
      if (auto result = agrees<float>(text, awkward_values(c64, draw.bits()).to(device()), function); !result)
        return result;
      if (auto result = agrees<double>(text, awkward_values(c128, draw.bits()).to(device()), function); !result)
        return result;
    }
    return ::testing::AssertionSuccess();
  });
}

TEST_P(MapComplex, ArithmeticHasTheSameBitsOnEveryDevice) {
  for (const DType type : {c64, c128}) {
    const Array z = awkward_values(type, 1).to(device());
    const std::vector<NamedArray> inputs{{"z", z}, {"w", z.flip(0).slice(0, 0, 529, 8).reshape({-1, 1})}};
    for (const char* text : {"z / w", "z * conj(w) - (z + 2j)"}) {
      EXPECT_TRUE(verified(verify_map(text, inputs, map(text, inputs)))) << text;
    }
  }
}

TEST_P(MapComplex, AHistogramTakesARealExpressionOfThem) {
  for (const DType type : {c64, c128}) {
    const std::vector<NamedArray> inputs{{"z", normal({3001}, type).to(device()).conj()}};
    const HistogramOptions options{.bins = 16, .range = Range{-2, 3}};
    EXPECT_TRUE(
        same_bits(histogram("imag(z)", inputs, options).counts, histogram(map("imag(z)", inputs), options).counts));
    EXPECT_TRUE(refuses([&] { histogram("z + 1", inputs, options); }, "histogram takes real numbers"));
  }
}

GRIDSTRIDE_ON_EACH_DEVICE(MapComplex);

Complex value_of(const std::string& text, Complex z = 0) {
  return map(text, {{"z", Array::of({z})}}).to_vector<Complex>().front();
}

TEST(ComplexExpressions, GiveTheValuesWorkedByHand) {
  EXPECT_EQ(value_of("z * (3 - 1j)", 1.0 + 2i), 5.0 + 5i);
  EXPECT_EQ(value_of("(5 + 5j) / z", 1.0 + 2i), 3.0 - 1i);
  EXPECT_EQ(value_of("z / z", 1e300 + 1e300i), 1.0);
  EXPECT_EQ(value_of("z / 0", 1.0 - 1i), Complex(HUGE_VAL, -HUGE_VAL));
  EXPECT_EQ(value_of("z ** 5 + z ** -1", 1.0 + 1i), -3.5 - 4.5i);
  EXPECT_EQ(value_of("z ** 0 + z ** 2.5", 0), 1.0);
  EXPECT_EQ(value_of("1j ** 2 + 2.5e1J / 5j"), 4.0);
  EXPECT_EQ(value_of("complex(1, inf)"), Complex(1, HUGE_VAL));
  EXPECT_LT(std::abs(value_of("e ** z", 3.141592653589793i) + 1.0), 1e-15);
  EXPECT_EQ(map("k * 2", {}, {.numbers = {{.name = "k", .value = 1.0, .imaginary = -3}}}).to_vector<Complex>(),
            Complexes{2.0 - 6i});
}

TEST(ComplexExpressions, RefuseTheRestByName) {
  for (const char* text :
       {"z < 1", "z // 2", "floor(z)", "sin(z)", "minimum(z, 1)", "~z", "complex(z, 1)", "where(z, 1, 2)"}) {
    EXPECT_TRUE(refuses([&] { value_of(text); }, "takes real numbers, not c128")) << text;
  }
  EXPECT_TRUE(refuses([] { value_of("1j % 2"); }, "'%' takes real numbers"));
  EXPECT_TRUE(refuses([] { value_of("1j / 0"); }, "divided by zero"));
  for (const char* text : {"f32(z)", "i8(1j)", "bool(z)"}) {
    EXPECT_TRUE(refuses([&] { value_of(text); }, "would drop the imaginary part")) << text;
  }
  const Array z = normal({4}, c64);
  EXPECT_TRUE(refuses([&] { z.astype(f32); }, "a cast to f32 takes real numbers, not c64"));
  EXPECT_TRUE(refuses([&] { histogram(z); }, "histogram takes real numbers, not c64"));
  EXPECT_TRUE(refuses([&] { histogram(iota({4}, f32), {.weights = z}); }, "a weight takes real numbers"));
  EXPECT_TRUE(refuses([&] { histogram(iota({4}, f32), {.edges = z}); }, "an edge takes real numbers"));
}

TEST(ConjugatedViews, NeverPassForTheirMemory) {
  const Array z = Array::of({1.0 + 2i, 3.0 - 4i});
  const Array view = z.conj();
  EXPECT_EQ(view.data(), z.data());
  EXPECT_EQ(view.flip(0).to_vector<Complex>(), (Complexes{3.0 + 4i, 1.0 - 2i}));
  EXPECT_EQ(view.conj().view_as_real().to_vector<double>(), (std::vector<double>{1, 2, 3, -4}));
  EXPECT_FALSE(iota({2}, f32).conj().is_conjugated());
  EXPECT_TRUE(refuses([&] { view.values<Complex>(); }, "conjugated view"));
  EXPECT_TRUE(refuses([&] { view.data<Complex>(); }, "conjugated view"));
  EXPECT_TRUE(refuses([&] { view.view(f64); }, "conjugated view"));
  EXPECT_TRUE(refuses([&] { view.view_as_real(); }, "conjugated view"));
  EXPECT_TRUE(refuses([&] { z.select(0, 0).broadcast_to({1LL << 59}); }, "more elements than any memory"));
  copy(z, view);
  EXPECT_EQ(z.to_vector<Complex>(), (Complexes{1.0 - 2i, 3.0 + 4i}));
}

}  // namespace
}  // namespace gridstride::testing
