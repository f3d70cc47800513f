// Three kernels that courses teach, as workloads for simulators.
#define TILE 16
#define BINS 256

// `n` is a multiple of the tile.
kernel void product(global const float* a, global const float* b, global float* c, int n) {
  local float left[TILE][TILE], right[TILE][TILE];
  int x = get_local_id(0), y = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int first = 0; first < n; first += TILE) {
    left[y][x] = a[row * n + first + x];
    right[y][x] = b[(first + y) * n + col];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + col] = sum;
}

// Every value, from 0 up to 1, is one atomic in global memory.
kernel void histogram(global const float* values, global int* counts, int n) {
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_add(&counts[(int)(values[i] * BINS)], 1);
}

kernel void stencil(global const float* in, global float* out, int n) {
  int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
  bool inside = x > 0 && y > 0 && x < n - 1 && y < n - 1;
  out[i] = inside ? in[i - n] + in[i - 1] + in[i + 1] + in[i + n] - 4 * in[i] : 0;
}
