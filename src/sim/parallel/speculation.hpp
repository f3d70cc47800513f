#pragma once

#include <functional>
#include <vector>

#include "sim/machine/machine.hpp"
#include "sim/parallel/ledger.hpp"
#include "sim/sparse_map.hpp"

namespace gridstride::sim {

/// An atomic whose result nothing uses, and which can therefore wait until those of all earlier blocks have been made.
struct Reduction {
  std::byte* place;
  std::uint64_t value;
  const Instruction* instruction;
};

void make_reductions(const std::vector<Reduction>& reductions);

/// One core's record of what its blocks do to global memory, while other cores run other blocks. Any of it may throw
/// OutOfOrder.
class Speculation {
 public:
  /// `drain` makes the reductions so far, when they grow too many.
  Speculation(Ledger& ledger, const Memory& memory, std::function<void()> drain)
      : ledger_(ledger), memory_(memory), drain_(std::move(drain)) {}

  /// Comes before every access to global memory. True if it is a reduction, and has been put off.
  bool defers(const Access& access);
  /// These two stand in for that, where bytes are reached in another way.
  void read(int region, std::int64_t begin, std::int64_t end);
  void write(int region, std::int64_t begin, std::int64_t end);

  /// Whether, as far as any core has seen, the region is only read, or only reduced into.
  bool cannot_race(int region) const {
    return region < std::ssize(regions_) && regions_[region].uses != 0 &&
           (regions_[region].uses & Account::writes) == 0 && regions_[region].account->care == Care::one_use;
  }

  /// Called now and then. A block that has read a value out of order may never end, so it is checked on the way.
  void poll();
  void finish_block();
  /// Claims what an unfinished block has written, so that it can be undone.
  void abandon_block();

  std::vector<Reduction> reductions;

 private:
  using Line = std::array<Account::Sector, 4>;

  struct Known {
    Account* account = nullptr;
    unsigned uses = 0;
  };

  Account& account_for(int region, unsigned use);
  void mark(int region, std::int64_t begin, std::int64_t end, std::uint32_t Account::Sector::* use);
  void defer(const Access& access, Account& account);
  void claim(bool is_final);

  Ledger& ledger_;
  const Memory& memory_;
  std::function<void()> drain_;
  std::vector<Known> regions_;
  SparseMap<Line> touched_;            ///< by the running block
  std::vector<std::uint32_t> recent_;  ///< by a hash of the place: where its last reduction may be
  std::uint64_t polls_ = 0;
};

}  // namespace gridstride::sim
