#include "gridstride/matmul.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <mutex>
#include <utility>

#include "core/layout.hpp"
#include "core/parallel.hpp"
#include "core/visit.hpp"

namespace gridstride {
namespace {

/// The elements in row-major order, as f64.
std::vector<double> gather(const Array& anywhere) {
  const Array array = anywhere.to(Device::cpu());
  if (array.dtype() == DType::boolean) {
    std::vector<double> truths = gather(array.view(DType::u8));
    for (double& truth : truths) truth = truth != 0 ? 1 : 0;
    return truths;
  }
  std::vector<double> values(array.size());
  const Layout walk = Layout{array.shape(), {array.strides()}}.collapsed();
  visit(array.dtype(), [&]<class T>() {
    const T* first = array.data<T>();
    const std::int64_t run = walk.shape.back();
    for (std::int64_t start = 0; start < array.size(); start += run) {
      const T* from = first + offset_of(start, walk.shape, walk.strides[0]);
      for (std::int64_t i = 0; i < run; ++i)
        values[start + i] = static_cast<double>(widen(from[i * walk.strides[0].back()]));
    }
  });
  return values;
}

/// The same with two values an element: the real part, then the imaginary.
std::vector<double> gather_parts(const Array& array) {
  const bool has_parts = is_complex(array.dtype());
  const std::vector<double> stored =
      gather(has_parts ? (array.is_conjugated() ? array.conj() : array).view_as_real() : array);
  std::vector<double> parts(2 * array.size());
  for (std::int64_t i = 0; i < array.size(); ++i) {
    parts[2 * i] = stored[has_parts ? 2 * i : i];
    if (has_parts) parts[2 * i + 1] = array.is_conjugated() ? -stored[2 * i + 1] : stored[2 * i + 1];
  }
  return parts;
}

/// Follows each row of `n` complex numbers by i times itself, which is what the left factor's imaginary part weighs.
std::vector<double> with_turned_rows(const std::vector<double>& parts, std::int64_t n) {
  std::vector<double> rows;
  rows.reserve(2 * parts.size());
  for (auto row = parts.begin(); row != parts.end(); row += 2 * n) {
    rows.insert(rows.end(), row, row + 2 * n);
    for (std::int64_t j = 0; j < n; ++j) rows.insert(rows.end(), {-row[2 * j + 1], row[2 * j]});
  }
  return rows;
}

struct Format {
  double unit_roundoff;
  double least;
  double most;
};

Format format_of(DType type) {
  switch (type) {
    case DType::f16: return {0x1p-11, 0x1p-24, 65504};
    case DType::bf16: return {0x1p-8, 0x1p-133, 0x1.fep127};
    case DType::f32: return {0x1p-24, 0x1p-149, std::numeric_limits<float>::max()};
    default: return {0x1p-53, 0x1p-1074, std::numeric_limits<double>::max()};
  }
}

/// A dot product's bound, and then one rounding for a result narrower than the sums.
struct Tolerance {
  Format sums;
  Format result;
  double k;

  long double bound(long double exact, long double size) const {
    const long double summing = (k + 2) * sums.unit_roundoff * size + k * sums.least;
    if (result.unit_roundoff == sums.unit_roundoff) return summing;
    return summing + result.unit_roundoff * (std::abs(exact) + summing) + result.least;
  }

  bool admits(double got, long double exact, long double size) const {
    if (std::isnan(exact)) return std::isnan(got);
    // Finite terms that overflow make an infinity of their own, which may meet one of the other sign.
    if (std::isinf(exact)) return got == exact || (std::isnan(got) && size + bound(0, size) > sums.most);
    if (!std::isfinite(got)) return size + bound(exact, size) > result.most;
    return std::abs(got - exact) <= bound(exact, size);
  }
};

/// One row of the product, and of the product of the absolute values, over the finite terms.
template <class Wide>
struct RowSums {
  RowSums(const double* row, const double* matrix, std::int64_t k, std::int64_t n) : exact(n), size(n) {
    for (std::int64_t step = 0; step < k; ++step) {
      for (std::int64_t j = 0; j < n; ++j) {
        const Wide term = static_cast<Wide>(row[step]) * matrix[step * n + j];
        exact[j] += term;
        size[j] += std::isfinite(term) ? std::abs(term) : 0;
      }
    }
  }

  std::vector<Wide> exact;
  std::vector<Wide> size;
};

/// Where each of the product's matrices finds its operand, counted in whole matrices.
Strides matrix_steps(const Array& operand, const Shape& batch) {
  Strides steps(batch.size(), 0);
  std::int64_t step = 1;
  for (int back = 3; back <= operand.ndim(); step *= operand.shape(-back++)) {
    if (operand.shape(-back) > 1) steps[batch.size() + 2 - back] = step;
  }
  return steps;
}

template <class Wide>
Verdict compare(const Array& a, const Array& b, const Array& product, DType sums_type) {
  const std::int64_t m = a.ndim() > 1 ? a.shape(-2) : 1;
  // Each part of a complex element is a real sum of twice as many terms.
  const std::int64_t parts = is_complex(product.dtype()) ? 2 : 1;
  const std::int64_t n = parts * (b.ndim() > 1 ? b.shape(-1) : 1);
  const std::int64_t k = parts * a.shape(-1);
  const Shape batch(product.shape().begin(), product.shape().end() - (a.ndim() > 1 ? 1 : 0) - (b.ndim() > 1 ? 1 : 0));
  const Strides a_steps = matrix_steps(a, batch);
  const Strides b_steps = matrix_steps(b, batch);
  const std::vector<double> left = parts == 2 ? gather_parts(a) : gather(a);
  const std::vector<double> right = parts == 2 ? with_turned_rows(gather_parts(b), n / 2) : gather(b);
  const std::vector<double> got = parts == 2 ? gather_parts(product) : gather(product);
  const Tolerance tolerance{format_of(sums_type), format_of(real_type(product.dtype())), static_cast<double>(k)};

  Verdict verdict;
  std::int64_t first = std::ssize(got);
  std::mutex mutex;
  parallel_for(std::ssize(got) / n, [&](std::int64_t row, int) {
    const RowSums<Wide> sums(left.data() + (offset_of(row / m, batch, a_steps) * m + row % m) * k,
                             right.data() + offset_of(row / m, batch, b_steps) * k * n, k, n);
    for (std::int64_t j = 0, flat = row * n, last_wrong = -1; j < n; ++j, ++flat) {
      if (tolerance.admits(got[flat], sums.exact[j], sums.size[j])) continue;
      const std::scoped_lock lock(mutex);
      if (std::exchange(last_wrong, flat / parts) != flat / parts) ++verdict.wrong;
      if (flat > first) continue;
      first = flat;
      verdict.first = fmt::format("{}{} = {}, not {} within {:.3g}", format_index(flat / parts, product.shape()),
                                  parts == 1      ? ""
                                  : flat % 2 == 0 ? ".real"
                                                  : ".imag",
                                  got[flat], static_cast<double>(sums.exact[j]),
                                  static_cast<double>(tolerance.bound(sums.exact[j], sums.size[j])));
    }
  });
  return verdict;
}

}  // namespace

Verdict verify_matmul(const Array& a, const Array& b, const Array& product) {
  if (const Shape shape = matmul_shape(a.shape(), b.shape()); shape != product.shape()) {
    return {std::max<std::int64_t>(element_count(shape), 1),
            fmt::format("the shape {}, not {}", to_string(product.shape()), to_string(shape))};
  }
  if (is_complex(promote(a.dtype(), b.dtype())) && !is_complex(product.dtype())) {
    return {std::max<std::int64_t>(product.size(), 1), fmt::format("{}, not complex", to_string(product.dtype()))};
  }
  if (product.size() == 0) return {};
  return real_type(product.dtype()) == DType::f64 ? compare<long double>(a, b, product, DType::f64)
                                                  : compare<double>(a, b, product, DType::f32);
}

}  // namespace gridstride
