__device__ inline void store(int* v, int at) {
  v[at] = at;  // header:out-of-bounds
}
