#include <cstdio>

__device__ int calls = 6;

__device__ int triple(int x) {
  printf("tripling\n");
  return ++calls, 3 * x;
}
