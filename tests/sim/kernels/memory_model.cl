// OpenCL's own rules: a barrier's flags, group copies, and the atomics of 2.0.

// case: --grid 1 --block 8 g=zeros:i32:8 out=zeros:i32:8
kernel void barrier_for_local_memory(global int* g, global int* out, int mended) {
  g[get_local_id(0)] = 1;
  barrier(mended ? CLK_GLOBAL_MEM_FENCE : CLK_LOCAL_MEM_FENCE);
  out[get_local_id(0)] = g[7 - get_local_id(0)];  // finds: race
}

// case: --grid 1 --block 64 s=64 out=zeros:i32:64
kernel void barrier_for_global_memory(local int* s, global int* out, int mended) {
  s[get_local_id(0)] = 1;
  barrier(CLK_GLOBAL_MEM_FENCE | (mended ? CLK_LOCAL_MEM_FENCE : 0));
  out[get_local_id(0)] = s[63 - get_local_id(0)];  // finds: race
}

// case: --grid 2 --block 40 g=iota:i32:40 s=40 out=zeros:i32:80
kernel void barrier_in_place_of_the_wait(global const int* g, local int* s, global int* out, int mended) {
  event_t copied = async_work_group_copy(s, g, 40, 0);
  if (mended) wait_group_events(1, &copied);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = s[get_local_id(0)];  // finds: race
  wait_group_events(1, &copied);
}

// case: --grid 1 --block 8 g=iota:f32:64x4 s=16 out=zeros:f32:8x4
kernel void waits_for_the_other_buffer(global const float4* g, local float4* s, global float4* out, int mended) {
  event_t events[2] = {async_work_group_strided_copy(s, g, 8, 8, 0), async_work_group_copy(s + 8, g, 8, 0)};
  wait_group_events(1, events + 1 - mended);
  out[get_local_id(0)] = s[7 - get_local_id(0)];  // finds: race
  wait_group_events(2, events);
}

// case: --grid 1 --block 8 s=8 out=zeros:i32:8
kernel void source_written_too_late_or_too_soon(local int* s, global int* out, int mended) {
  s[get_local_id(0)] = 1;
  if (mended) barrier(CLK_LOCAL_MEM_FENCE);
  event_t copied = async_work_group_copy(out, s, 8, 0);  // finds: race
  if (!mended) s[get_local_id(0)] = 2;  // finds: race
  wait_group_events(1, &copied);
}

// case: --grid 1 --block 8 g=iota:i32:8 s=8
kernel void copy_with_no_wait(global const int* g, local int* s, int mended) {
  event_t copied = async_work_group_copy(s, g, 8, 0);  // finds: group-copy
  if (mended) wait_group_events(1, &copied);
}

// case: --grid 1 --block 8 g=iota:i32:8 s=8
kernel void a_copy_for_each_thread(global const int* g, local int* s, int mended) {
  size_t i = mended ? 0 : get_local_id(0);
  event_t copied = async_work_group_copy(s + i, g + i, 1, 0);  // finds: group-copy
  wait_group_events(1, &copied);
}

// case: --grid 1 --block 8 g=iota:i32:8 s=8
kernel void event_that_no_copy_returned(global const int* g, local int* s, int mended) {
  event_t copied = 0;
  if (mended) copied = async_work_group_copy(s, g, 8, copied);
  wait_group_events(1, &copied);  // finds: group-copy
}

// case: --grid 1 --block 2 v=ones:i32:1 out=zeros:i32:1
kernel void swap_that_fails_only_reads(global int* v, global int* out, int mended) {
  if (get_local_id(0) == 1) atomic_cmpxchg(v, mended ? -1 : 1, 9);
  if (get_local_id(0) == 0) *out = *v;  // finds: race
}

// case: --grid 4 --block 2 lock=zeros:i32:1 out=zeros:i32:1
kernel void lock_with_orders(global atomic_int* lock, global int* out, int mended) {
  while (atomic_exchange_explicit(lock, 1, mended ? memory_order_acquire : memory_order_relaxed) != 0) {}
  *out += 1;  // finds: missing-fence
  atomic_store_explicit(lock, 0, memory_order_release, memory_scope_device);
}

// case: --grid 2 --block 8 out=zeros:u32:1
kernel void atomic_for_the_group(global atomic_uint* out, int mended) {
  memory_scope scope = mended ? memory_scope_device : memory_scope_work_group;
  atomic_fetch_add_explicit(out, 1, memory_order_relaxed, scope);  // finds: race
}

// case: --grid 1 --block 40 s=40 out=zeros:i32:40
kernel void group_functions_order_nothing(local int* s, global int* out, int mended) {
  s[get_local_linear_id()] = 1;
  int sum = work_group_reduce_add(1) + sub_group_reduce_add(1);
  if (mended) work_group_barrier(CLK_LOCAL_MEM_FENCE);
  out[get_local_id(0)] = s[get_local_id(0) ^ 1] + sum;  // finds: race
}

struct Padded {
  int a;
  char b[2];
};

// case: --grid 1 --block 1 records=zeros:u8:16 out=zeros:i32:1
kernel void rows_and_members(global struct Padded* records, global int* out, int mended) {
  local int tile[4][4];
  struct Padded own = {1, {2, 3}};
  global int* rows[2] = {out, out};
  tile[0][4 - mended] = 1;  // finds: out-of-bounds
  records->b[2 - mended] = 1;  // finds: out-of-bounds
  rows[1][mended * 0] = own.b[2 - mended];  // finds: out-of-bounds
}

// case: --grid 1 --block 1 v=ones:f32:8 out=zeros:f32:1
kernel void read_that_is_discarded(global const float* v, global float* out, int mended) {
  *out = select(1.f, v[8 - mended], 0);  // finds: out-of-bounds
  vload4(2 - mended, v);  // finds: out-of-bounds
}

// case: --grid 1 --block 1 out=zeros:f32:4
kernel void part_of_a_vector(global float4* out, int mended) {
  float4 v;
  v.xzw = 4.2f;  // finds: uninitialized
  if (mended) v.y = 1;
  *out = sqrt(v);
}
