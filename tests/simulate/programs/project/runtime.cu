#include <cstdlib>

__global__ void fill(int* v) { v[threadIdx.x] = 1; }

int main(int, char** words) {
  int* v;
  cudaMalloc(&v, 32 * sizeof(int));
  fill<<<1, atoi(words[1])>>>(v);
  return cudaFree(v);
}
