#pragma once

#include <array>
#include <memory>
#include <vector>

#include "sim/sparse_map.hpp"

namespace gridstride::sim {

/// One access to one word. All zeros is none.
struct Record {
  std::uint64_t thread : 10;
  std::uint64_t bytes : 4;      ///< one bit each
  std::uint64_t is_atomic : 1;  ///< or as good as one: a volatile read, or a volatile write after a fence
  std::uint64_t block_scope : 1;
  std::uint64_t site : 13;  ///< stands for its line
  std::uint64_t time : 35;
};

/// The records of some memory's four-byte words. Each word has a few slots, and a slot takes room only in those lines
/// of 32 words that use it, so most words cost one or two records.
class Shadow {
 public:
  static constexpr int line_words = 32;
  /// Four for writes, so that each byte can have a writer of its own.
  enum Slot : std::uint8_t { first_read = 0, read_slots = 2, first_write = 2, write_slots = 4 };

  using Plane = std::array<Record, line_words>;
  using Line = std::array<Plane*, read_slots + write_slots>;

  /// It is valid until the next is asked for.
  class Word {
   public:
    Word(Shadow& owner, Line& line, int index) : owner_(owner), line_(line), index_(index) {}

    Record operator[](int slot) const { return line_[slot] != nullptr ? (*line_[slot])[index_] : Record{}; }
    void set(int slot, Record record) const {
      if (line_[slot] == nullptr && record.bytes == 0) return;
      owner_.plane(line_, slot)[index_] = record;
    }

   private:
    Shadow& owner_;
    Line& line_;
    int index_;
  };

  Line& line(int region, std::int64_t word) { return lines_.at(region, word >> 5); }
  Word word(int region, std::int64_t word) { return {*this, line(region, word), static_cast<int>(word & 31)}; }

  Plane& plane(Line& line, int slot) {
    if (line[slot] == nullptr) line[slot] = &new_plane();
    return *line[slot];
  }

  void clear() {
    lines_.clear();
    used_ = 0;
  }

 private:
  static constexpr std::size_t chunk_planes = 64;

  Plane& new_plane() {
    if (used_ == chunks_.size() * chunk_planes)
      chunks_.push_back(std::make_unique_for_overwrite<std::array<Plane, chunk_planes>>());
    Plane& plane = (*chunks_[used_ / chunk_planes])[used_ % chunk_planes];
    ++used_;
    // In parts, since a compiler clears a whole one with an instruction that is slow to start.
    constexpr std::array<Record, 8> none{};
#pragma GCC unroll 4
    for (std::size_t first = 0; first < line_words; first += none.size()) std::ranges::copy(none, &plane[first]);
    return plane;
  }

  SparseMap<Line> lines_;
  std::vector<std::unique_ptr<std::array<Plane, chunk_planes>>> chunks_;
  std::size_t used_ = 0;
};

}  // namespace gridstride::sim
