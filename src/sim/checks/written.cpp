#include "sim/checks/written.hpp"

#include <set>

#include "core/numbers.hpp"
#include "sim/machine/faults.hpp"

namespace gridstride::sim {
namespace {

constexpr std::size_t most_gaps = 4;

}  // namespace

void WrittenCheck::accessed(const Access& access) {
  const Region& region = machine_.memory.regions[access.region];
  if (region.space != Space::global) return;
  const bool checks = access.form.kind != AccessKind::write && region.starts_unset;
  const bool writes = access.form.kind != AccessKind::read;
  if (!checks && !writes) return;
  if (access.region >= std::ssize(global_)) writing_lines_.resize(access.region + 1), global_.resize(access.region + 1);
  Bits& bits = global_[access.region];
  if (bits.empty()) bits.resize(ceil_div(region.bytes, 64));
  if (writes) writing_lines_[access.region] = access.line;

  // An access is aligned, so its bits lie in one word. A read is accepted if any of its bytes is set, because
  // structures are copied with their padding.
  const std::uint64_t run = (std::uint64_t{1} << access.form.bytes()) - 1;
  for (const int lane : Lanes{access.lanes}) {
    const std::uint64_t byte = access.offsets[lane];
    std::uint64_t& word = bits[byte / 64];
    if (checks && ((word >> (byte % 64)) & run) == 0) [[unlikely]] {
      report_unset(access.warp, access.line, access.region, access.form, lane, access.offsets[lane]);
    }
    if (writes && !has(access.failed, lane)) word |= run << (byte % 64);
  }
}

std::vector<WrittenCheck::Output> WrittenCheck::outputs() const {
  std::vector<Output> outputs;
  std::set<int> listed;  // one array may be two arguments
  for (const int index : machine_.memory.buffer_regions) {
    if (!listed.insert(index).second) continue;
    const Region& region = machine_.memory.regions[index];
    const Bits& bits = global_[index];
    if (bits.empty() && !region.starts_unset) continue;
    const Elements elements(region, 1);
    outputs.push_back({{region.layout.name, elements.count()}, region.starts_unset, writing_lines_[index]});
    Coverage& output = outputs.back().coverage;
    for (std::int64_t element = 0; element < output.elements; ++element) {
      bool written = false;
      for (std::int64_t byte = element * elements.bytes();
           !written && !bits.empty() && byte < (element + 1) * elements.bytes(); ++byte) {
        written = ((bits[byte / 64] >> (byte % 64)) & 1) != 0;
      }
      if (written) continue;
      ++output.unwritten;
      if (!output.gaps.empty() && output.gaps.back()[1] == element - 1) {
        output.gaps.back()[1] = element;
      } else if (output.gaps.size() < most_gaps) {
        output.gaps.push_back({element, element});
      }
    }
  }
  return outputs;
}

}  // namespace gridstride::sim
