// Each case has one fault, on the line that is marked with its name and the kind of finding.
#include <cooperative_groups.h>

#include <cstdio>
#include <cstdlib>
#include <cassert>
#include <string>

#include "helper.cuh"

__global__ void fill(int* v, int value) {
  v[blockIdx.x * blockDim.x + threadIdx.x] = value;  // overrun:out-of-bounds far:out-of-bounds freed:use-after-free host:wrong-memory
}
__global__ void twice(const int* in, int* out) {
  out[threadIdx.x] = 2 * in[threadIdx.x];  // unwritten:uninitialized moved:uninitialized streams:race graph:race early_free:race
}
__global__ void count(int* total) { atomicAdd(total, 1); }  // counter:uninitialized
__global__ void shift(int* v) { v[threadIdx.x] = v[threadIdx.x + 32] + blockIdx.x; }  // blocks:race
__global__ void through_header(int* v) { store(v, threadIdx.x); }
__global__ void positive(int value) { assert(value > 0); }  // assertion:assert
__global__ void spin(volatile int* v) {
  v[1000] = 1;  // endless:out-of-bounds
  while (v[0] == 0) {}
}
__global__ void profile() { asm volatile("pmevent 1;"); }
__global__ void grow(int** v) { *v = static_cast<int*>(malloc(4)); }
struct Node { Node* next; int value; };
__device__ int value_of(const Node* node) { return node->value; }
__global__ void third(const Node* first, int* out) {
  const Node* node = first->next->next;  // shallow:wrong-memory
  out[threadIdx.x / 2] = threadIdx.x / value_of(node);
  assert(node != nullptr);
}
__global__ void fetch(cudaTextureObject_t texture, int* out) { *out = tex1Dfetch<int>(texture, 3); }  // blank_texture:uninitialized old_texture:use-after-free no_texture:wrong-memory
__global__ void meet() { cooperative_groups::this_grid().sync(); }  // grid_sync:api-error
__constant__ int table[4];

int main(int, char** words) {
  const std::string name = words[1];
  int *device, *other, *managed, *pinned, host[64] = {};
  cudaMalloc(&device, sizeof host);
  cudaMalloc(&other, sizeof host);
  cudaMallocManaged(&managed, sizeof host);
  cudaMallocHost(&pinned, sizeof host);
  cudaStream_t a, b;
  cudaStreamCreate(&a);
  cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);

  if (name == "overrun") for (int i = 0; i < 3; ++i) fill<<<1, 65>>>(device, 1);  // launch
  if (name == "far") fill<<<1, 1>>>(device + 1000000, 1);
  if (name == "header") through_header<<<1, 65>>>(device);
  if (name == "host") fill<<<1, 1>>>(host, 1), printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
  if (name == "assertion") positive<<<1, 1>>>(0), printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
  if (name == "unwritten") twice<<<1, 32>>>(device, other);
  if (name == "counter") count<<<1, 1>>>(device);
  if (name == "blocks") cudaMemset(device, 0, sizeof host), shift<<<2, 32>>>(device);
  if (name == "moved") {
    cudaMemset(other, 0, sizeof host);
    cudaMemcpy(other, device, sizeof host, cudaMemcpyDeviceToDevice);
    twice<<<1, 32>>>(other, device);
  }
  if (name == "last") {
    fill<<<1, 63>>>(device, 1);
    cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);  // last:uninitialized
  }
  if (name == "freed") cudaFree(other), fill<<<1, 1>>>(other, 1), other = nullptr;
  if (name == "double_free") cudaFree(other);
  if (name == "long_copy") cudaMemcpy(device + 1, host, sizeof host, cudaMemcpyHostToDevice);  // long_copy:out-of-bounds
  if (name == "long_fill") cudaMemset(device, 0, sizeof host + 1);  // long_fill:out-of-bounds
  if (name == "symbol") cudaMemcpyToSymbol(table, host, 20);  // symbol:out-of-bounds
  if (name == "negative") cudaMemcpy(device, host, -4, cudaMemcpyHostToDevice);  // negative:out-of-bounds
  if (name == "reversed") cudaMemcpy(device, host, sizeof host, cudaMemcpyDeviceToHost);  // reversed:wrong-memory
  if (name == "wrong_free") cudaFree(pinned);  // wrong_free:wrong-memory
  if (name == "dereference") device[3] = 1;  // dereference:wrong-memory
  if (name == "stale") cudaFree(managed), managed[0] = 1;  // stale:use-after-free
  if (name == "block") fill<<<1, 2048>>>(device, 1);  // block:api-error
  if (name == "grid_sync") meet<<<2, 32>>>();
  if (name == "shared") fill<<<1, 1, 50000>>>(device, 1);  // shared:api-error
  if (name == "huge") cudaMalloc(reinterpret_cast<void**>(host), size_t{1} << 50);  // huge:api-error
  if (name == "destroyed") cudaStreamDestroy(a), fill<<<1, 1, 0, a>>>(device, 1);  // destroyed:api-error
  if (name == "leak") cudaMalloc(&other, 4), cudaFree(other), cudaMalloc(&other, 8), other = nullptr;  // leak:leak
  if (name == "streams") fill<<<1, 32>>>(device, 1), twice<<<1, 32, 0, b>>>(device, other);
  if (name == "early_read") fill<<<1, 8>>>(managed, 1), printf("%d\n", managed[2]);  // early_read:race
  if (name == "wrong_wait") {
    fill<<<1, 64, 0, a>>>(managed, 1);
    cudaStreamSynchronize(b);
    printf("%d\n", managed[0]);  // wrong_wait:race
  }
  if (name == "refill") {
    cudaMemcpyAsync(device, pinned, sizeof host, cudaMemcpyHostToDevice, a);
    printf("%d\n", pinned[1]);
    pinned[0] = 1;  // refill:race
  }
  if (name == "graph") {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaEvent_t fork, join;
    cudaEventCreate(&fork), cudaEventCreate(&join);
    cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal);
    cudaEventRecord(fork, a), cudaStreamWaitEvent(b, fork);
    fill<<<1, 32, 0, a>>>(device, 1);
    twice<<<1, 32, 0, b>>>(device, other);
    cudaEventRecord(join, b), cudaStreamWaitEvent(a, join);
    cudaStreamEndCapture(a, &graph);
    cudaGraphInstantiate(&runnable, graph, 0);
    cudaGraphLaunch(runnable, a);
  }
  if (name == "early_free") cudaMemsetAsync(device, 0, sizeof host, a), twice<<<1, 32, 0, a>>>(device, other), cudaFreeAsync(device, b), device = nullptr;
  if (name == "crash") fill<<<1, 65>>>(device, 1), abort();
  if (name == "endless") {
    cudaMemset(device, 0, sizeof host);
    puts("launching"), fflush(stdout);
    spin<<<1, 1>>>(device);
  }
  if (name == "function") cudaIpcGetMemHandle(nullptr, device);
  if (name == "instruction") profile<<<1, 1>>>();
  if (name == "heap_free") {
    grow<<<1, 1>>>(reinterpret_cast<int**>(managed));
    cudaDeviceSynchronize();
    cudaFree(*reinterpret_cast<int**>(managed));  // heap_free:wrong-memory
    cudaDeviceReset();
    return 0;
  }
  if (name == "shallow") {
    Node nodes[3] = {{nodes + 1}, {nodes + 2}, {}};
    cudaMemcpy(device, nodes, sizeof nodes, cudaMemcpyHostToDevice);
    third<<<1, 2>>>(reinterpret_cast<Node*>(device), other);
  }
  if (name.find("_texture") != std::string::npos) {
    cudaResourceDesc resource{cudaResourceTypeLinear};
    resource.res.linear = {device, cudaCreateChannelDesc<int>(), sizeof host};
    const cudaTextureDesc sampling{};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
    if (name == "old_texture") cudaDestroyTextureObject(texture);
    fetch<<<1, 1>>>(name == "no_texture" ? 0 : texture, other);
    if (name != "old_texture") cudaDestroyTextureObject(texture);
  }

  cudaFree(device);
  cudaFree(other);  // double_free:use-after-free
  cudaFree(managed);
  cudaFreeHost(pinned);
}
