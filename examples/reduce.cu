// Four ways for a block of 256 threads to add up its part of an array. Each leaves one sum a block.
#define BLOCK 256

// The threads that work are scattered over all the warps.
__global__ void interleaved(const float* in, float* out) {
  __shared__ float sums[BLOCK];
  const int t = threadIdx.x;
  sums[t] = in[blockIdx.x * BLOCK + t];
  for (int step = 1; step < BLOCK; step *= 2) {
    __syncthreads();
    if (t % (2 * step) == 0) sums[t] += sums[t + step];
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

// The first threads work, but their elements fall in the same banks.
__global__ void strided(const float* in, float* out) {
  __shared__ float sums[BLOCK];
  const int t = threadIdx.x;
  sums[t] = in[blockIdx.x * BLOCK + t];
  for (int step = 1; step < BLOCK; step *= 2) {
    __syncthreads();
    if (2 * step * t < BLOCK) sums[2 * step * t] += sums[2 * step * t + step];
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

// The first threads work on the first elements.
__global__ void sequential(const float* in, float* out) {
  __shared__ float sums[BLOCK];
  const int t = threadIdx.x;
  sums[t] = in[blockIdx.x * BLOCK + t];
  for (int step = BLOCK / 2; step > 0; step /= 2) {
    __syncthreads();
    if (t < step) sums[t] += sums[t + step];
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

// Each warp adds in its registers, and the block meets only once.
__global__ void shuffles(const float* in, float* out) {
  __shared__ float sums[BLOCK / 32];
  const int t = threadIdx.x;
  float sum = in[blockIdx.x * BLOCK + t];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (t % 32 == 0) sums[t / 32] = sum;
  __syncthreads();
  if (t != 0) return;
  for (int warp = 1; warp < BLOCK / 32; ++warp) sum += sums[warp];
  out[blockIdx.x] = sum;
}
