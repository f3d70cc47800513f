#pragma once

#include "backends/plans/histogram.hpp"

namespace gridstride::cpu {

/// Whether the plan counts one array of bytes whose rows are dense, or are the channels of dense pixels.
bool can_count_bytes(const HistogramPlan& plan);

/// Counts the 256 values, and only then looks for their bins. Adds to the plan's results.
void count_bytes(const HistogramPlan& plan);

/// Where a slot of one row lies in the plan's results.
template <class Total>
Total& result_at(const HistogramPlan& plan, std::int64_t row, std::int64_t slot) {
  if (slot < plan.bins) return plan.counts.data<Total>()[row * plan.bins + slot];
  return plan.outside.data<Total>()[row * outside_slots + slot - plan.bins];
}

}  // namespace gridstride::cpu
