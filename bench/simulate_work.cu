// Makes COUNT calls of one kind, and prints the seconds that they took.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

__global__ void nothing() {}

__global__ void saxpy(const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = 2 * x[i] + 1;
}

int main(int, char** words) {
  const std::string work = words[1];
  const int count = std::atoi(words[2]);
  constexpr size_t n = 1 << 16;
  std::vector<float*> memory(count);
  float *x, *y;
  cudaMalloc(&x, n * sizeof(float));
  cudaMalloc(&y, n * sizeof(float));
  cudaMemset(x, 0, n * sizeof(float));
  nothing<<<1, 1>>>();

  const auto start = std::chrono::steady_clock::now();
  for (float*& one : memory) {
    if (work == "launch") nothing<<<1, 32>>>();
    if (work == "repeat") saxpy<<<n / 256, 256>>>(x, y);
    if (work == "allocate") cudaMalloc(&one, 256);
    if (work == "clear") cudaMalloc(&one, size_t{1} << 30), cudaMemset(one, 0, size_t{1} << 30);
  }
  for (float* one : memory) {
    if (one != nullptr) cudaFree(one);
  }
  const cudaError_t error = cudaDeviceSynchronize();
  printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  cudaFree(x);
  cudaFree(y);
  return error;
}
