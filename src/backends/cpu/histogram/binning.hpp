#pragma once

#include <cstdint>

#include "backends/plans/histogram.hpp"

// The histogram's arithmetic on a block of samples, with this processor's widest vectors.
// Each array must have room for a whole number of `loop_group`s.
namespace gridstride::cpu {

/// Gives each key its slot along one dimension: its bin, or the number of bins plus an OutsideSlot.
void find_slots(const BinRule& rule, const void* keys, std::int64_t count, std::uint32_t* slots);

/// Extends slots among `bins` by those of one more dimension, which has `next_bins`.
void join_slots(std::uint64_t* slots, std::uint64_t bins, const std::uint32_t* next, std::uint32_t next_bins,
                std::int64_t count);

/// The values are f32 or f64.
void add_to_survey(DType type, const void* values, std::int64_t count, Survey& survey);

}  // namespace gridstride::cpu
