// Every operation and cast, on each type's awkward values, against the reference.

#include <fmt/core.h>
#include <hwy/targets.h>

#include <cmath>
#include <limits>
#include <span>
#include <sstream>

#include "backends/cpu/map/loops.hpp"
#include "gridstride/generate.hpp"
#include "gridstride/map.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"
#include "support/property.hpp"

namespace gridstride::testing {
namespace {

using Texts = std::vector<std::string>;

constexpr std::int64_t sample_count = 48;

/// Ties, the ends of each type's range and of its functions' domains, and then random bits.
Array awkward_values(DType type) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  // clang-format off
  const Array reals = Array::of<double>({
      0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 3, -7, 0.1, 88.7, 89.3, 255.9, 300, 709.782712, 65504, 65519.99, 65520,
      1 + 0x1p-11, 1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8, 0x1p-24, 0x1p-25, 0x1.8p-24, 1e-40, 1e-310, 0x1p31, -0x1p31, 0x1p32,
      0x1p63, -0x1p63, 0x1p64, 1e20, std::numeric_limits<float>::max(), 1e160, std::numeric_limits<double>::max(), inf, -inf, std::numeric_limits<double>::quiet_NaN()});
  const Array integers = Array::of<std::int64_t>({
      0, 1, -1, 2, -2, 3, 7, -7, 8, 15, 16, 31, 32, 63, 64, 127, 128, 255, 256, 32767, 32768, 65535, 16777217, 2147483647,
      2147483648, 4294967295, (1LL << 52) - 1, 1LL << 52, (1LL << 53) + 1, std::numeric_limits<std::int64_t>::max(),
      std::numeric_limits<std::int64_t>::min()});
  // clang-format on
  if (type == DType::boolean) return random({sample_count}, type);
  const Array chosen = is_float(type) ? reals : integers;
  Array all = random({sample_count * size_of(type)}, DType::u8, static_cast<int>(type)).view(type);
  copy(chosen, all.slice(0, 0, chosen.size()));
  return all;
}

/// For each type T, arrays x_T and y_T that hold every pair of its awkward values between them.
std::vector<NamedArray> all_pairs(Device device) {
  std::vector<NamedArray> inputs;
  for (const DType type : real_dtypes) {
    const Array square = awkward_values(type).broadcast_to({sample_count, sample_count});
    inputs.push_back({fmt::format("x_{}", to_string(type)), square.reshape({-1}).to(device)});
    inputs.push_back({fmt::format("y_{}", to_string(type)), square.transpose().reshape({-1}).to(device)});
  }
  return inputs;
}

/// Each of the patterns, which are separated by semicolons, on each type. X and Y stand for its arrays.
Texts expand(const std::string& patterns, std::initializer_list<DType> types) {
  Texts texts;
  for (const DType type : types) {
    std::istringstream list(patterns);
    for (std::string pattern; std::getline(list, pattern, ';');) {
      std::string& text = texts.emplace_back();
      for (const char letter : pattern) {
        text += letter == 'X' || letter == 'Y' ? fmt::format("{:c}_{}", letter | 0x20, to_string(type))
                                               : std::string(1, letter);
      }
    }
  }
  return texts;
}

/// One expression with each of `texts` in a row of its own, since a kernel for each would be slow to compile.
std::string by_rows(std::span<const std::string> texts, DType type, std::size_t first = 0) {
  if (texts.size() == 1) return fmt::format("{}({})", to_string(type), texts[0]);
  const std::size_t half = texts.size() / 2;
  return fmt::format("where(row < {}, {}, {})", first + half, by_rows(texts.first(half), type, first),
                     by_rows(texts.subspan(half), type, first + half));
}

class MapOperations : public OnEachDevice {
 protected:
  /// `type` must hold all the results exactly.
  void expect_exact(const Texts& texts, DType type) const {
    const std::vector<NamedArray> inputs = all_pairs(device());
    const Array rows = map(by_rows(texts, type), inputs, {.shape = Shape{std::ssize(texts), 1}});
    for (int row = 0; row < std::ssize(texts); ++row) {
      EXPECT_TRUE(verified(verify_map(texts[row], inputs, rows.select(0, row), {.dtype = type}))) << texts[row];
    }
  }

  void expect_close(const Texts& texts, DType type) const {
    const std::vector<NamedArray> inputs = all_pairs(device());
    const Array rows = map(by_rows(texts, type), inputs, {.shape = Shape{std::ssize(texts), 1}});
    for (int row = 0; row < std::ssize(texts); ++row) {
      EXPECT_TRUE(verified(verify_map(texts[row], inputs, rows.select(0, row)))) << texts[row];
    }
  }
};

const std::string on_bools = "X + Y;X * Y;X ^ Y;~X;X < Y;X == Y;minimum(X, Y);X // Y;X << Y;where(X, Y, True)";
const std::string on_numbers =
    "X + Y;X - Y;X * Y;X // Y;X % Y;fmod(X, Y);-X;abs(X);sign(X);minimum(X, Y);maximum(X, Y);X == Y;X != Y;X < Y;X >= "
    "Y;"
    "where(X, Y, 5);X // 7;X % 7;X // 8;X % 8";
const std::string on_integers = on_numbers + ";X & Y;X | Y;X ^ Y;~X;X << Y;X >> Y;X ** Y;X ** 3;X << 3";
const std::string on_floats = on_numbers +
                              ";X / Y;X / 4;X / 3;sqrt(X);floor(X);ceil(X);trunc(X);rint(X);copysign(X, fmax(Y, -1));"
                              "isnan(X);isinf(X);X * Y + X;X ** -1;clip(X, -1, 2.5)";
const std::string to_integers = "bool(X);i8(X);i16(X);i32(X);i64(X);u8(X);u16(X);u32(X);u64(X)";
const std::string to_floats = "f16(X);bf16(X);f32(X);f64(X)";
const std::string functions =
    "exp(X);exp2(X);expm1(X);log(X);log2(X);log10(X);log1p(X);cbrt(X);erf(X);sin(X);cos(X);tan(X);arcsin(X);arccos(X);"
    "arctan(X);sinh(X);cosh(X);tanh(X);arcsinh(X);arccosh(X);arctanh(X);X ** Y;X ** 3;X ** 4;arctan2(X, Y);hypot(X, Y)";

using enum DType;
constexpr std::initializer_list<DType> every_type{boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64};

TEST_P(MapOperations, SignedIntegers) { expect_exact(expand(on_integers, {i8, i16, i32, i64}), i64); }
TEST_P(MapOperations, UnsignedIntegers) { expect_exact(expand(on_integers, {u8, u16, u32, u64}), u64); }
TEST_P(MapOperations, Floats) { expect_exact(expand(on_floats, {f32, f64}), f64); }
TEST_P(MapOperations, ShortFloatsRoundAtEachStep) { expect_exact(expand(on_floats, {f16, bf16}), f32); }
TEST_P(MapOperations, CastsToIntegers) { expect_exact(expand(to_integers, every_type), i64); }
TEST_P(MapOperations, CastsToFloats) { expect_exact(expand(to_floats, every_type), f64); }
TEST_P(MapOperations, FunctionsOfF32) { expect_close(expand(functions, {f32}), f32); }
TEST_P(MapOperations, FunctionsOfF64) { expect_close(expand(functions, {f64}), f64); }
TEST_P(MapOperations, FunctionsOfF16) { expect_close(expand("exp(X);log(X);sin(X);X ** Y;X ** 3", {f16}), f16); }

TEST_P(MapOperations, BoolsAndMixedSigns) {
  Texts texts = expand(on_bools, {boolean});
  for (const std::string& text : expand("X < y_u64;X <= y_u64;X > y_u64;X >= y_u64;X == y_u64;y_u64 != X", {i8, i64})) {
    texts.push_back(text);
  }
  expect_exact(texts, i8);
}

TEST_P(MapOperations, TheLeastI16WrapsBeforeItWidens) {
  const Array x = Array::of<std::int16_t>({-32768}).to(device());
  EXPECT_EQ(map("i32(-x) + i32(abs(x)) + i32(x // -1) + i32(i16(-u16(x)))", {{"x", x}}).to_vector<int>(),
            std::vector{-4 * 32768});
}

/// A compiler treats a step by what is around it, so the operations are also tried in random company.
TEST_P(MapOperations, RandomNestsOfExactOperations) {
  const std::vector<NamedArray> inputs = all_pairs(device());
  for_all(device().is_cpu()        ? 50
          : device().info().is_gpu ? 20
                                   : 2,
          [&](Draw& draw) {
            const std::function<std::string(DType, int)> nest = [&](DType type, int depth) {
              if (depth == 0) return expand(draw.flag() ? "X" : "Y", {type})[0];
              const DType inner = draw.flag() ? type : draw.one_of(real_dtypes);
              const std::string& patterns = inner == boolean ? on_bools : is_float(inner) ? on_floats : on_integers;
              std::string text = draw.one_of(expand(patterns, {inner}));
              for (const std::string& leaf : expand("Y;X", {inner})) {
                if (const auto at = text.find(leaf); at != std::string::npos)
                  text.replace(at, leaf.size(), nest(inner, depth - 1));
              }
              return fmt::format("{}({})", to_string(type), text);
            };
            const std::string text = nest(draw.one_of(real_dtypes), 3);
            return verified(verify_map(text, inputs, map(text, inputs))) << text;
          });
}

TEST_P(MapOperations, EveryF16SurvivesARoundTrip) {
  const std::vector<NamedArray> inputs{{"x", iota({65536}, u16).view(f16).to(device())}};
  const std::string text = "where(row == 0, f32(x), f16(f32(x) * 1.0004883))";
  const MapOptions options{.shape = Shape{2, 1}};
  EXPECT_TRUE(verified(verify_map(text, inputs, map(text, inputs, options), options)));
}

TEST_P(MapOperations, AnyByteButZeroIsTrue) {
  const Array x = Array::of<std::uint8_t>({0, 1, 2, 255}).view(boolean).to(device());
  EXPECT_EQ(map("x + 1", {{"x", x}}).to_vector<int>(), (std::vector{1, 2, 2, 2}));
}

GRIDSTRIDE_ON_EACH_DEVICE(MapOperations);

using MapInstructionSets = MapOperations;

TEST_P(MapInstructionSets, TheNarrowerOnesAgree) {
  if ((hwy::SupportedTargets() & HWY_AVX2) == 0) GTEST_SKIP() << "this processor runs only the portable loops";
  std::vector<cpu::Loop> seen;
  for (const std::int64_t allowed : {HWY_AVX2, HWY_STATIC_TARGET}) {
    hwy::SetSupportedTargetsForTest(allowed);
    seen.push_back(cpu::arithmetic_loop(expr::Op::add, f32));
    expect_exact(expand(on_integers, {i8, u16, i32, u64}), i64);
    expect_exact(expand(on_floats, {f16, f64}), f64);
    expect_exact(expand(to_integers, {f32, f64}), i64);
    expect_exact(expand(to_floats, {i64, u64, f64}), f64);
    expect_close(expand(functions, {f32}), f32);
    expect_close(expand(functions, {f64}), f64);
  }
  hwy::SetSupportedTargetsForTest(0);
  EXPECT_NE(seen[0], seen[1]);
}

GRIDSTRIDE_ON_DEVICES(MapInstructionSets, "cpu");

}  // namespace
}  // namespace gridstride::testing
