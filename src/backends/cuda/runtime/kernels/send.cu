// Stores its own argument. Unlike a copy from the host, that can be captured in a graph with its data.

#include "backends/cuda/runtime/kernels/prelude.cuh"

struct Piece {
  u64 words[WORDS];
};

extern "C" __global__ void send(const __grid_constant__ Piece piece, u64* into, int count) {
  const int k = blockIdx.x * blockDim.x + threadIdx.x;
  if (k < count) into[k] = piece.words[k];
}
