#include <algorithm>

#include "core/fail.hpp"
#include "core/runtime.hpp"
#include "gridstride/matmul.hpp"

namespace gridstride {
namespace {

bool is_transposed(int operation, const char* name) {
  if (operation == 0 || operation == 'N' || operation == 'n') return false;
  for (const int known : {1, 2, int{'T'}, int{'t'}, int{'C'}, int{'c'}}) {
    if (operation == known) return true;
  }
  fail(ErrorKind::argument, "sgemm: {} is {}; it must be a cublasOperation_t, 'N', 'T' or 'C'", name, operation);
}

/// A matrix of `rows` x `columns` once any transposition is applied.
Array column_major(Device device, const void* data, std::int64_t rows, std::int64_t columns, bool transposed,
                   std::int64_t leading, const char* name) {
  if (transposed) std::swap(rows, columns);
  if (leading < std::max<std::int64_t>(rows, 1)) {
    fail(ErrorKind::argument, "sgemm: {} is {}, less than the {} rows that are stored", name, leading,
         std::max<std::int64_t>(rows, 1));
  }
  const Array stored = Array::wrap(const_cast<void*>(data), {rows, columns}, DType::f32, device, {1, leading});
  return transposed ? stored.transpose() : stored;
}

}  // namespace

void sgemm(Device device, const Stream& stream, int transpose_a, int transpose_b, std::int64_t m, std::int64_t n,
           std::int64_t k, const float* alpha, const void* a, std::int64_t lda, const void* b, std::int64_t ldb,
           const float* beta, void* c, std::int64_t ldc) {
  if (m < 0 || n < 0 || k < 0)
    fail(ErrorKind::argument, "sgemm: m, n and k are {}, {} and {}; none may be negative", m, n, k);
  if (alpha == nullptr || beta == nullptr) fail(ErrorKind::argument, "sgemm: alpha and beta must point to host values");
  // BLAS lets A and B be null when they are not read.
  if (*alpha == 0 || m == 0 || n == 0) k = 0;
  matmul(column_major(device, a, m, k, is_transposed(transpose_a, "transpose_a"), lda, "lda"),
         column_major(device, b, k, n, is_transposed(transpose_b, "transpose_b"), ldb, "ldb"),
         {.out = column_major(device, c, m, n, false, ldc, "ldc"), .alpha = *alpha, .beta = *beta, .stream = stream});
}

void sgemm(const Stream& stream, int transpose_a, int transpose_b, std::int64_t m, std::int64_t n, std::int64_t k,
           const float* alpha, const float* a, std::int64_t lda, const float* b, std::int64_t ldb, const float* beta,
           float* c, std::int64_t ldc) {
  const Device device = m > 0 && n > 0 ? device_holding(c) : Device::cpu();
  sgemm(device, stream, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

}  // namespace gridstride
