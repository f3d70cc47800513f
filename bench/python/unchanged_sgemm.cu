// A program that knows only cuBLAS. It prints each row's name, seconds and error, as unchanged.py does.

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

template <class Call>
double median_seconds(int calls, const Call& call) {
  std::vector<double> rounds;
  for (int round = 0; round < 9; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    cudaDeviceSynchronize();
    rounds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls);
  }
  std::sort(rounds.begin(), rounds.end());
  return rounds[rounds.size() / 2];
}

int main() {
  constexpr int n = 4096;
  constexpr std::size_t size = std::size_t{n} * n;
  std::vector<float> host(3 * size);
  std::mt19937 random;
  std::normal_distribution<float> normal;
  std::generate_n(host.begin(), 2 * size, [&] { return normal(random); });
  float* a = nullptr;
  cudaMalloc(&a, host.size() * sizeof(float));
  cudaMemcpy(a, host.data(), host.size() * sizeof(float), cudaMemcpyDefault);
  float *b = a + size, *c = b + size, one = 1, zero = 0;
  cublasHandle_t handle;
  cublasCreate(&handle);
  const auto sgemm = [&](int m) {
    cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, n, &one, a, n, b, n, &zero, c, n);
  };

  const double seconds = median_seconds(3, [&] { sgemm(n); });
  cudaMemcpy(&host[2 * size], c, n * sizeof(float), cudaMemcpyDefault);
  double errors = 0, values = 0;
  for (int row = 0; row < n; ++row) {
    double exact = 0;
    for (int k = 0; k < n; ++k) exact += double{host[row + k * std::size_t{n}]} * host[size + k];
    errors += std::pow(host[2 * size + row] - exact, 2);
    values += exact * exact;
  }
  std::printf("C++ cublasSgemm, 4096 cubed\t%g\t%g\n", seconds, std::sqrt(errors / values));

  for (const int k : {4096, 512}) {
    const auto syrk = [&] { cublasSsyrk(handle, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, n, k, &one, a, n, &one, c, n); };
    std::printf("C++ cublasSsyrk, 4096 x %d\t%g\t0\n", k, median_seconds(3, syrk));
  }

  // With no rows cuBLAS returns at once, so the difference between two runs is the cost of passing a call on.
  std::printf("host time, an empty cublasSgemm\t%g\t0\n", median_seconds(20000, [&] { sgemm(0); }));
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t empty;
  cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  cublasLtMatrixLayoutCreate(&empty, CUDA_R_32F, 0, 0, 1);
  const auto lt_matmul = [&] {
    cublasLtMatmul(reinterpret_cast<cublasLtHandle_t>(handle), product, &one, a, empty, b, empty, &zero, c, empty, c,
                   empty, nullptr, nullptr, 0, nullptr);
  };
  std::printf("host time, an empty cublasLtMatmul\t%g\t0\n", median_seconds(20000, lt_matmul));
}
