#include <cublas_v2.h>

#include <array>
#include <stdexcept>

#include "cublas.hpp"

namespace gridstride::bench {
namespace {

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

cudaDataType type_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return CUDA_R_16F;
    case DType::bf16: return CUDA_R_16BF;
    case DType::f32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

}  // namespace

// cuBLAS is column-major, so it computes the transpose: B' A'.
void cublas_multiply(const Product& product, const Array& c, bool tf32) {
  static auto* const handle = [] {
    cublasHandle_t made = nullptr;
    check(cublasCreate(&made));
    return made;
  }();
  const auto operation = [](const Array& x) { return x.is_contiguous() ? CUBLAS_OP_N : CUBLAS_OP_T; };
  const auto leading = [](const Array& x) { return static_cast<int>(x.shape(x.is_contiguous() ? -1 : -2)); };
  const Array& a = product.a;
  const Array& b = product.b;
  const auto m = static_cast<int>(c.shape(-2));
  const auto n = static_cast<int>(c.shape(-1));
  const auto k = static_cast<int>(a.shape(-1));
  const cudaDataType type = type_of(c.dtype());
  const auto call = [&]<class T>(const std::array<T, 2>& one, cublasComputeType_t sums) {
    const std::array<T, 2> zero{};
    if (c.ndim() == 2) {
      return cublasGemmEx(handle, operation(b), operation(a), n, m, k, one.data(), b.data(), type, leading(b), a.data(),
                          type, leading(a), zero.data(), c.data(), type, n, sums, CUBLAS_GEMM_DEFAULT);
    }
    return cublasGemmStridedBatchedEx(handle, operation(b), operation(a), n, m, k, one.data(), b.data(), type,
                                      leading(b), b.stride(0), a.data(), type, leading(a), a.stride(0), zero.data(),
                                      c.data(), type, n, c.stride(0), static_cast<int>(c.shape(0)), sums,
                                      CUBLAS_GEMM_DEFAULT);
  };
  check(cublasSetMathMode(handle, tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH));
  const bool is_double = type == CUDA_R_64F || type == CUDA_C_64F;
  check(is_double ? call(std::array{1.0, 0.0}, CUBLAS_COMPUTE_64F) : call(std::array{1.0F, 0.0F}, CUBLAS_COMPUTE_32F));
}

Contender cublas(const Product& product, bool tf32) {
  const Array c = Array::empty(product.c.shape(), product.c.dtype(), product.c.device());
  return on_device(tf32 ? "cuBLAS TF32" : "cuBLAS", c.device(), [=] { cublas_multiply(product, c, tf32); });
}

}  // namespace gridstride::bench
