// Each of the CPU's paths, forced in turn, and symmetric products on the back ends that need no special kernel for
// them.

#include <hwy/targets.h>
#include <sys/mman.h>
#include <unistd.h>

#include <complex>

#include "core/numbers.hpp"
#include "matmul/matrices.hpp"
#include "support/checks.hpp"
#include "support/devices.hpp"

namespace gridstride::testing {
namespace {

using enum DType;

constexpr std::array paths{"packed", "skinny", "dot"};

/// M, N and K on both sides of each limit of tiles, blocks and split-K, with little work in all.
std::array<std::int64_t, 3> any_size(Draw& draw) {
  std::array<std::int64_t, 3> size{};
  std::int64_t room = 3'000'000;
  for (std::int64_t axis = draw.integer(0, 2), left = 3; left > 0; --left, axis = (axis + 1) % 3) {
    const auto most = std::min<std::int64_t>(room, draw.one_of({1, 4, 13, 40, 150, 600, 3000, 20000}));
    size[axis] = most + 1 - draw.integer(1, most);
    room /= std::max<std::int64_t>(size[axis], 4);
    room = std::max<std::int64_t>(room, 1);
  }
  return size;
}

Array any_view(Draw& draw, const Array& values, Device device = {}) {
  return stored_as(values, draw.flag() ? draw.one_of({Storage::rows, Storage::columns}) : draw.one_of(all_storages),
                   device);
}

::testing::AssertionResult meets_the_bound(Draw& draw) {
  const auto [m, n, k] = any_size(draw);
  const DType type = draw.one_of({f32, f64});
  const Array a = any_view(draw, wild_matrix(draw, m, k, type));
  return multiplies(a, any_view(draw, wild_matrix(draw, k, n, type)));
}

TEST(CpuPaths, EachMeetsTheBoundInAnyLayout) {
  for (const char* name : paths) {
    const ScopedSetting path("matmul_path", name);
    EXPECT_TRUE(contains(path_of(normal({9, 9}, f32), normal({9, 9}, f32)), name));
    for_all(50, meets_the_bound);
  }
}

TEST(CpuPaths, TheNarrowerInstructionSetsMeetItToo) {
  for (const std::int64_t allowed : {HWY_AVX2, HWY_SSE4, HWY_STATIC_TARGET}) {
    if ((hwy::SupportedTargets() & allowed) == 0) continue;
    hwy::SetSupportedTargetsForTest(allowed);
    for_all(25, [](Draw& draw) {
      const ScopedSetting path("matmul_path", draw.one_of(paths));
      return meets_the_bound(draw);
    });
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST(CpuPaths, EachScalesAndAddsExactlyIntoAnyView) {
  for_all(60, [](Draw& draw) {
    const char* const name = draw.one_of(paths);
    const auto [m, n, k] = any_size(draw);
    const DType type = draw.one_of({f32, f64});
    const std::int64_t batches = draw.one_of({1, 1, 3});
    const Array a = map("i % 5 - 2", {}, {.shape = Shape{batches, m, k}, .dtype = type});
    const Array b = map("i % 7 - 3", {}, {.shape = Shape{batches, k, n}, .dtype = type});
    const Array old = map("i % 1009 + 1", {}, {.shape = Shape{batches, m, n}, .dtype = type});
    const Array product = matmul(a, b);
    const ScopedSetting path("matmul_path", name);
    const Array out = any_view(draw, old);
    matmul(any_view(draw, a), any_view(draw, b), {.out = out, .alpha = 2, .beta = -3});
    const Array recovered = map("(out + 3 * old) / 2", {{"out", out}, {"old", old}});
    ::testing::AssertionResult result = verified(verify_matmul(a, b, recovered));
    if (result) result = same_bits(recovered, map("p + 0", {{"p", product}}));
    return result << " (" << describe(a) << " by " << describe(b) << ", " << name << ")";
  });
}

TEST(CpuPaths, WriteOnlyTheirWindow) {
  for_all(40, [](Draw& draw) {
    const ScopedSetting path("matmul_path", draw.one_of(paths));
    const auto [m, n, k] = std::array{draw.integer(1, 30), draw.integer(1, 70), draw.integer(1, 20)};
    const Array all = full({m + 2, n + 40}, f32, -7);
    const Array window = all.slice(0, 1, m + 1).slice(1, 3, n + 3);
    matmul(normal({m, k}, f32), normal({k, n}, f32, 1), {.out = window});
    copy(full({}, f32, -7), window);
    return same_bits(all, full(all.shape(), f32, -7));
  });
}

/// A copy of a matrix whose last element is the last one before a page that cannot be read.
Array before_a_guard_page(const Array& matrix) {
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::int64_t bytes = round_up(matrix.bytes(), page);
  auto* const start =
      static_cast<char*>(mmap(nullptr, bytes + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EXPECT_EQ(mprotect(start + bytes, page, PROT_NONE), 0);
  Array placed = Array::wrap(start + bytes - matrix.bytes(), matrix.shape(), matrix.dtype(), {}, {},
                             {start, [=](void* memory) { munmap(memory, bytes + page); }});
  copy(matrix, placed);
  return placed;
}

TEST(CpuPaths, ReadNothingPastTheEndOfAnInput) {
  for_all(100, [](Draw& draw) {
    const ScopedSetting path("matmul_path", draw.one_of(paths));
    const auto [m, n, k] = any_size(draw);
    const DType type = draw.one_of({f32, f64});
    const auto input = [&](std::int64_t rows, std::int64_t columns) {
      if (draw.flag()) return before_a_guard_page(normal({rows, columns}, type));
      return before_a_guard_page(normal({columns, rows}, type)).transpose();
    };
    const Array a = input(m, k);
    return multiplies(a, input(k, n));
  });
}

TEST(CpuPaths, SharedOutTheyGiveTheSameBitsOnAnyNumberOfThreads) {
  struct Case {
    std::int64_t m, n, k;
    const char* path;
  };
  for (const Case s : {Case{1, 1, 1'000'003, "dot"},
                       {700, 1, 1501, "dot"},
                       {1, 1003, 2050, "skinny"},
                       {3, 4, 150'001, "skinny"},
                       {21, 50, 20'011, "skinny"},
                       {150'001, 4, 4, "skinny"},
                       {200, 300, 500, "packed"}}) {
    const Array a = normal({s.m, s.k}, f32, 1);
    const Array b = normal({s.k, s.n}, f32, 2);
    EXPECT_TRUE(contains(path_of(a, b), s.path));
    const Array product = matmul(a, b);
    EXPECT_TRUE(verified(verify_matmul(a, b, product)));
    // At so long a K the bound would let a lost range of it pass. Sums of ones would not.
    EXPECT_TRUE(same_bits(matmul(full(a.shape(), f32, 1), full(b.shape(), f32, 1)),
                          full(product.shape(), f32, static_cast<double>(s.k))));
    for (const char* threads : {"1", "5"}) {
      const ScopedSetting setting("threads", threads);
      EXPECT_TRUE(same_bits(matmul(a, b), product)) << describe(a) << " on " << threads;
    }
  }
}

class SymmetricProducts : public OnEachDevice {};
GRIDSTRIDE_ON_DEVICES(SymmetricProducts, "cpu", "opencl");

TEST_P(SymmetricProducts, EqualTheirTransposeExactly) {
  for_all(device().is_cpu() ? 100 : 4, [&](Draw& draw) {
    const ScopedSetting path("matmul_path",
                             device().is_cpu() ? draw.one_of(paths) : draw.one_of({"tiled", "dot", "direct"}));
    const std::int64_t m = draw.one_of({2, 7, 20, 45, 133, 290});
    const std::int64_t k = draw.one_of({1, 5, 40, m < 50 ? 9000 : 100});
    const DType type = draw.one_of({f32, f64, i32});
    const Array a = any_view(draw, normal({m < 50 ? 2 : 1, m, k}, type == i32 ? f64 : type, draw.bits()), device());
    const Array x = type == i32 ? map("i32(a * 1e8)", {{"a", a}}) : a;
    const Array out = any_view(draw, full({a.shape(0), m, m}, a.dtype(), 0), device());
    matmul(x, x.transpose(), {.out = out, .alpha = 0.3});
    if (auto result = same_bits(out, out.transpose()); !result) return result << " for " << describe(x);
    return verified(verify_matmul(x, x.transpose(), matmul(x, x.transpose(), {.out = out})));
  });
}

TEST_P(SymmetricProducts, OfComplexNumbersAreSymmetricOrHermitian) {
  using Complex = std::complex<float>;
  const Array a = normal({37, 90}, c64).to(device());
  const Array symmetric = matmul(a, a.transpose());
  EXPECT_TRUE(same_bits(symmetric, symmetric.transpose()));
  const Array hermitian = matmul(a, a.transpose().conj());
  EXPECT_EQ(hermitian.to_vector<Complex>(), hermitian.transpose().conj().to_vector<Complex>());
  EXPECT_TRUE(multiplies(a, a.transpose().conj()));
  EXPECT_TRUE(multiplies(a.transpose().conj(), a));
}

TEST(CpuPaths, ComputeOneTriangleOnlyOfASymmetricProduct) {
  const Array a = normal({200, 64}, f32);
  EXPECT_TRUE(contains(path_of(a, a.transpose()), "one triangle"));
  const Array narrow = a.astype(f16);
  const Array out = iota({200, 200}, f32);
  EXPECT_TRUE(contains(path_of(narrow, narrow.transpose(), {.dtype = f32}), "one triangle"));
  EXPECT_EQ(path_of(a, a.transpose(), {.out = out, .beta = 1}), "packed, SIMD");
  EXPECT_EQ(path_of(a, a.flip(0).transpose()), "packed, SIMD");
}

}  // namespace
}  // namespace gridstride::testing
