// Kernels whose threads wait for each other through memory. All work on a GPU, though some lack the acquiring fence.

__device__ unsigned retired;

// case: --grid 6 --block 64 in=iota:i32:384 partial=empty:i32:6 out=empty:i32:1
__global__ void last_block_done(const int* in, volatile int* partial, int* out) {
  __shared__ int sum;
  __shared__ bool is_last;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, in[blockIdx.x * blockDim.x + threadIdx.x]);
  __syncthreads();
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(&retired, gridDim.x) == gridDim.x - 1;
    sum = 0;
  }
  __syncthreads();
  if (!is_last) return;
  if (threadIdx.x < gridDim.x) atomicAdd(&sum, partial[threadIdx.x]);  // finds: missing-fence
  __syncthreads();
  if (threadIdx.x == 0) *out = sum, retired = 0;
}

// case: --grid 4 --block 64 squares=empty:i32:256 count=zeros:i32:1 out=empty:i32:64
__global__ void every_thread_fences(int* squares, int* count, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  squares[i] = i * i;
  __threadfence();
  __syncthreads();
  if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(count, 1) == gridDim.x - 1)) return;
  int sum = 0;
  for (int block = 0; block < gridDim.x; ++block) sum += squares[block * blockDim.x + threadIdx.x];  // finds: missing-fence
  out[threadIdx.x] = sum;
}

// case: --grid 3 --block 40 lock=zeros:i32:1 out=zeros:i32:1 --ignore divergence --ignore contended-atomic
__global__ void every_thread_locks(int* lock, volatile int* out) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *out += threadIdx.x;
  __threadfence();
  atomicExch(lock, 0);
}

// case: --grid 2 --block 64 out=empty:i32:2 --ignore divergence
__global__ void lock_in_shared_memory(int* out) {
  __shared__ int lock, total;
  if (threadIdx.x == 0) lock = total = 0;
  __syncthreads();
  for (bool done = false; !done;) {
    if (atomicCAS(&lock, 0, 1) == 0) {
      __threadfence_block();
      total += threadIdx.x;
      __threadfence_block();
      atomicExch(&lock, 0);
      done = true;
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}

// case: --grid 5 --block 32 arrived=zeros:u32:1 stage=zeros:i32:160 out=empty:i32:160
__global__ void barrier_of_all_blocks(unsigned* arrived, volatile int* stage, int* out) {
  __shared__ int own[32];
  int i = blockIdx.x * 32 + threadIdx.x;
  stage[i] = own[threadIdx.x] = i + 1;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrived, 1);
    while (*(volatile unsigned*)arrived < gridDim.x) {}
  }
  __syncthreads();
  out[i] = stage[159 - i] * own[31 - threadIdx.x];  // finds: missing-fence
}

// case: --grid 8 --block 32 sums=zeros:i32:8 ready=zeros:i32:8 out=empty:i32:8
__global__ void chain_of_flags(volatile int* sums, volatile int* ready, int* out) {
  if (threadIdx.x != 0) return;
  int b = blockIdx.x;
  while (b > 0 && ready[b - 1] == 0) {}
  sums[b] = b + (b > 0 ? sums[b - 1] : 0);  // finds: missing-fence
  __threadfence();
  ready[b] = 1;
  out[b] = sums[0] + sums[b];
}

__device__ void atomic_max(float* address, float value) {
  int old = *(int*)address, assumed;
  do {
    assumed = old;
    old = atomicCAS((int*)address, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
  } while (assumed != old);
}

// case: --grid 2 --block 64 in=random:f32:128 out=zeros:f32:2 --ignore divergence
__global__ void look_before_an_atomic(const float* in, float* out) {
  float v = in[blockIdx.x * blockDim.x + threadIdx.x];
  atomic_max(&out[0], v);
  if (v > out[1]) atomicMax((int*)&out[1], __float_as_int(v));
}

// case: --grid 1 --block 64 out=empty:i32:32
__global__ void named_barriers(int* out) {
  __shared__ int box[32];
  int lane = threadIdx.x % 32, sum = 0;
  for (int round = 0; round < 3; ++round) {
    if (threadIdx.x < 32) {
      box[lane] = round * lane;
      asm volatile("bar.arrive 1, 64;" ::: "memory");
      asm volatile("bar.sync 2, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      sum += box[31 - lane];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
  if (threadIdx.x >= 32) out[lane] = sum;
}

// case: --grid 2 --block 64 in=iota:i32:100 out=zeros:i32:100 n=100
__global__ void exit_before_barrier(const int* in, int* out, int n) {
  __shared__ int s[64];
  int i = blockIdx.x * 64 + threadIdx.x;
  if (i >= n) return;
  s[threadIdx.x] = in[i];
  __syncthreads();
  out[i] = s[threadIdx.x ^ 1];
}

// case: --grid 2 --block 64 in=iota:i32:128 out=zeros:i32:1
__global__ void many_raise_one_flag(const int* in, int* out) {
  __shared__ int limit;
  limit = 5;  // finds: same-value-race
  if (in[blockIdx.x * 64 + threadIdx.x] > limit) *out = 1;  // finds: same-value-race
}
