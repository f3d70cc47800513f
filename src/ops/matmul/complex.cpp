// No back end has a kernel for complex products. Each is one real product, with a pass of `map` before or after it, so
// it gets every real path, the tensor cores among them. Conjugation only changes signs in that pass.

#include "ops/matmul/complex.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/fail.hpp"
#include "core/runtime.hpp"
#include "core/trace.hpp"
#include "gridstride/map.hpp"
#include "gridstride/settings.hpp"
#include "ops/matmul/transposes.hpp"

namespace gridstride {
namespace {

Array stored(const Array& array) { return array.is_conjugated() ? array.conj() : array; }

/// What the stored imaginary parts are multiplied by.
double sign_of(const Array& array) { return array.is_conjugated() ? -1 : 1; }

/// Whether the parts along each row are evenly spaced, so that the matrix is also a real one of twice the width.
bool has_dense_rows(const Array& matrix) { return matrix.shape(-1) == 1 || matrix.stride(-1) == 1; }

/// What a matrix with dense rows stores, as M x 2N.
Array as_real(const Array& matrix) { return stored(matrix).view(real_type(matrix.dtype())); }

Array with_dense_rows(const Array& matrix, const Stream& stream) {
  return has_dense_rows(matrix) ? matrix : matrix.contiguous(stream);
}

/// The shape with two rows for each one of a matrix.
Shape twice_the_rows(Shape shape) {
  shape.end()[-2] *= 2;
  return shape;
}

/// A view of 2M x N as M x 2 x N, or of M x N as M x 1 x N.
Array in_groups_of_rows(const Array& matrix, std::int64_t group) {
  Shape shape = matrix.shape();
  Strides strides = matrix.strides();
  shape.end()[-2] /= group;
  strides.end()[-2] *= group;
  shape.insert(shape.end() - 1, group);
  strides.insert(strides.end() - 1, matrix.stride(-2));
  return matrix.as_strided(std::move(shape), std::move(strides));
}

/// Each element z of B becomes the block [[re z, im z], [-s im z, s re z]], where s is the sign of A's imaginary parts.
/// The result lies by rows or by columns as B does, so that the pass transposes nothing.
Array expanded(const Array& b, double s, const Queue& queue) {
  const bool by_columns = b.shape(-1) == 1 || (b.shape(-2) > 1 && std::abs(b.stride(-2)) < std::abs(b.stride(-1)));
  const Array lines = by_columns ? b.transpose() : b;
  const Array blocks = queue.empty(twice_the_rows(lines.shape()), b.dtype());
  const double upper = sign_of(b);
  const double lower = -s * sign_of(b);
  const HiddenPath hidden;
  map("complex(where(row == 0, real(z), lower * imag(z)), where(row == 0, upper * imag(z), s * real(z)))",
      {{"z", in_groups_of_rows(stored(lines), 1)}},
      {.out = in_groups_of_rows(blocks, 2),
       .stream = queue.stream,
       .numbers = {{"s", s}, {"upper", by_columns ? lower : upper}, {"lower", by_columns ? upper : lower}}});
  return by_columns ? as_real(blocks).transpose() : as_real(blocks);
}

void multiply_expanding(const Array& a, const Array& b, const Array& c, const Array& addend,
                        const MatmulOptions& options) {
  const Queue queue{c.device(), options.stream};
  const bool in_place = has_dense_rows(c);
  const Array sums = in_place ? c : queue.empty(c.shape(), c.dtype());
  if (options.beta != 0 && !addend.overlaps(sums)) copy(addend, sums, queue.stream);
  const Array left = with_dense_rows(a, queue.stream);
  matmul(as_real(left), expanded(b, sign_of(left), queue),
         {.precision = options.precision,
          .out = as_real(sums),
          .alpha = options.alpha,
          .beta = options.beta,
          .stream = queue.stream});
  if (!in_place) copy(sums, c, queue.stream);
}

/// The real product holds u = re(A) B and v = im(A) B in alternate rows, and the complex one is u + iv.
void multiply_combining(const Array& a, const Array& b, const Array& c, const Array& addend,
                        const MatmulOptions& options) {
  const Queue queue{c.device(), options.stream};
  const Array left = with_dense_rows(stored(a).transpose(), queue.stream);
  const Array right = are_transposes(a, b) ? left : with_dense_rows(stored(b), queue.stream);
  const Array sums = queue.empty(twice_the_rows(c.shape()), c.dtype());
  matmul(as_real(left).transpose(), as_real(right),
         {.precision = options.precision, .out = as_real(sums), .alpha = options.alpha, .stream = queue.stream});
  const Array pairs = in_groups_of_rows(b.is_conjugated() ? sums.conj() : sums, 2);
  const HiddenPath hidden;
  map(options.beta == 0 ? "complex(real(u) - s * imag(v), imag(u) + s * real(v))"
                        : "complex(real(u) - s * imag(v) + beta * real(c), imag(u) + s * real(v) + beta * imag(c))",
      {{"u", pairs.select(-2, 0)}, {"v", pairs.select(-2, 1)}, {"c", addend}},
      {.out = c, .stream = queue.stream, .numbers = {{"s", sign_of(a)}, {"beta", options.beta}}});
}

}  // namespace

ComplexForm choose_complex_form(const Array& a, const Array& b, const Array& c) {
  const std::string forced = setting("matmul_complex_form");
  if (forced == "expand_b") return ComplexForm::expand_b;
  if (forced == "expand_a") return ComplexForm::expand_a;
  if (forced == "combine") return ComplexForm::combine;
  if (!forced.empty()) {
    fail(ErrorKind::argument, "the setting matmul_complex_form is '{}', and can be expand_b, expand_a or combine",
         forced);
  }
  // Its real product is then symmetric too, which halves the work, and makes the result exactly symmetric or Hermitian.
  if (are_transposes(a, b)) return ComplexForm::combine;
  // In elements read or written. A copy costs two for each. An array that a pass doubles costs that pass's three, and
  // one more in the product.
  const auto copied = [](const Array& x) { return has_dense_rows(x) ? 0 : 2 * static_cast<double>(x.size()); };
  const auto doubled = [](const Array& x) { return 4 * static_cast<double>(x.size()); };
  const std::array costs{copied(a) + doubled(b) + copied(c), copied(b.transpose()) + doubled(a) + copied(c.transpose()),
                         copied(a.transpose()) + copied(b) + doubled(c)};
  return static_cast<ComplexForm>(std::ranges::min_element(costs) - costs.begin());
}

void multiply_complex(const Array& a, const Array& b, const Array& c, const Array& addend,
                      const MatmulOptions& options) {
  if (c.is_conjugated()) return multiply_complex(a.conj(), b.conj(), c.conj(), addend.conj(), options);
  if (options.alpha == 0 || a.shape(-1) == 0) {
    map(options.beta == 0 ? "0" : "complex(beta * real(c), beta * imag(c))", {{"c", addend}},
        {.out = c, .stream = options.stream, .numbers = {{"beta", options.beta}}});
    return;
  }
  switch (choose_complex_form(a, b, c)) {
    case ComplexForm::expand_b: return multiply_expanding(a, b, c, addend, options);
    case ComplexForm::expand_a:
      return multiply_expanding(b.transpose(), a.transpose(), c.transpose(), addend.transpose(), options);
    case ComplexForm::combine: return multiply_combining(a, b, c, addend, options);
  }
}

}  // namespace gridstride
