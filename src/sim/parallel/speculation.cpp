#include "sim/parallel/speculation.hpp"

#include <cstring>

#include "sim/bit_runs.hpp"

namespace gridstride::sim {
namespace {

constexpr std::size_t most_reductions = 1 << 19;
constexpr std::size_t recent_reductions = 1 << 13;
constexpr std::uint64_t first_check = 64;  // polls

template <class T>
void reduce(const Reduction& reduction) {
  T value;
  std::memcpy(&value, reduction.place, sizeof value);
  value = static_cast<T>(reduction.instruction->combine(value, reduction.value, 0));
  std::memcpy(reduction.place, &value, sizeof value);
}

}  // namespace

void make_reductions(const std::vector<Reduction>& reductions) {
  for (const Reduction& reduction : reductions) {
    switch (reduction.instruction->memory.element_bytes) {
      case 1: reduce<std::uint8_t>(reduction); break;
      case 2: reduce<std::uint16_t>(reduction); break;
      case 4: reduce<std::uint32_t>(reduction); break;
      default: reduce<std::uint64_t>(reduction);
    }
  }
}

Account& Speculation::account_for(int region, unsigned use) {
  if (region >= std::ssize(regions_)) regions_.resize(region + 1);
  Known& known = regions_[region];
  if (known.account == nullptr) known.account = &ledger_.account(memory_.regions[region], region);
  if ((use & ~known.uses) != 0) known.account->declare(use);
  known.uses |= use;
  return *known.account;
}

void Speculation::mark(int region, std::int64_t begin, std::int64_t end, std::uint32_t Account::Sector::* use) {
  for_bit_run<std::uint32_t>(begin, end, [&](std::uint64_t sector, std::uint32_t bytes) {
    touched_.at(region, static_cast<std::int64_t>(sector / 4))[sector % 4].*use |= bytes;
  });
}

void Speculation::read(int region, std::int64_t begin, std::int64_t end) {
  if (account_for(region, Account::reads).care != Care::one_use) mark(region, begin, end, &Account::Sector::read);
}

void Speculation::write(int region, std::int64_t begin, std::int64_t end) {
  account_for(region, Account::writes).save(begin, end);
  mark(region, begin, end, &Account::Sector::written);
}

bool Speculation::defers(const Access& access) {
  const MemoryForm& form = access.form;
  const int region = access.region;
  if (form.kind == AccessKind::read) {
    if (account_for(region, Account::reads).care != Care::one_use)
      access.for_runs([&](std::int64_t begin, std::int64_t end) { mark(region, begin, end, &Account::Sector::read); });
    return false;
  }
  // One whose scope is the block races with those of other blocks.
  if (form.is_reduction && !form.block_scope && form.elements == 1 && !form.is_improvised &&
      account_for(region, 0).care != Care::in_place) {
    defer(access, account_for(region, Account::reduces * form.element_bytes));
    return true;
  }
  access.for_runs([&](std::int64_t begin, std::int64_t end) { write(region, begin, end); });
  return false;
}

void Speculation::defer(const Access& access, Account& account) {
  const Instruction& instruction = access.instruction;
  const int bytes = access.form.element_bytes;
  if (account.care != Care::one_use) {
    access.for_runs(
        [&](std::int64_t begin, std::int64_t end) { mark(access.region, begin, end, &Account::Sector::reduced); });
  }
  recent_.resize(recent_reductions);
  const Row& values = access.warp.read(instruction.operands[1]);
  for (const int lane : Lanes{access.lanes}) {
    const std::int64_t offset = access.offsets[lane];
    std::byte* const place = account.data + offset;
    std::uint32_t& recent = recent_[reinterpret_cast<std::uintptr_t>(place) / 4 % recent_reductions];
    if (access.form.is_associative && recent < reductions.size()) {
      Reduction& last = reductions[recent];
      if (last.place == place && last.instruction->combine == instruction.combine) {
        last.value = instruction.combine(last.value, values[lane], 0);
        continue;
      }
    }
    account.save(offset, offset + bytes);
    recent = reductions.size();
    reductions.push_back({place, values[lane], &instruction});
  }
  if (reductions.size() >= most_reductions) drain_();
}

void Speculation::claim(bool is_final) {
  for (auto& [region, slot, line, sectors] : touched_.entries()) {
    for (int index = 0; index < std::ssize(sectors); ++index) {
      Account::Sector& sector = sectors[index];
      if ((sector.reduced & (sector.read | sector.written)) != 0) throw OutOfOrder{region};
      if (!regions_[region].account->claim(4 * line + index, sector, is_final)) throw OutOfOrder{};
    }
  }
}

void Speculation::poll() {
  if (ledger_.is_abandoned) throw Abandoned{};
  ++polls_;
  if (polls_ >= first_check && std::has_single_bit(polls_)) claim(false);
}

void Speculation::finish_block() {
  claim(true);
  touched_.clear();
  polls_ = 0;
  if (ledger_.is_abandoned) throw Abandoned{};
}

void Speculation::abandon_block() {
  for (auto& [region, slot, line, sectors] : touched_.entries()) {
    for (int index = 0; index < std::ssize(sectors); ++index)
      regions_[region].account->claim(4 * line + index, sectors[index], true);
  }
}

}  // namespace gridstride::sim
