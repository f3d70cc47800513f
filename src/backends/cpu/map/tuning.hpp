#pragma once

#include <cstdint>

namespace gridstride::cpu {

struct MapTuning {
  std::int64_t block_bytes;            ///< of one step's values
  std::int64_t streaming_block_bytes;  ///< the same, for a cheap expression on dense arrays
  double streaming_cost;               ///< below which an expression is cheap
  std::int64_t tile_side;              ///< elements, for a transposed input
  double task_cost;  ///< elements times the expression's cost, so that a task outlasts waking a thread
};

// With small blocks the processor runs ahead into the next block's loads while it computes. On one Cascade Lake core,
// sqrt(x*x + w*w)*2 + 1 on 16 million floats took 26, 29, 35 and 38 ms in blocks of 512, 1024, 2048 and 4096 bytes.
// Software prefetch gained nothing.
inline constexpr MapTuning map_tuning{
    .block_bytes = 4096, .streaming_block_bytes = 512, .streaming_cost = 30, .tile_side = 64, .task_cost = 500'000};

}  // namespace gridstride::cpu
