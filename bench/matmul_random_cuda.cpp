// Random shapes, from a new seed each time, so that nothing can be tuned to a list. GRIDSTRIDE_SEED repeats a run.

#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <random>

#include "cublas.hpp"
#include "gridstride/settings.hpp"
#include "gridstride/timing.hpp"

namespace gridstride::bench {
namespace {

struct Sides {
  std::int64_t m, n, k;
};

/// Each side is log-uniform from 8 to 23,000, with 10^7 to 3 * 10^11 multiply-adds.
std::vector<Sides> random_shapes() {
  constexpr std::size_t count = 150;
  const std::int64_t seed = integer_setting("seed").value_or(std::random_device()());
  fmt::print("seed {}\n", seed);
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> exponent(std::log(8), std::log(23'000));
  const auto side = [&] { return static_cast<std::int64_t>(std::exp(exponent(random))); };
  std::vector<Sides> shapes;
  while (shapes.size() < count) {
    const Sides next{side(), side(), side()};
    const std::int64_t work = next.m * next.n * next.k;
    if (work >= 10'000'000 && work <= 300'000'000'000) shapes.push_back(next);
  }
  return shapes;
}

void random_suite() {
  double log_sum = 0;
  double worst = HUGE_VAL;
  int rows = 0;
  int losses = 0;
  for (const auto& [m, n, k] : random_shapes()) {
    const std::string work = fmt::format("{}x{}x{}", m, n, k);
    if (!wanted(work)) continue;
    const Product product = Product::normal(Device::find("cuda"), m, n, k);
    const Array halves = Array::empty({2, (m * k + k * n + m * n) / 8 * 4}, DType::f32, product.c.device());
    const auto move = [&] { copy(halves.select(0, 0), halves.select(0, 1)); };
    const double ratio =
        compare(product.row(work, 0.95, {cublas(product), on_device("a copy", halves.device(), move)}));
    log_sum += std::log(ratio);
    worst = std::min(worst, ratio);
    losses += ratio < 1 ? 1 : 0;
    ++rows;
  }
  fmt::print("x cuBLAS over {} shapes: geometric mean {:.3f}, worst {:.3f}; {} lose\n", rows, std::exp(log_sum / rows),
             worst, losses);
}

/// Its name puts it before the other suites of matmul, whose kernels would stay loaded.
void first_calls_suite() {
  const std::string folder = scratch_path("kernels");
  const ScopedSetting empty_cache("cache_dir", folder);
  const Trace trace;
  for (const auto& [m, n, k] : random_shapes()) {
    const Product product = Product::normal(Device::find("cuda"), m, n, k);
    matmul(product.a, product.b, {.out = product.c});
  }
  std::filesystem::create_directories(folder);
  fmt::print("compiled {} kernels in {:.1f} s\n", std::distance(std::filesystem::directory_iterator(folder), {}),
             trace.compile_seconds());
}

const Suite random("matmul-cuda-random", {"cuda"}, random_suite);
const Suite first_calls("matmul-cuda-0-first-calls", {"cuda"}, first_calls_suite);

}  // namespace
}  // namespace gridstride::bench
