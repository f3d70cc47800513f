// A whole program with a common mistake, for `gridstride simulate`. -DFIXED mends it.
#include <cstdio>

__global__ void square(float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = i * i;
}

int main() {
  const int n = 1000;
  float host[n];
  float* y;
#ifdef FIXED
  cudaMalloc(&y, n * sizeof(float));
#else
  cudaMalloc(&y, n);
#endif
  square<<<4, 256>>>(y, n);
  cudaMemcpy(host, y, 10 * sizeof(float), cudaMemcpyDeviceToHost);
  printf("9 squared is %g\n", host[9]);
  cudaFree(y);
}
