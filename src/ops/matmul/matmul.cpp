#include "gridstride/matmul.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "backends/plans/matmul.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "ops/matmul/blocks.hpp"
#include "ops/matmul/complex.hpp"
#include "ops/matmul/transposes.hpp"

namespace gridstride {
namespace {

Shape batch_of(const Shape& shape) {
  return {shape.begin(), shape.end() - std::min<std::ptrdiff_t>(std::ssize(shape), 2)};
}

/// The view with an axis of one put in, `from_end` axes before its end.
Array with_axis(const Array& array, int from_end) {
  Shape shape = array.shape();
  Strides strides = array.strides();
  shape.insert(shape.end() - from_end, 1);
  strides.insert(strides.end() - from_end, 0);
  return array.as_strided(std::move(shape), std::move(strides));
}

/// All that a plan needs of an array, and cheap to copy, as it has no shape.
Array element_of(const Array& array, std::int64_t offset = 0) {
  return array.size() == 0 ? array : array.as_strided({}, {}, offset);
}

/// The operand's steps along the result's batch axes.
Strides batch_strides(const Array& array, std::size_t axes) {
  Strides strides(axes, 0);
  for (int axis = 0; axis < array.ndim() - 2; ++axis) {
    if (array.shape(axis) > 1) strides[axes - (array.ndim() - 2) + axis] = array.stride(axis);
  }
  return strides;
}

/// Brings a plan to the form that the back ends are tuned for.
MatmulPlan simplified(MatmulPlan plan) {
  MatmulGeometry& g = plan.geometry;
  if (plan.alpha == 0 || g.k == 0) {
    g.k = 0;
    plan.alpha = 0;
  }
  // A stack of matrices times one matrix is one taller product.
  OutputStrides& added = plan.addend_strides;
  const bool rows_go_on = g.a.batch == g.m * g.a.line && g.c.batch == g.m * g.c.row && added.batch == g.m * added.row;
  if (g.batches > 1 && g.b.batch == 0 && (g.m == 1 || rows_go_on)) {
    if (g.m == 1) std::tie(g.a.line, g.c.row, added.row) = std::tuple(g.a.batch, g.c.batch, added.batch);
    g.m *= std::exchange(g.batches, 1);
  }
  if (g.batches == 1) g.a.batch = g.b.batch = g.c.batch = added.batch = 0;
  const bool stored_by_columns = g.m > 1 && (g.n == 1 || std::abs(g.c.row) < std::abs(g.c.column));
  return stored_by_columns ? plan.transposed() : plan;
}

/// All four have two axes or more, and the types that a plan needs.
void multiply(const Array& a, const Array& b, const Array& c, const Array& addend, const MatmulOptions& options) {
  if (is_complex(c.dtype())) return multiply_complex(a, b, c, addend, options);
  const Queue queue{c.device(), options.stream};
  MatmulPlan plan{element_of(a),
                  element_of(b),
                  element_of(c),
                  {1,
                   c.shape(-2),
                   c.shape(-1),
                   a.shape(-1),
                   {0, a.stride(-2), a.stride(-1)},
                   {0, b.stride(-1), b.stride(-2)},
                   {0, c.stride(-2), c.stride(-1)}},
                  options.alpha,
                  options.beta,
                  options.precision,
                  element_of(addend),
                  {0, addend.stride(-2), addend.stride(-1)}};
  if (c.ndim() == 2) {
    dispatch(simplified(std::move(plan)), queue);
    return;
  }

  // The kernels walk one batch axis, so they get the longest, and any others are walked here.
  const Shape batch = batch_of(c.shape());
  const auto steps = [&](const Array& array) { return batch_strides(array, batch.size()); };
  Layout outer = Layout{batch, {steps(a), steps(b), steps(c), steps(addend)}}.collapsed();
  const auto longest = std::ranges::max_element(outer.shape) - outer.shape.begin();
  plan.geometry.batches = std::exchange(outer.shape[longest], 1);
  plan.geometry.a.batch = outer.strides[0][longest];
  plan.geometry.b.batch = outer.strides[1][longest];
  plan.geometry.c.batch = outer.strides[2][longest];
  plan.addend_strides.batch = outer.strides[3][longest];
  for (std::int64_t position = 0, count = element_count(outer.shape); position < count; ++position) {
    const auto start_of = [&](const Array& array, int view) {
      return element_of(array, offset_of(position, outer.shape, outer.strides[view]));
    };
    plan.a = start_of(a, 0);
    plan.b = start_of(b, 1);
    plan.c = start_of(c, 2);
    plan.addend = start_of(addend, 3);
    dispatch(simplified(plan), queue);
  }
}

void check_out(const Array& out, const Shape& shape, Device device) {
  if (out.shape() != shape) {
    fail(ErrorKind::argument, "matmul: the product is {}, and out is {}", to_string(shape), to_string(out.shape()));
  }
  if (out.device() != device) {
    fail(ErrorKind::argument, "matmul: the inputs are on {}, and out is on {}", device.id(), out.device().id());
  }
  if (!is_inexact(out.dtype())) fail(ErrorKind::type, "matmul: out must hold floats, not {}", to_string(out.dtype()));
  for (int axis = 0; axis < out.ndim() && out.size() > 0; ++axis) {
    if (out.shape(axis) > 1 && out.stride(axis) == 0) {
      fail(ErrorKind::argument, "matmul: out repeats its elements along axis {}, so it cannot hold the product", axis);
    }
  }
}

void check_addend(const Array& addend, const Shape& shape, Device device) {
  if (!broadcasts_to(addend.shape(), shape)) {
    fail(ErrorKind::argument, "matmul: the addend is {}, which does not broadcast to the product's {}",
         to_string(addend.shape()), to_string(shape));
  }
  if (addend.device() != device) {
    fail(ErrorKind::argument, "matmul: the inputs are on {}, and the addend is on {}", device.id(),
         addend.device().id());
  }
}

/// The type that the back end is given. 16-bit floats are widened unless the device has tiles for them, which tiny
/// matrices would leave almost empty.
DType working_type(DType type, const Array& a, const Array& b, const Array& result, const MatmulOptions& options) {
  if (size_of(type) != 2) return type;
  const std::int64_t outputs = (a.ndim() > 1 ? a.shape(-2) : 1) * (b.ndim() > 1 ? b.shape(-1) : 1);
  const bool suits_tiles = outputs > 1024 && a.shape(-1) > 0 &&
                           std::max(std::ranges::max(a.shape()), std::ranges::max(b.shape())) < (std::int64_t{1} << 30);
  const bool stays = a.device().runtime().capabilities().multiplies_16_bits && suits_tiles && result.dtype() == type &&
                     options.precision == Precision::automatic && options.alpha != 0;
  return stays ? type : DType::f32;
}

/// What beta scales, in the shape of `sums` and the type that they are added in.
Array placed_addend(const Array& sums, bool sums_are_out, const MatmulOptions& options) {
  if (options.beta == 0) return sums;
  const Array& given = options.addend ? *options.addend : *options.out;
  if (size_of(sums.dtype()) == 2) return given.astype(DType::f32, options.stream).broadcast_to(sums.shape());
  if (!options.addend && sums_are_out) return sums;
  if (sums.device().runtime().capabilities().reads_addend_in_place && !given.overlaps(sums)) {
    return given.astype(sums.dtype(), options.stream).broadcast_to(sums.shape());
  }
  copy(given, sums, options.stream);
  return sums;
}

}  // namespace

Shape matmul_shape(const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) {
    fail(ErrorKind::argument, "matmul: the {} input is a scalar; scale an array with map",
         a.empty() ? "first" : "second");
  }
  const std::int64_t rows_of_b = b.size() == 1 ? b[0] : b[b.size() - 2];
  if (a.back() != rows_of_b) {
    fail(ErrorKind::argument,
         "matmul: the inputs are {} and {}; the columns of the first ({}) must equal the rows of the second ({})",
         to_string(a), to_string(b), a.back(), rows_of_b);
  }
  Shape shape = broadcast_shapes(batch_of(a), batch_of(b));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

DType matmul_dtype(DType a, DType b, std::optional<DType> cast) {
  const DType given = cast.value_or(promote(a, b));
  if (cast && !is_complex(*cast)) require_real(promote(a, b), fmt::format("matmul: a cast to {}", to_string(*cast)));
  return is_inexact(given) ? given : DType::f64;
}

Array matmul(const Array& a, const Array& b, const MatmulOptions& options) {
  const Shape shape = matmul_shape(a.shape(), b.shape());
  const Queue queue{a.device(), options.stream};
  if (b.device() != a.device()) {
    fail(ErrorKind::argument, "matmul: the inputs are on {} and {}; move one with to()", a.device().id(),
         b.device().id());
  }
  if (options.out) check_out(*options.out, shape, a.device());
  if (options.addend) check_addend(*options.addend, shape, a.device());
  if (options.beta != 0 && !options.out && !options.addend)
    fail(ErrorKind::argument, "matmul: beta is {}, but there is no out to scale, and no addend", options.beta);

  const DType given = options.dtype.value_or(promote(a.dtype(), b.dtype()));
  const DType type = matmul_dtype(a.dtype(), b.dtype(), options.dtype);
  Array result = options.out ? *options.out : queue.empty(shape, type);
  if (is_complex(type) && !is_complex(result.dtype())) {
    fail(ErrorKind::type, "matmul: the product is {}, and out holds {}", to_string(type), to_string(result.dtype()));
  }
  if (result.size() == 0) return result;
  const DType working = working_type(type, a, b, result, options);

  // The usual call needs no copy or view, and making even the handles would be much of a small product's time.
  const bool is_ready =
      a.dtype() == working && b.dtype() == working && given == working && a.ndim() > 1 && b.ndim() > 1;
  if (is_ready && !options.out && options.beta == 0) {
    multiply(a, b, result, result, options);
    return result;
  }

  const auto operand = [&](const Array& input) {
    if (options.alpha == 0 || (input.dtype() == working && given == working)) return input;
    return input.astype(options.dtype.value_or(input.dtype()), queue.stream).astype(working, queue.stream);
  };
  Array left = operand(a);
  Array right = are_transposes(a, b) && a.is_conjugated() == b.is_conjugated() ? left.transpose() : operand(b);
  const bool in_place = result.dtype() == working &&
                        !(options.out && (may_share_elements(result, left) || may_share_elements(result, right)));
  const Array sums = in_place ? result : queue.empty(shape, working);
  Array addend = placed_addend(sums, in_place, options);

  // A vector is a matrix of one row on the left, and of one column on the right.
  if (b.ndim() == 1) right = with_axis(right, 0);
  if (a.ndim() == 1) left = with_axis(left, 1);
  const auto as_matrices = [&](Array array) {
    if (b.ndim() == 1) array = with_axis(array, 0);
    if (a.ndim() == 1) array = with_axis(array, 1);
    return array;
  };
  multiply(left, right, as_matrices(sums), as_matrices(std::move(addend)), options);

  if (!in_place) copy(sums, result, queue.stream);
  return result;
}

}  // namespace gridstride
