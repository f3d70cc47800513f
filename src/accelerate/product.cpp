#include "accelerate/product.hpp"

#include <algorithm>

#include "backends/cuda/matmul/precompile.hpp"
#include "backends/cuda/runtime/launch.hpp"
#include "core/numbers.hpp"
#include "ops/matmul/estimates.hpp"

namespace gridstride::accelerate {
namespace {

#include "backends/cuda/matmul/kernels/matrix_add.h"

DType dtype_of(const Call& call) { return call.is_complex ? DType::c64 : DType::f32; }

Scalar scalar_of(const Call& call, const void* given) {
  const auto* const parts = static_cast<const float*>(given);
  if (call.has_device_scalars) return {parts, 0, 0};
  return {nullptr, parts[0], call.is_complex && call.routine != Routine::herk ? parts[1] : 0};
}

/// Whether matmul's epilogue can finish the call, with no pass after it.
bool suits_epilogue(const Call& call) {
  if (call.routine != Routine::gemm || call.has_device_scalars) return false;
  const Scalar beta = scalar_of(call, call.beta);
  return scalar_of(call, call.alpha).imaginary == 0 && beta.imaginary == 0 &&
         (call.bias.data == nullptr || beta.real == 0);
}

Array view_of(const Call& call, const Matrix& matrix, std::int64_t rows, std::int64_t columns, Device device) {
  Shape shape{rows, columns};
  Strides strides{1, matrix.leading};
  if (matrix.is_transposed) std::swap(strides[0], strides[1]);
  if (call.batches > 1) {
    shape.insert(shape.begin(), call.batches);
    strides.insert(strides.begin(), matrix.batch_stride);
  }
  const Array view =
      Array::wrap(const_cast<void*>(matrix.data), std::move(shape), dtype_of(call), device, std::move(strides));
  return matrix.is_conjugated && call.is_complex ? view.conj() : view;
}

void add_on_host(const MatrixAdd& add) {
  const auto add_row = add.is_complex ? add_rows<true, 1, 1> : add_rows<false, 1, 1>;
  for (std::int64_t batch = 0; batch < add.batches; ++batch) {
    for (std::int64_t column = 0; column < add.n; ++column) {
      const ColumnAdd part = column_of(add, column, batch);
      for (std::int64_t row = part.first_row; row < part.end_row; ++row) add_row(part, row);
    }
  }
}

void multiply_then_add(const Call& call, const Array& a, const Array& b, const Queue& queue) {
  const bool is_on_host = queue.device.is_cpu();
  const auto kernel =
      is_on_host ? cuda::Function{} : cuda::function(queue.device, cuda::matrix_add_program(), "matrix_add");
  const std::int64_t leading = round_up(call.m, 4);
  const Array scratch = queue.empty({call.batches, call.n, leading}, dtype_of(call));
  const Matrix product{scratch.data(), leading, call.n * leading};
  matmul(a, b, {.out = view_of(call, product, call.m, call.n, queue.device), .stream = queue.stream});

  const auto columns = [](const Matrix& matrix) {
    return Columns{static_cast<float*>(const_cast<void*>(matrix.data)), matrix.leading, matrix.batch_stride};
  };
  const int triangle = call.is_lower ? 1 : -1;
  const MatrixAdd add{.m = call.m,
                      .n = call.n,
                      .batches = call.batches,
                      .p = columns(product),
                      .c = columns(call.c),
                      .d = columns(call.d),
                      .bias = columns(call.bias),
                      .alpha = scalar_of(call, call.alpha),
                      .beta = scalar_of(call, call.beta),
                      .triangle = call.routine == Routine::gemm ? 0 : triangle,
                      .is_complex = call.is_complex,
                      .is_hermitian = call.routine == Routine::herk};
  if (is_on_host) return add_on_host(add);
  const Dim3 grid{ceil_div(call.m, 256) * ceil_div(call.n, 8), std::min<std::int64_t>(call.batches, 65535)};
  cuda::launch(queue, kernel, {.grid = grid, .block = {32, 8}}, Arguments::of(add));
}

}  // namespace

bool is_valid(const Call& call) {
  const auto holds = [&](const Matrix& matrix, std::int64_t rows, std::int64_t columns) {
    const auto address = reinterpret_cast<std::intptr_t>(matrix.data);
    return address != 0 && address % size_of(dtype_of(call)) == 0 &&
           matrix.leading >= (matrix.is_transposed ? columns : rows) && (call.batches == 1 || matrix.batch_stride >= 0);
  };
  if (std::min({call.m, call.n, call.k, call.batches}) < 1 || call.alpha == nullptr) return false;
  if (call.routine == Routine::trsm) return holds(call.a, call.k, call.k) && holds(call.d, call.m, call.n);
  const bool lacks_c = call.c.data == nullptr;  // cuBLASLt allows that where beta is zero
  return call.beta != nullptr && holds(call.a, call.m, call.k) && holds(call.b, call.k, call.n) &&
         holds(call.d, call.m, call.n) &&
         (lacks_c ? suits_epilogue(call) && scalar_of(call, call.beta).real == 0 : holds(call.c, call.m, call.n));
}

double seconds_saved(const Call& call, const GpuArchitecture& gpu) {
  const bool is_triangle = call.routine != Routine::gemm;
  const auto m = static_cast<double>(call.m);
  const auto n = static_cast<double>(call.n);
  const auto k = static_cast<double>(call.k);
  // The elements that passes around the real product read and write.
  double moved = suits_epilogue(call) ? 0 : 2.5 * m * n;
  if (call.is_complex) moved += is_triangle ? 5 * m * n : 4 * std::min({m * k, k * n, m * n});
  const std::int64_t parts = call.is_complex ? 2 : 1;
  const MatmulSize real{call.m, parts * call.n / (is_triangle ? 2 : 1), parts * call.k, call.batches};
  return seconds_saved_over_vendor(real, gpu, moved * static_cast<double>(call.batches * size_of(dtype_of(call))));
}

void multiply(const Call& call, const Queue& queue) {
  const Array a = view_of(call, call.a, call.m, call.k, queue.device);
  const Array b = view_of(call, call.b, call.k, call.n, queue.device);
  if (!suits_epilogue(call)) return multiply_then_add(call, a, b, queue);

  const auto like_d = [&](const Matrix& matrix) { return view_of(call, matrix, call.m, call.n, queue.device); };
  MatmulOptions options{.out = like_d(call.d),
                        .alpha = scalar_of(call, call.alpha).real,
                        .beta = scalar_of(call, call.beta).real,
                        .stream = queue.stream};
  if (call.bias.data != nullptr) {
    options.addend = like_d(call.bias);
    options.beta = 1;
  } else if (options.beta != 0 && call.c.data != call.d.data) {
    options.addend = like_d(call.c);
  }
  matmul(a, b, options);
}

}  // namespace gridstride::accelerate
