#include "backends/cpu/histogram/bytes.hpp"

#include <array>
#include <atomic>
#include <cstring>

#include "backends/cpu/histogram/binning.hpp"
#include "backends/cpu/histogram/reader.hpp"
#include "backends/plans/folded_rows.hpp"
#include "core/numbers.hpp"
#include "core/parallel.hpp"
#include "gridstride/generate.hpp"

namespace gridstride::cpu {
namespace {

// Neighbours go to different tables, so that in a run of one value no increment waits for the one before.
// With twelve, each table sees one channel only of a pixel that has up to four.
constexpr std::int64_t table_count = 12;
constexpr std::int64_t bytes_per_task = table_count * 32 * kib;

// Tables 4 KiB apart would suffer 4K aliasing between loads and earlier stores.
using Tables = std::array<std::array<std::uint32_t, 256 + 16>, table_count>;

void count_values(const std::uint8_t* bytes, std::int64_t count, Tables& tables) {
  constexpr std::int64_t stretch = 4 * table_count;
  std::int64_t done = 0;
  for (; done + stretch <= count; done += stretch) {
    __builtin_prefetch(bytes + std::min(done + 2 * kib, count));
    // An increment takes two of the processor's address generation units already, so bytes are loaded four at a time.
#pragma GCC unroll 12
    for (std::int64_t first = 0; first < stretch; first += 4) {
      std::uint32_t four = 0;
      std::memcpy(&four, bytes + done + first, sizeof four);
#pragma GCC unroll 4
      for (std::int64_t k = 0; k < 4; ++k) ++tables[(first + k) % table_count][four >> 8 * k & 0xff];
    }
  }
  for (std::int64_t k = 0; done + k < count; ++k) ++tables[k % table_count][bytes[done + k]];
}

std::array<std::uint32_t, 256> slot_of_each_value(const HistogramPlan& plan) {
  const BinRule& rule = plan.rules.front();
  const Array keys = iota({256}, DType::u8).view(*plan.source.plain_type()).astype(rule.key);
  std::array<std::uint32_t, 256> slots{};
  find_slots(rule, keys.data(), 256, slots.data());
  return slots;
}

}  // namespace

bool can_count_bytes(const HistogramPlan& plan) {
  if (!plan.source.plain_type() || size_of(*plan.source.plain_type()) != 1) return false;
  return FoldedRows(plan.source, 4).along.strides.front() == Strides{1};
}

void count_bytes(const HistogramPlan& plan) {
  const FoldedRows folded(plan.source, 4);
  const auto* const bytes = static_cast<const std::uint8_t*>(plan.source.views.front().array->data());
  const std::array<std::uint32_t, 256> slots = slot_of_each_value(plan);
  const std::int64_t length = folded.length();
  const std::int64_t parts = ceil_div(length, bytes_per_task);

  parallel_for(folded.row_count() * parts, [&](std::int64_t task, int) {
    const std::int64_t row = task / parts;
    const std::int64_t begin = task % parts * bytes_per_task;
    Tables tables{};
    count_values(bytes + offset_of(row, folded.rows.shape, folded.rows.strides.front()) + begin,
                 std::min(bytes_per_task, length - begin), tables);

    for (std::int64_t channel = 0; channel < folded.channels; ++channel) {
      for (std::int64_t value = 0; value < 256; ++value) {
        std::int64_t count = 0;
        for (std::int64_t k = channel; k < table_count; k += folded.channels) count += tables[k][value];
        if (count == 0) continue;
        std::atomic_ref(result_at<std::int64_t>(plan, row * folded.channels + channel, slots[value])) += count;
      }
    }
  });
}

}  // namespace gridstride::cpu
