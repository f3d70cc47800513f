#include "matmul.hpp"

#include <fmt/core.h>

#include <map>
#include <thread>
#include <tuple>

#include "gridstride/generate.hpp"

namespace gridstride::bench {
namespace {

/// Rows share one pool of values a side, since making gigabytes of them anew would take most of the run.
Array normal_values(Device device, const Shape& shape, int side, DType dtype) {
  static std::map<std::tuple<std::string, int, DType>, Array> pools;
  Array& pool = pools[{device.id(), side, dtype}];
  const std::int64_t count = element_count(shape);
  if (pool.size() < count) {
    constexpr std::int64_t period = 1 << 26;
    const Array values = normal({std::min(count, period)}, dtype, side).to(device);
    pool = Array::empty({(count - 1) / period + 1, values.size()}, dtype, device);
    for (std::int64_t row = 0; row < pool.shape(0); ++row) copy(values, pool.select(0, row));
    pool = pool.reshape({-1});
  }
  return pool.slice(0, 0, count).reshape(shape);
}

/// A large product drives a GPU to its power limit, and the lowered clock would outlast it and slow the next side.
Contender after_a_rest(const Contender& contender) {
  return {contender.name, [round = contender.round] {
            std::this_thread::sleep_for(std::chrono::milliseconds(150));
            return round();
          }};
}

Contender openblas(const Product& p, const std::string& layout) {
  return in_python("NumPy's OpenBLAS", "matmul_numpy.py",
                   {std::to_string(p.c.shape(0)), std::to_string(p.c.shape(1)), std::to_string(p.a.shape(1)), layout,
                    std::string(dtype_info(p.c.dtype()).numpy_name)});
}

void cpu_suite() {
  struct Case {
    std::int64_t m, n, k;
    double bar = 0.85;
    const char* layout = "NN";
  };
  const std::vector<Case> cases{{256, 256, 256, 0},
                                {1024, 1024, 1024, 0},
                                {2048, 2048, 2048, 0.9},
                                {1, 1, 5'000'000},
                                {3000, 1, 5000},
                                {1, 8192, 8192},
                                {1'000'000, 4, 4},
                                {200'000, 16, 16},
                                {4096, 12, 4096},
                                {12, 4096, 4096},
                                {48, 48, 300'000},
                                {48, 48, 300'000, 0.85, "TN"},
                                {4, 4, 2'000'000, 0.85, "NT"}};
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const Case& s : cases) {
      const std::string work = fmt::format("{}x{}x{} {} {}", s.m, s.n, s.k, s.layout, to_string(dtype));
      if (!wanted(work)) continue;
      const Product p = Product::normal(Device::cpu(), s.m, s.n, s.k, s.layout, dtype);
      compare(p.row(work, s.bar, {openblas(p, s.layout)}));
    }
    const std::string work = fmt::format("a @ a.T, 2048x2048 {}", to_string(dtype));
    if (!wanted(work)) continue;
    const Product general = Product::normal(Device::cpu(), 2048, 2048, 2048, "NT", dtype);
    const Product p(general.a, general.a.transpose());
    Contender ours_in_general = general.row(work, 0, {}).ours;
    ours_in_general.name = "a general product";
    compare(p.row(work, 1.6, {ours_in_general, openblas(p, "NS")}));
  }
}

const Suite cpu("matmul-cpu", {"cpu"}, cpu_suite);

}  // namespace

Product::Product(Array left, Array right)
    : a(std::move(left)),
      b(std::move(right)),
      c(Array::empty(matmul_shape(a.shape(), b.shape()), a.dtype(), a.device())) {}

Product Product::normal(Device device, std::int64_t m, std::int64_t n, std::int64_t k, const std::string& layout,
                        DType dtype, std::int64_t batches) {
  const auto matrix = [&](std::int64_t rows, std::int64_t columns, int side) {
    const Array stack = layout[side] == 'T' ? normal_values(device, {batches, columns, rows}, side, dtype).transpose()
                                            : normal_values(device, {batches, rows, columns}, side, dtype);
    return batches == 1 ? stack.select(0, 0) : stack;
  };
  return {matrix(m, k, 0), matrix(k, n, 1)};
}

Row Product::row(const std::string& work, double bar, std::vector<Contender> rivals, Precision precision) const {
  const auto check = [*this] {
    const auto sample = [](const Array& array, int axis) {
      const std::int64_t step = array.shape(axis) / 24 + 1;
      return array.slice(axis, (array.shape(axis) - 1) % step, array.shape(axis), step);
    };
    if (c.ndim() > 2 && c.shape(0) > 1000) return verify_matmul(sample(a, 0), sample(b, 0), sample(c, 0));
    return verify_matmul(sample(a, -2), sample(b, -1), sample(sample(c, -2), -1));
  };
  Row row{.work = work,
          .operations = 2 * static_cast<double>(c.size()) * static_cast<double>(a.shape(-1)),
          .bar = bar,
          .ours = on_device("gridstride", a.device(),
                            [*this, precision] { matmul(a, b, {.precision = precision, .out = c}); }),
          .rivals = std::move(rivals),
          .check = check};
  if (a.device().info().is_gpu && row.operations * static_cast<double>(size_of(c.dtype())) > 4e11) {
    row.ours = after_a_rest(row.ours);
    for (Contender& rival : row.rivals) rival = after_a_rest(rival);
  }
  return row;
}

}  // namespace gridstride::bench
