#include "matmul/matrices.hpp"

#include <cmath>
#include <limits>
#include <random>

#include "support/checks.hpp"
#include "support/devices.hpp"

namespace gridstride::testing {

Array stored_as(const Array& host, Storage storage, Device device) {
  const std::int64_t rows = host.shape(-2);
  const std::int64_t columns = host.shape(-1);
  Shape room = host.shape();
  room.resize(room.size() - 2);
  const Shape last = storage == Storage::columns          ? Shape{columns, rows}
                     : storage == Storage::unaligned_rows ? Shape{rows, columns + 3}
                     : storage == Storage::gaps           ? Shape{2 * rows, 3 * columns}
                                                          : Shape{rows, columns};
  room.insert(room.end(), last.begin(), last.end());
  const auto view = [&](const Array& whole) {
    switch (storage) {
      case Storage::columns: return whole.transpose();
      case Storage::unaligned_rows: return whole.slice(-1, 1, columns + 1);
      case Storage::gaps: return whole.slice(-2, 0, 2 * rows, 2).slice(-1, 0, 3 * columns, 3);
      case Storage::reversed: return whole.flip(-1).flip(-2);
      default: return whole;
    }
  };
  const Array whole = full(room, host.dtype(), std::numeric_limits<double>::quiet_NaN());
  copy(host, view(whole));
  return view(whole.to(device));
}

::testing::AssertionResult multiplies(const Array& a, const Array& b, MatmulOptions options) {
  const Guarded out(matmul_shape(a.shape(), b.shape()), a.dtype(), a.device());
  options.out = out.array();
  const std::string path = path_of(a, b, options);
  ::testing::AssertionResult result = verified(verify_matmul(a, b, out.array()));
  if (result) result = out.guards_intact();
  return result << " (" << describe(a) << " by " << describe(b) << ", " << path << ")";
}

::testing::AssertionResult adds(const Shape& a, const Shape& b, const Shape& addend, Device device, DType dtype) {
  const Array left = map("i % 5 - 2", {}, {.shape = a, .dtype = dtype});
  const Array right = map("i % 7 - 3", {}, {.shape = b, .dtype = dtype});
  const Array added = map("i % 1009 + 1", {}, {.shape = addend, .dtype = dtype});
  const Guarded out(matmul_shape(a, b), dtype, device);
  copy(full({}, dtype, std::nan("")), out.array());
  const std::string path = path_of(left.to(device), right.to(device),
                                   {.out = out.array(), .alpha = 2, .beta = -3, .addend = added.to(device)});
  ::testing::AssertionResult result =
      same_bits(out.array(), map("2 * p - 3 * c", {{"p", matmul(left, right)}, {"c", added}}));
  if (result) result = out.guards_intact();
  return result << " (" << describe(left) << " by " << describe(right) << " plus " << describe(added) << ", " << path
                << ")";
}

::testing::AssertionResult fills_only_its_window(Draw& draw, std::int64_t m, std::int64_t n, std::int64_t k,
                                                 Device device, DType dtype) {
  const auto whole_numbers = [&](const char* expression, const Shape& shape) {
    return map(expression, {}, {.shape = shape, .dtype = dtype});
  };
  const Array a = whole_numbers("i % 11 - 5", {m, k});
  const Array b = whole_numbers("i % 13 - 6", {k, n});
  const Array bias = whole_numbers("i", {n});
  const bool is_aligned = draw.one_of({true, false});
  const std::int64_t left = is_aligned ? 4 : draw.integer(0, 7);
  const Shape around{m + 40, is_aligned ? n / 4 * 4 + 136 : n + draw.integer(7, 10)};
  const double beta = draw.one_of({0.0, 1.0});
  const auto filled = [&](Device on) {
    Array all = whole_numbers("-i", around).to(on);
    const Array window = all.slice(0, 1, 1 + m).slice(1, left, left + n);
    matmul(a.to(on), b.to(on), {.out = window, .beta = beta, .addend = bias.to(on)});
    return all;
  };
  return same_bits(filled(device), filled(Device::cpu()))
         << " for " << m << " x " << n << " at column " << left << " of " << around[1] << ", beta " << beta;
}

Array wild_matrix(Draw& draw, std::int64_t rows, std::int64_t columns, DType dtype) {
  std::mt19937_64 random(draw.bits());
  const auto powers = [&](std::int64_t count, int spread) {
    std::vector<int> exponents(count);
    for (int& exponent : exponents) exponent = static_cast<int>(random() % (2 * spread + 1)) - spread;
    return exponents;
  };
  const auto by_row = powers(rows, draw.one_of({0, 0, 6, 15}));
  const auto by_column = powers(columns, draw.one_of({0, 0, 6, 15}));
  const auto by_element = powers(rows * columns, draw.one_of({0, 0, 4, 12, 25}));
  const int overall = draw.one_of({0, 0, 0, -30, -75, 40});
  const std::uint64_t zeros_in_100 = draw.one_of({0, 0, 50, 99});
  const bool positive = draw.flag();

  const Array matrix = normal({rows, columns}, DType::f64, random());
  const auto values = matrix.values<double>();
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    const double value = std::ldexp(values[i], overall + by_row[i / columns] + by_column[i % columns] + by_element[i]);
    values[i] = random() % 100 < zeros_in_100 ? 0 : positive ? std::abs(value) : value;
  }
  for (int odd = draw.one_of({0, 0, 0, 3}); odd > 0; --odd) {
    values[random() % values.size()] = draw.one_of({HUGE_VAL, -HUGE_VAL, std::nan("")});
  }
  return matrix.astype(dtype);
}

MatmulPlan plan_for(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype) {
  const Array any = Array::zeros({4}, dtype);
  return {any, any, any, {1, m, n, k, {0, k, 1}, {0, 1, n}, {0, n, 1}}, 1, 0, Precision::automatic, any, {0, n, 1}};
}

std::string path_of(const Array& a, const Array& b, const MatmulOptions& options) {
  const Trace trace;
  matmul(a, b, options);
  return trace.path();
}

}  // namespace gridstride::testing
