// Counts into millions of bins without a global atomic for each sample. Those reach a ninth of the memory bandwidth.
//
// The slots are cut into buckets that fit in shared memory. `partition` sorts each tile of samples by bucket, and
// writes only each one's 16-bit place in its bucket. `count_buckets` then reads one bucket's run from every tile.

#include "backends/cuda/histogram/kernels/dialect.cuh"

#include "backends/gpu/histogram/kernels/tasks.h"

constexpr int tile_size = THREADS * SAMPLES_PER_THREAD;
constexpr int packs_per_thread = SAMPLES_PER_THREAD / VECTOR;
constexpr u32 bucket_size = 1 << BUCKET_BITS;
constexpr int keys_per_load = 8;

// One pass of both kernels, over as many tiles as the scratch memory holds.
struct Round {
  i64 first_tile;
  int tiles;
  int buckets;
  int column_bits;  // a bucket has 2^column_bits counters, so that few lanes of a warp collide
  u16* keys;        // tiles x tile_size
  u16* starts;      // tiles x (buckets + 1)
  u64* totals;      // one a bucket, zero at first
};

// An exclusive prefix sum over the block, of two counts in each thread.
__device__ uint2 exclusive_scan(uint2 own, u32* warp_sums) {
  const u32 lane = threadIdx.x % warp_size;
  const u32 warp = threadIdx.x / warp_size;
  u32 through_own = own.x + own.y;
  for (int step = 1; step < warp_size; step *= 2) {
    const u32 earlier = __shfl_up_sync(all_lanes, through_own, step);
    if (lane >= step) through_own += earlier;
  }
  if (lane == warp_size - 1) warp_sums[warp] = through_own;
  __syncthreads();
  u32 before = lane < warp ? warp_sums[lane] : 0;
  for (int step = warp_size / 2; step > 0; step /= 2) before += __shfl_xor_sync(all_lanes, before, step);
  return {before + through_own - own.x - own.y, before + through_own - own.y};
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    partition(EACH_ARRAY(ARRAY_PARAMETER) Walk walk, Rules rules, Tasks tasks, Total* counts, Total* outside,
              const u8* global_tables, Round round) {
  __shared__ __align__(16) u16 sorted[tile_size];
  __shared__ uint2 counts_in_tile[THREADS];
  __shared__ uint2 next_places[THREADS];
  __shared__ u32 warp_sums[THREADS / warp_size];
  const u8* tables = stage_tables(global_tables, &tasks, shared_memory);
  counts_in_tile[threadIdx.x] = {0, 0};
  __syncthreads();

  const auto slot_of = [&](const Pack& pack, int element) {
    return slot_at(place_of(&pack, element, &rules, tables), tasks.bins);
  };
  const auto increment = [&](uint2* counters, u32 slot) {
    const u32 column = threadIdx.x % (1 << round.column_bits);
    return atomicAdd(reinterpret_cast<u32*>(counters) + column + (slot / bucket_size << round.column_bits), 1);
  };
  const Cursor row = at_row({EACH_ARRAY(ARRAY_ARGUMENT)}, &walk, 0);
  const int head = unaligned_head(row, &walk);
  const i64 packs = (walk.length - head) / VECTOR;
  u32 bucket_total = 0;

  for (int tile = blockIdx.x; tile < round.tiles; tile += gridDim.x) {
    // Count the tile's samples in each bucket. A short tile is filled up with samples of a bucket after the last.
    const i64 first = (round.first_tile + tile) * (tile_size / VECTOR) + threadIdx.x;
    const int packs_left = min(packs - first, i64{tile_size});
    u32 slots[SAMPLES_PER_THREAD];
#pragma unroll
    for (int k = 0; k < packs_per_thread; ++k) {
      const bool present = k * THREADS < packs_left;
      const Pack pack = present ? load_pack(at_sample(row, &walk, head + (first + k * THREADS) * VECTOR)) : Pack{};
#pragma unroll
      for (int element = 0; element < VECTOR; ++element) {
        const u32 slot = slot_of(pack, element);
        slots[k * VECTOR + element] = present ? slot : round.buckets * bucket_size;
        increment(counts_in_tile, slots[k * VECTOR + element]);
      }
    }
    __syncthreads();

    next_places[threadIdx.x] = exclusive_scan(counts_in_tile[threadIdx.x], warp_sums);
    counts_in_tile[threadIdx.x] = {0, 0};
    __syncthreads();
    if (threadIdx.x <= round.buckets) {
      const auto start_of = [&](u32 bucket) {
        return reinterpret_cast<u32*>(next_places)[bucket << round.column_bits];
      };
      round.starts[tile * (round.buckets + 1) + threadIdx.x] = start_of(threadIdx.x);
      if (threadIdx.x < round.buckets) bucket_total += start_of(threadIdx.x + 1) - start_of(threadIdx.x);
    }
    __syncthreads();

    // All the places are claimed before any is filled, so that no claim waits for a store.
#pragma unroll
    for (u32& slot : slots) slot = increment(next_places, slot) << 16 | slot % bucket_size;
#pragma unroll
    for (const u32 place_and_key : slots) sorted[place_and_key >> 16] = place_and_key;
    __syncthreads();

    auto* const into = reinterpret_cast<uint4*>(round.keys + static_cast<i64>(tile) * tile_size);
#pragma unroll
    for (int k = 0; k < SAMPLES_PER_THREAD / keys_per_load; ++k) {
      into[k * THREADS + threadIdx.x] = reinterpret_cast<const uint4*>(sorted)[k * THREADS + threadIdx.x];
    }
  }
  if (bucket_total != 0) atomicAdd(round.totals + threadIdx.x, static_cast<u64>(bucket_total));

  if (round.first_tile == 0 && blockIdx.x == 0 && threadIdx.x < walk.length - packs * VECTOR) {
    const i64 loose = threadIdx.x < head ? threadIdx.x : threadIdx.x + packs * VECTOR;
    add_global(result_at({counts, outside}, tasks.bins, 0, slot_of(load_sample(at_sample(row, &walk, loose)), 0)), 1);
  }
}

// Counts the keys from `start` to `end` of one tile with a team of threads, in aligned loads that may reach past both.
__device__ void count_run(const u16* tile, u32 start, u32 end, u32 rank, u32 team, u32* counters) {
  constexpr int in_flight = 4;
  for (u32 first = start / keys_per_load + rank; first * keys_per_load < end; first += in_flight * team) {
    uint4 loaded[in_flight];
#pragma unroll
    for (int k = 0; k < in_flight; ++k) {
      if ((first + k * team) * keys_per_load < end) loaded[k] = reinterpret_cast<const uint4*>(tile)[first + k * team];
    }
#pragma unroll
    for (int k = 0; k < in_flight; ++k) {
      const u32 position = (first + k * team) * keys_per_load;
      if (position >= end) break;
      const u32 pairs[] = {loaded[k].x, loaded[k].y, loaded[k].z, loaded[k].w};
#pragma unroll
      for (int j = 0; j < keys_per_load; ++j) {
        const u32 key = pairs[j / 2] >> (j % 2 * 16) & 0xffff;
        atomicAdd(counters + (position + j - start < end - start ? key : bucket_size), 1);
      }
    }
  }
}

// The buckets' costs are laid end to end, and each block takes an equal stretch, however the samples are spread.
extern "C" __global__ void __launch_bounds__(1024) count_buckets(Round round, i64 bins, Total* counts, Total* outside) {
  auto* const counters = reinterpret_cast<u32*>(shared_memory);  // the bucket's, and one for keys of other runs
  __shared__ u32 totals[THREADS];
  if (threadIdx.x < round.buckets) totals[threadIdx.x] = round.totals[threadIdx.x];
  for (u32 k = threadIdx.x; k <= bucket_size; k += blockDim.x) counters[k] = 0;
  __syncthreads();

  const auto cost_of = [&](int bucket) { return totals[bucket] == 0 ? 0 : totals[bucket] + u64{32} * round.tiles; };
  u64 all = 0;
  for (int bucket = 0; bucket < round.buckets; ++bucket) all += cost_of(bucket);
  const u64 own_begin = all * blockIdx.x / gridDim.x;
  const u64 own_end = all * (blockIdx.x + 1) / gridDim.x;
  const int tile_bits = 32 - __clz(round.tiles - 1 | 1);

  u64 end = 0;
  for (int bucket = 0; bucket < round.buckets && end < own_end; ++bucket) {
    const u64 begin = end;
    end += cost_of(bucket);
    if (end <= own_begin || end == begin) continue;
    const auto turn_at = [&](u64 cost) { return static_cast<u32>((cost - begin << tile_bits) / (end - begin)); };
    const u32 last_turn = turn_at(min(own_end, end));

    // A team is sized so that an average run is a few loads for each of its threads.
    const u32 team = 1 << 31 - __clz(min(max(totals[bucket] / round.tiles / (4 * keys_per_load), 2), blockDim.x));
    for (u32 turn = turn_at(max(own_begin, begin)) + threadIdx.x / team; turn < last_turn; turn += blockDim.x / team) {
      // Sorted samples put a bucket in a few neighbouring tiles. Reversing the bits deals those out to all its blocks.
      const u32 tile = __brev(turn) >> (32 - tile_bits);
      if (tile >= round.tiles) continue;
      const u16* const run = round.starts + tile * (round.buckets + 1) + bucket;
      count_run(round.keys + static_cast<i64>(tile) * tile_size, run[0], run[1], threadIdx.x % team, team, counters);
    }
    __syncthreads();
    for (u32 k = threadIdx.x; k < bucket_size; k += blockDim.x) {
      if (counters[k] == 0) continue;
      add_global(result_at({counts, outside}, bins, 0, bucket * bucket_size + k), counters[k]);
      counters[k] = 0;
    }
    __syncthreads();
  }
}
