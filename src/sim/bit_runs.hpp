#pragma once

#include <algorithm>
#include <cstdint>

namespace gridstride::sim {

/// For a bitmap made of `Word`s, calls `visit(index, mask)` for each that the bits from `begin` up to `end` reach.
template <class Word = std::uint64_t, class Visit>
void for_bit_run(std::uint64_t begin, std::uint64_t end, Visit visit) {
  constexpr std::uint64_t width = 8 * sizeof(Word);
  while (begin < end) {
    const std::uint64_t count = std::min(width - begin % width, end - begin);
    visit(begin / width, static_cast<Word>(~Word{0} >> (width - count) << (begin % width)));
    begin += count;
  }
}

}  // namespace gridstride::sim
