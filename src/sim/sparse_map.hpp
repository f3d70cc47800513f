#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gridstride::sim {

/// A hash map from places in memory, which is quick to empty and to fill again. An insertion may move the values.
template <class Value>
class SparseMap {
 public:
  struct Entry {
    int region = 0;
    std::uint32_t slot = 0;
    std::int64_t index = 0;
    Value value{};
  };

  /// Inserts a value of zeros if there is none.
  Value& at(int region, std::int64_t index) {
    if (last_ == nullptr || last_->index != index || last_->region != region) last_ = &find(region, index);
    return last_->value;
  }

  std::vector<Entry>& entries() { return entries_; }

  void clear() {
    for (const Entry& entry : entries_) slots_[entry.slot] = 0;
    entries_.clear();
    last_ = nullptr;
  }

 private:
  std::uint32_t probe(int region, std::int64_t index) const {
    // Eight neighbours stay neighbours, and so share a cache line.
    const std::uint64_t group = (static_cast<std::uint64_t>(index >> 3) * 64 + region) * 0x9e3779b97f4a7c15 >> 32;
    for (std::uint64_t slot = group * 8 + (index & 7);; slot += 9) {
      const std::uint32_t number = slots_[slot &= slots_.size() - 1];
      if (number == 0 || (entries_[number - 1].index == index && entries_[number - 1].region == region)) return slot;
    }
  }

  Entry& find(int region, std::int64_t index) {
    if (2 * entries_.size() >= slots_.size()) grow();
    const std::uint32_t slot = probe(region, index);
    if (slots_[slot] == 0) {
      entries_.push_back({region, slot, index});
      slots_[slot] = entries_.size();
    }
    return entries_[slots_[slot] - 1];
  }

  void grow() {
    slots_.assign(std::max<std::size_t>(256, 2 * slots_.size()), 0);
    std::uint32_t number = 0;
    for (Entry& entry : entries_) slots_[entry.slot = probe(entry.region, entry.index)] = ++number;
  }

  std::vector<std::uint32_t> slots_;  ///< one more than an entry's position, or 0
  std::vector<Entry> entries_;
  Entry* last_ = nullptr;
};

}  // namespace gridstride::sim
