#include "sim/device/byte_set.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "sim/bit_runs.hpp"

namespace gridstride::sim {
namespace {

void append(Runs& runs, Run run) {
  if (run.size() <= 0) return;
  if (runs.empty() || runs.back().end < run.begin) return runs.push_back(run);
  runs.back().end = std::max(runs.back().end, run.end);
}

Run overlap(Run a, Run b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

}  // namespace

Runs normalised(Runs runs) {
  if (!std::ranges::is_sorted(runs, {}, &Run::begin)) std::ranges::stable_sort(runs, {}, &Run::begin);
  Runs joined;
  for (const Run run : runs) append(joined, run);
  return joined;
}

std::optional<std::int64_t> first_common(const Runs& a, const Runs& b) {
  if (a.size() > b.size()) return first_common(b, a);
  for (const Run run : a) {
    const auto next = std::ranges::upper_bound(b, run.begin, {}, &Run::end);
    if (next != b.end() && next->begin < run.end) return std::max(run.begin, next->begin);
  }
  return std::nullopt;
}

Runs gaps_in(const Runs& runs, Run whole) {
  Runs gaps;
  for (const Run run : runs) {
    append(gaps, overlap({whole.begin, run.begin}, whole));
    whole.begin = std::max(whole.begin, run.end);
  }
  append(gaps, whole);
  return gaps;
}

std::uint64_t ByteSet::bits_of(std::int64_t word) const {
  const auto found = pages_.find(word * 64 / page_bytes);
  return found == pages_.end() ? 0 : found->second[word % (page_bytes / 64)];
}

void ByteSet::insert_apart(Run run) {
  if (run.size() > main_.size()) std::swap(run, main_);
  set_bits(run);
}

void ByteSet::set_bits(Run run) {
  if (run.size() <= 0) return;
  if (!recent_) recent_ = std::make_unique<decltype(recent_)::element_type>();
  for_bit_run(run.begin, run.end, [&](std::uint64_t word, std::uint64_t mask) {
    const auto number = static_cast<std::int64_t>(word / (page_bytes / 64));
    auto& [known, page] = (*recent_)[(number ^ number >> 8) & 255];
    if (page == nullptr || known != number) page = &pages_[known = number];
    (*page)[word % (page_bytes / 64)] |= mask;
  });
}

void ByteSet::erase(Run run) {
  if (overlap(run, main_).size() > 0) {
    const Run after{run.end, main_.end};
    main_.end = std::max(main_.begin, run.begin);
    if (after.size() > 0) insert_apart(after);
  }
  for (auto page = pages_.lower_bound(run.begin / page_bytes);
       page != pages_.end() && page->first * page_bytes < run.end; ++page) {
    const Run part = overlap(run, {page->first * page_bytes, (page->first + 1) * page_bytes});
    for_bit_run(part.begin, part.end,
                [&](std::int64_t word, std::uint64_t mask) { page->second[word % (page_bytes / 64)] &= ~mask; });
  }
}

bool ByteSet::has_any(Run run) const {
  if (overlap(run, main_).size() > 0) return true;
  std::uint64_t found = 0;
  for_bit_run(run.begin, run.end, [&](std::int64_t word, std::uint64_t mask) { found |= bits_of(word) & mask; });
  return found != 0;
}

bool ByteSet::has_all(Run run) const {
  std::uint64_t missing = 0;
  for (const Run part : {overlap(run, {0, main_.begin}), overlap(run, {main_.end, INT64_MAX})})
    for_bit_run(part.begin, part.end, [&](std::int64_t word, std::uint64_t mask) { missing |= ~bits_of(word) & mask; });
  return missing == 0;
}

Runs ByteSet::runs(Run within) const {
  if (has_all_at_a_glance(within)) return {within};
  Runs runs;
  for (auto page = pages_.lower_bound(within.begin / page_bytes);
       page != pages_.end() && page->first * page_bytes < within.end; ++page) {
    std::int64_t first = page->first * page_bytes;
    for (std::uint64_t bits : page->second) {
      while (bits != 0) {
        const int begin = std::countr_zero(bits);
        const int end = begin + std::countr_one(bits >> begin);
        append(runs, overlap({first + begin, first + end}, within));
        bits = end == 64 ? 0 : bits >> end << end;
      }
      first += 64;
    }
  }
  const Run main = overlap(main_, within);
  runs.insert(std::ranges::upper_bound(runs, main.begin, {}, &Run::begin), main);
  return normalised(std::move(runs));
}

}  // namespace gridstride::sim
