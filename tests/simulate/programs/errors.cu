// The statuses that CUDA 13.0 returned on an H200. It prints each call that gets another.
#include <cstdio>

#define EXPECT(status, ...) \
  if (const int got = (__VA_ARGS__); cudaGetLastError(), got != status) printf("%s: %d\n", #__VA_ARGS__, got)

__device__ int table[4];
__global__ void nothing() {}
__global__ void __launch_bounds__(64) small() {}

int main() {
  char *d, *d2, *p, *m, h[64] = {}, h2[64];
  void* q;
  float ms;
  int n;
  size_t pitch;
  cudaMalloc(&d, 64);
  cudaMalloc(&d2, 64);
  cudaMallocHost(&p, 64);
  cudaMallocManaged(&m, 64);
  cudaMemset(d, 0, 64);
  cudaMemset(d2, 0, 64);
  EXPECT(0, cudaMalloc(&q, 0));
  EXPECT(0, q != nullptr);
  EXPECT(2, cudaMalloc(&q, 1ull << 50));
  EXPECT(1, cudaMalloc((void**)nullptr, 4));
  EXPECT(0, cudaMallocManaged(&q, 0));
  EXPECT(0, cudaMallocHost(&q, 0));
  EXPECT(0, cudaFree(nullptr));
  EXPECT(1, cudaFree(h));
  EXPECT(1, cudaFree(d + 4));
  EXPECT(1, cudaFree(p));
  EXPECT(1, cudaFreeHost(d));
  EXPECT(1, cudaFreeHost(h));
  cudaMalloc(&q, 4);
  cudaFree(q);
  EXPECT(1, cudaFree(q));
  EXPECT(1, cudaMemcpy(h, d, 64, cudaMemcpyHostToDevice));
  EXPECT(1, cudaMemcpy(d, h, 64, cudaMemcpyDeviceToHost));
  EXPECT(0, cudaMemcpy(d, d2, 64, cudaMemcpyHostToDevice));
  EXPECT(0, cudaMemcpy(d, d2, 64, cudaMemcpyDeviceToHost));
  EXPECT(0, cudaMemcpy(d, d2, 64, cudaMemcpyHostToHost));
  EXPECT(1, cudaMemcpy(d, h, 64, cudaMemcpyDeviceToDevice));
  EXPECT(1, cudaMemcpy(h, d, 64, cudaMemcpyDeviceToDevice));
  EXPECT(1, cudaMemcpy(h, h2, 64, cudaMemcpyHostToDevice));
  EXPECT(0, cudaMemcpy(h, d, 64, cudaMemcpyHostToHost));
  EXPECT(0, cudaMemcpy(p, d, 64, cudaMemcpyHostToDevice));
  EXPECT(0, cudaMemcpy(p, d, 64, cudaMemcpyDeviceToDevice));
  EXPECT(0, cudaMemcpy(m, d, 64, cudaMemcpyHostToDevice));
  EXPECT(0, cudaMemcpy(h, m, 64, cudaMemcpyHostToHost));
  EXPECT(21, cudaMemcpy(d, h, 64, (cudaMemcpyKind)9));
  EXPECT(1, cudaMemcpy(d + 4, h, 64, cudaMemcpyHostToDevice));
  EXPECT(1, cudaMemcpy(d, nullptr, 64, cudaMemcpyHostToDevice));
  EXPECT(0, cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  EXPECT(1, cudaMemset(d, 0, 65));
  EXPECT(1, cudaMemset(h, 0, 64));
  EXPECT(0, cudaMemset(p, 0, 64));
  EXPECT(12, cudaMemcpy2D(d, 4, h, 8, 8, 2, cudaMemcpyHostToDevice));
  EXPECT(1, cudaMemcpyToSymbol(table, h, 20));
  EXPECT(13, cudaMemcpyToSymbol((const void*)h, h, 4));
  EXPECT(21, cudaMemcpyToSymbol(table, h, 4, 0, cudaMemcpyDeviceToHost));
  EXPECT(713, cudaHostUnregister(h));
  EXPECT(1, cudaHostRegister(p, 64, 0));
  EXPECT(1, cudaHostGetDevicePointer(&q, h, 0));
  EXPECT(101, cudaSetDevice(99));
  EXPECT(1, cudaDeviceGetAttribute(&n, (cudaDeviceAttr)9999, 0));
  EXPECT(1, (nothing<<<1, 2048>>>(), cudaPeekAtLastError()));
  EXPECT(1, (nothing<<<0, 32>>>(), cudaPeekAtLastError()));
  EXPECT(1, (nothing<<<dim3(1, 70000), 32>>>(), cudaPeekAtLastError()));
  EXPECT(1, (nothing<<<1, dim3(1, 1, 128)>>>(), cudaPeekAtLastError()));
  EXPECT(1, (nothing<<<1, 32, 50000>>>(), cudaPeekAtLastError()));
  EXPECT(1, (small<<<1, 128>>>(), cudaPeekAtLastError()));
  EXPECT(1, cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
  EXPECT(400, cudaLaunchKernel((const void*)h, 1, 1, nullptr, 0, 0));
  EXPECT(720, cudaLaunchCooperativeKernel((const void*)nothing, 100000, 1024, nullptr, 0, 0));
  cudaEvent_t a, b, c;
  cudaEventCreate(&a);
  cudaEventCreate(&b);
  cudaEventCreateWithFlags(&c, cudaEventDisableTiming);
  EXPECT(400, cudaEventElapsedTime(&ms, a, b));
  EXPECT(0, cudaEventQuery(a));
  cudaEventRecord(a);
  cudaEventRecord(c);
  cudaDeviceSynchronize();
  EXPECT(400, cudaEventElapsedTime(&ms, a, c));
  EXPECT(400, cudaEventRecord(nullptr));
  EXPECT(400, cudaStreamDestroy(nullptr));
  cudaStream_t s;
  cudaGraph_t g;
  cudaStreamCreate(&s);
  EXPECT(900, cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
  EXPECT(401, cudaStreamEndCapture(s, &g));
  cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
  EXPECT(900, cudaStreamSynchronize(s));
  EXPECT(901, cudaStreamEndCapture(s, &g));
  cudaMallocPitch(&q, &pitch, 50, 3);
  EXPECT(512, pitch);
  puts("done");
}
