// What does and does not order two accesses, by PTX's memory model.
#include <cuda/atomic>

// case: --grid 1 --block 32 out=zeros:i32:32
__global__ void shuffle(int* out, int mended) {
  __shared__ int s[32];
  s[threadIdx.x] = threadIdx.x;
  int v = __shfl_sync(~0u, 1, 0);
  if (mended) __syncwarp();
  out[threadIdx.x] = s[31 - threadIdx.x] + v;  // finds: race
}

// case: --grid 1 --block 32 out=zeros:i32:32
__global__ void vote(int* out, int mended) {
  out[threadIdx.x] = 1;
  int v = __any_sync(~0u, 1) + __popc(__ballot_sync(~0u, 1) & __match_any_sync(~0u, 1)) + __reduce_add_sync(~0u, 1);
  if (mended) __syncwarp();
  out[threadIdx.x ^ 1] = v;  // finds: race
}

// case: --grid 4 --block 2 lock=zeros:i32:1 out=zeros:i32:1
__global__ void lock_that_never_acquires(int* lock, int* out, int mended) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  if (mended) __threadfence();
  *out += 1;  // finds: missing-fence
  __threadfence();
  atomicExch(lock, 0);
}

// case: --grid 4 --block 1 lock=zeros:i32:1 out=zeros:i32:1
__global__ void acquire_that_stops_at_the_block(int* lock, int* out, int mended) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  mended ? __threadfence() : __threadfence_block();
  *out += 1;  // finds: missing-fence
  __threadfence();
  atomicExch(lock, 0);
}

// case: --grid 3 --block 64 partial=zeros:i32:3 count=zeros:u32:1 out=zeros:i32:64
__global__ void last_block_fences_after_the_barrier(int* partial, unsigned* count, int* out, int mended) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = 1;
    __threadfence();
    is_last = atomicInc(count, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  if (mended) __threadfence();
  out[threadIdx.x] = partial[threadIdx.x % 3];  // finds: missing-fence
  if (threadIdx.x == 0) *count = 0;
}

// case: --grid 2 --block 1 flag=zeros:i32:1 out=zeros:i32:2
__global__ void relaxed_load(int* flag, int* out, int mended) {
  cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
  if (blockIdx.x == 1) {
    out[0] = 1;
    ready.store(1, cuda::memory_order_release);
  } else {
    while (ready.load(mended ? cuda::memory_order_acquire : cuda::memory_order_relaxed) == 0) {}
    out[1] = out[0];  // finds: missing-fence
  }
}

// case: --grid 2 --block 1 flag=zeros:i32:1 out=zeros:i32:2
__global__ void fence_that_only_acquires(volatile int* flag, int* out, int mended) {
  if (blockIdx.x == 0) {
    out[0] = 1;
    if (mended) asm volatile("fence.release.gpu;" ::: "memory");
    asm volatile("fence.acquire.gpu;" ::: "memory");
    atomicExch((int*)flag, 1);
  } else {
    while (*flag == 0) {}
    __threadfence();
    out[1] = out[0];  // finds: race
  }
}

// case: --grid 4 --block 32 out=zeros:f32:4
__global__ void atomic_for_the_block(float* out, int mended) {
  atomicAdd_block(out + (mended ? blockIdx.x : 0), 1.f);  // finds: race
}

// case: --grid 2 --block 1 out=zeros:i32:1
__global__ void one_atomic_is_too_narrow(int* out, int mended) {
  if (blockIdx.x == 0) mended ? atomicAdd_system(out, 1) : atomicAdd_block(out, 1);
  if (blockIdx.x == 1) atomicAdd(out, 1);  // finds: race
}

// case: --grid 1 --block 64 out=zeros:i32:32
__global__ void writes_after_arriving(int* out, int mended) {
  __shared__ int box[32];
  if (threadIdx.x < 32) {
    if (mended) box[threadIdx.x] = 1;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
    if (!mended) box[threadIdx.x] = 1;
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[threadIdx.x - 32] = box[threadIdx.x - 32];  // finds: race
  }
}

// case: --grid 1 --block 64 out=zeros:i32:32
__global__ void reads_after_arriving(int* out, int mended) {
  __shared__ int box[32];
  if (threadIdx.x < 32) {
    box[threadIdx.x] = 1;
    asm volatile("bar.sync 1, 64;" ::: "memory");
  } else {
    if (mended) asm volatile("bar.sync 1, 64;" ::: "memory");
    if (!mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
    out[threadIdx.x - 32] = box[threadIdx.x - 32];  // finds: race
  }
}

// case: --grid 2 --block 1 v=ones:i32:1 out=zeros:i32:1
__global__ void swap_that_fails_only_reads(int* v, int* out, int mended) {
  if (blockIdx.x == 0) atomicCAS(v, mended ? -1 : 1, 9);
  if (blockIdx.x == 1) *out = *v;  // finds: race
}

__device__ void lock(int* word) {
  while (atomicCAS(word, 0, 1) != 0) {}
  __threadfence();
}

__device__ void unlock(int* word) {
  __threadfence();
  atomicExch(word, 0);
}

// Each lock has been used before, so that every taker acquires something.
// case: --grid 4 --block 1 locks=zeros:i32:2 out=zeros:i32:1
__global__ void two_locks_between_blocks(int* locks, int* out, int mended) {
  int* word = locks + (mended || blockIdx.x == 1 ? 0 : 1);
  lock(word);
  if (blockIdx.x % 2 == 1) *out += 1;  // finds: race
  unlock(word);
}

// case: --grid 1 --block 128 locks=zeros:i32:2 out=zeros:i32:1
__global__ void two_locks_between_warps(int* locks, int* out, int mended) {
  if (threadIdx.x % 32 != 0) return;
  int* word = locks + (mended || threadIdx.x == 32 ? 0 : 1);
  lock(word);
  if (threadIdx.x % 64 == 32) *out += 1;  // finds: race
  unlock(word);
}

// case: --grid 3 --block 64 locks=zeros:i32:40 out=zeros:i32:40
__global__ void a_lock_for_each_bucket(int* locks, int* out) {
  for (int k = 0; k < 20; ++k) {
    int bucket = (threadIdx.x * 7 + k * 3) % 40;
    lock(locks + bucket);
    out[bucket] += 1;
    unlock(locks + bucket);
  }
}

// case: --grid 40 --block 1 ready=zeros:i32:40 out=zeros:i32:40
__global__ void long_chain_of_flags(volatile int* ready, int* out) {
  while (blockIdx.x > 0 && ready[blockIdx.x - 1] == 0) {}
  __threadfence();
  for (int b = 0; b < blockIdx.x; ++b) out[blockIdx.x] += out[b] % 3;
  __threadfence();
  ready[blockIdx.x] = 1;
}
