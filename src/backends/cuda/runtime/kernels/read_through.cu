// Reads a buffer larger than the cache, so that nothing else stays there. Writing it would do that too, but would
// leave dirty lines, and the next kernel would pay for writing them back.

extern "C" __global__ void read_through(uint4* words, long long count) {
  const long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const uint4 word = words[i];
  // The buffer holds zeros, so this never stores. It only keeps the compiler from dropping the load.
  if ((word.x | word.y | word.z | word.w) != 0) words[i] = {};
}
