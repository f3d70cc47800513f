#include <cublas_v2.h>
#include <fmt/core.h>

#include <stdexcept>

#include "matmul.hpp"

namespace gridstride::bench {
namespace {

cublasOperation_t operation_of(const Array& x) {
  return x.is_conjugated() ? CUBLAS_OP_C : x.is_contiguous() ? CUBLAS_OP_N : CUBLAS_OP_T;
}

/// cuBLAS is column-major, so it computes the transpose: B' A'.
template <class T, class Gemm>
void by_cublas(Gemm gemm, const Product& p, const Array& c) {
  static auto* const handle = [] {
    cublasHandle_t made = nullptr;
    cublasCreate(&made);  // A failure leaves it null, which the product then reports.
    return made;
  }();
  const auto leading = [](const Array& x) { return static_cast<int>(x.shape(x.is_contiguous() ? -1 : -2)); };
  const auto values = [](const Array& x) { return static_cast<T*>(x.data()); };
  const T one{1, 0};
  const T zero{0, 0};
  const auto n = static_cast<int>(c.shape(1));
  const cublasStatus_t status = gemm(handle, operation_of(p.b), operation_of(p.a), n, static_cast<int>(c.shape(0)),
                                     static_cast<int>(p.a.shape(1)), &one, values(p.b), leading(p.b), values(p.a),
                                     leading(p.a), &zero, values(c), n);
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

void complex_suite() {
  struct Case {
    DType dtype;
    std::int64_t m, n, k;
    std::string layout;  ///< as BLAS's letters: C is the conjugate transpose
    double bar = 0;
  };
  using enum DType;
  const std::vector<Case> cases{
      {c64, 4096, 4096, 4096, "NN", 3.8},   {c64, 4096, 4096, 4096, "NC"},  {c64, 4096, 4096, 4096, "CN"},
      {c64, 4096, 4096, 4096, "TT"},        {c64, 2048, 2048, 2048, "NN"},  {c64, 1024, 1024, 1024, "NN"},
      {c64, 256, 256, 256, "NN"},           {c64, 16, 8192, 8192, "NN"},    {c64, 128, 128, 131072, "CN"},
      {c128, 4096, 4096, 4096, "NN", 0.95}, {c128, 4096, 4096, 4096, "CN"}, {c128, 1024, 1024, 1024, "NN"}};
  for (const Case& s : cases) {
    const std::string work = fmt::format("{}x{}x{} {} {}", s.m, s.n, s.k, s.layout, to_string(s.dtype));
    if (!wanted(work)) continue;
    const std::string storage{s.layout[0] == 'N' ? 'N' : 'T', s.layout[1] == 'N' ? 'N' : 'T'};
    Product p = Product::normal(Device::find("cuda"), s.m, s.n, s.k, storage, s.dtype);
    if (s.layout[0] == 'C') p.a = p.a.conj();
    if (s.layout[1] == 'C') p.b = p.b.conj();
    const Array c = Array::empty(p.c.shape(), s.dtype, p.c.device());
    const auto rival = [&] {
      s.dtype == c64 ? by_cublas<cuComplex>(cublasCgemm, p, c) : by_cublas<cuDoubleComplex>(cublasZgemm, p, c);
    };
    Row row = p.row(work, s.bar, {on_device("cuBLAS", c.device(), rival)});
    row.operations *= 4;
    compare(row);
  }
}

const Suite complex("matmul-cuda-complex", {"cuda"}, complex_suite);

}  // namespace
}  // namespace gridstride::bench
