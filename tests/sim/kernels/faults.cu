// Each kernel has a mistake that learners really make. Some would hang a GPU.
#include <cassert>

// case: --grid 2 --block 32 in=iota:f32:64 out=empty:f32:64
__global__ void stencil_with_no_edges(const float* in, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float left = in[i - 1];  // finds: out-of-bounds
  out[i] = left + in[i + 1];  // finds: out-of-bounds
}

// case: --grid 1 --block 64 out=empty:i32:64
__global__ void shared_array_too_small(int* out) {
  __shared__ int first[32], second[64];
  second[threadIdx.x] = 1;
  first[threadIdx.x] = 2;  // finds: out-of-bounds
  __syncthreads();
  out[threadIdx.x] = first[threadIdx.x % 32] + second[threadIdx.x];
}

// case: --grid 1 --block 32 out=empty:i32:32 n=5
__global__ void local_array_runs_into_the_next(int* out, int n) {
  int first[4], second[4] = {};
  for (int k = 0; k < n; ++k) first[k] = k;  // finds: out-of-bounds
  out[threadIdx.x] = first[threadIdx.x % 4] + second[threadIdx.x % 4];
}

// case: --grid 1 --block 32 out=zeros:i32:32
__global__ void null_pointer(int* out) {
  int* place = threadIdx.x < 31 ? out + threadIdx.x : nullptr;
  *place = 1;  // finds: out-of-bounds
}

// case: --grid 1 --block 32 in=iota:f32:132 out=empty:f32:32
__global__ void vector_at_an_odd_offset(const float* in, float* out) {
  float4 v = reinterpret_cast<const float4*>(in + 1)[threadIdx.x];  // finds: misaligned
  out[threadIdx.x] = v.x + v.y + v.z + v.w;
}

// case: --grid 1 --block 32 in=iota:f32:32 out=empty:f32:32
__global__ void adds_to_an_empty_output(const float* in, float* out) {
  out[threadIdx.x] += in[threadIdx.x];  // finds: uninitialized
}

// case: --grid 1 --block 32 in=iota:f32:32 out=empty:f32:32
__global__ void sum_never_zeroed(const float* in, float* out) {
  float sum;
  for (int k = 0; k < 32; ++k) sum += in[k];  // finds: uninitialized
  out[threadIdx.x] = sum;
}

// case: --grid 1 --block 32 out=empty:i32:32
__global__ void set_on_one_side_only(int* out) {
  int sign;
  if (threadIdx.x % 2 == 0) sign = -1;
  out[threadIdx.x] = sign * 5;  // finds: uninitialized
}

// case: --grid 1 --block 32 out=empty:i32:32
__global__ void never_set_at_all(int* out) {
  int offset;
  out[threadIdx.x] = offset + 1;  // finds: uninitialized
}

// case: --grid 1 --block 32 in=iota:u8:32 out=empty:i32:32
__global__ void private_bins_never_zeroed(const unsigned char* in, int* out) {
  int bins[4];
  for (int k = 0; k < 32; ++k) ++bins[in[k] % 4];  // finds: uninitialized
  out[threadIdx.x] = bins[threadIdx.x % 4];
}

// case: --grid 1 --block 64 in=iota:i32:50 out=empty:i32:1 n=50
__global__ void tail_of_tile_never_set(const int* in, int* out, int n) {
  __shared__ int s[64];
  int t = threadIdx.x;
  if (t < n) s[t] = in[t];
  __syncthreads();
  for (int half = 32; half > 0; half /= 2) {
    if (t < half) s[t] += s[t + half];  // finds: uninitialized
    __syncthreads();
  }
  if (t == 0) *out = s[0];
}

// case: --grid 1 --block 32 out=empty:i32:40
__global__ void too_few_threads(int* out) {
  out[threadIdx.x] = 1;  // finds: unwritten
}

// case: --grid 1 --block 64 in=iota:i32:64 out=empty:i32:1
__global__ void leans_on_volatile(const int* in, int* out) {
  __shared__ volatile int s[64];
  int t = threadIdx.x;
  s[t] = in[t];
  __syncthreads();
  for (int half = 32; half > 0 && t < 32; half /= 2) s[t] += s[t + half];  // finds: race
  if (t == 0) *out = s[0];
}

// case: --grid 1 --block 128 in=iota:i32:128 out=empty:i32:128
__global__ void scan_in_place(const int* in, int* out) {
  __shared__ int s[128];
  int t = threadIdx.x;
  s[t] = in[t];
  for (int step = 1; step < 128; step *= 2) {
    __syncthreads();
    if (t >= step) s[t] += s[t - step];  // finds: race
  }
  out[t] = s[t];
}

// case: --grid 1 --block 16x16 a=zeros:f32:16x32 out=empty:f32:16x16
__global__ void tile_reused_too_soon(const float* a, float* out) {
  __shared__ float tile[16][16];
  float sum = 0;
  for (int first = 0; first < 32; first += 16) {
    tile[threadIdx.y][threadIdx.x] = a[threadIdx.y * 32 + first + threadIdx.x];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += tile[k][threadIdx.x];  // finds: race
  }
  out[threadIdx.y * 16 + threadIdx.x] = sum;
}

// case: --grid 1 --block 64 out=empty:i32:64
__global__ void syncwarp_across_warps(int* out) {
  __shared__ int s[64];
  s[threadIdx.x] = threadIdx.x;
  __syncwarp();
  out[threadIdx.x] = s[threadIdx.x ^ 32];  // finds: race
}

// case: --grid 1 --block 32 out=empty:i32:32
__global__ void syncwarp_of_half_a_warp(int* out) {
  __shared__ int s[32];
  s[threadIdx.x] = threadIdx.x;
  __syncwarp(threadIdx.x < 16 ? 0x0000ffff : 0xffff0000);
  int near = s[threadIdx.x ^ 1];
  out[threadIdx.x] = near + s[threadIdx.x ^ 16];  // finds: race
}

// case: --grid 1 --block 64 in=random:u8:64 out=empty:u32:64
__global__ void bins_read_too_soon(const unsigned char* in, unsigned* out) {
  __shared__ unsigned bins[64];
  bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[in[threadIdx.x] % 64], 1);
  out[threadIdx.x] = bins[threadIdx.x];  // finds: race
}

// case: --grid 2 --block 32 out=zeros:i32:1
__global__ void total_zeroed_by_one_block(int* out) {
  if (blockIdx.x == 0 && threadIdx.x == 0) *out = 0;
  __syncthreads();
  atomicAdd(out, 1);  // finds: race
}

// case: --grid 4 --block 32 out=zeros:i32:32
__global__ void forgets_the_block_index(int* out) {
  out[threadIdx.x] = blockIdx.x;  // finds: race
}

// case: --grid 1 --block 64 out=iota:u8:65
__global__ void bytes_shifted_in_place(unsigned char* out) {
  out[threadIdx.x] = out[threadIdx.x + 1];  // finds: race
}

// case: --grid 3 --block 32 partial=zeros:i32:3 count=zeros:u32:1 out=zeros:i32:1
__global__ void last_block_with_no_fence(int* partial, unsigned* count, int* out) {
  if (threadIdx.x != 0) return;
  partial[blockIdx.x] = blockIdx.x + 1;
  if (atomicInc(count, gridDim.x) == gridDim.x - 1) *out = partial[0] + partial[1] + partial[2];  // finds: race
}

// case: --grid 3 --block 32 partial=zeros:i32:3 count=zeros:u32:1 out=zeros:i32:1
__global__ void fence_after_the_flag(int* partial, unsigned* count, int* out) {
  if (threadIdx.x != 0) return;
  partial[blockIdx.x] = blockIdx.x + 1;
  bool is_last = atomicInc(count, gridDim.x) == gridDim.x - 1;
  __threadfence();
  if (is_last) *out = partial[0] + partial[1] + partial[2];  // finds: race
}

// case: --grid 3 --block 32 lock=zeros:i32:1 out=zeros:i32:1
__global__ void fence_that_stops_at_the_block(int* lock, int* out) {
  if (threadIdx.x != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) {}
  *out += 1;  // finds: race
  __threadfence_block();
  atomicExch(lock, 0);
}

// case: --grid 1 --block 64 out=zeros:i32:64 n=100
__global__ void barrier_in_an_uneven_loop(int* out, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    out[threadIdx.x] += i;
    __syncthreads();  // finds: divergent-barrier
  }
  __syncthreads();
}

// case: --grid 1 --block 32 out=zeros:i32:32
__global__ void shuffle_in_a_branch(int* out) {
  int v = threadIdx.x;
  if (threadIdx.x < 16) v += __shfl_down_sync(0xffffffff, v, 1);  // finds: divergent-barrier
  __syncthreads();
  out[threadIdx.x] = v;
}

// case: --grid 1 --block 32 out=zeros:i32:32 n=20
__global__ void shuffle_after_an_early_return(int* out, int n) {
  if (threadIdx.x >= n) return;
  int v = threadIdx.x;
  for (int step = 16; step > 0; step /= 2) v += __shfl_xor_sync(0xffffffff, v, step);  // finds: divergent-barrier
  out[threadIdx.x] = v;
}

// case: --grid 1 --block 32 out=zeros:u32:32 --timeout 0.3
__global__ void unsigned_countdown(unsigned* out) {
  for (unsigned k = 8; k >= 0; --k) out[threadIdx.x] += k;  // finds: timeout
}

// case: --grid 1 --block 32 out=zeros:i32:32
__global__ void failed_assertion(int* out) {
  assert(threadIdx.x < 30);  // finds: assert
  out[threadIdx.x] = 1;
}

// case: --grid 1 --block 64 in=iota:i32:64 out=empty:i32:1 --ignore divergence
__global__ void barrier_inside_the_shrinking_branch(const int* in, int* out) {
  __shared__ int s[64];
  int t = threadIdx.x;
  s[t] = in[t];
  __syncthreads();
  for (int half = 32; half > 0; half /= 2) {
    if (t < half) {
      s[t] += s[t + half];
      __syncthreads();  // finds: skipped-barrier
    }
  }
  if (t == 0) *out = s[0];
}

// case: --grid 1 --block 32 counts=iota:i32:32 out=empty:i64:32 --ignore divergence
__global__ void mean_of_no_values(const int* counts, long long* out) {
  int count = counts[threadIdx.x];
  long long guarded = count > 0 ? 100 / count : 0;
  long long wide = (1LL << 40) / ((count + 1LL) << 32);
  int mean = 100 / count;  // finds: division-by-zero
  out[threadIdx.x] = guarded + wide + mean + 100LL % (long long)count;  // finds: division-by-zero
}
