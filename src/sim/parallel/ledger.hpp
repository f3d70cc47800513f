#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "sim/checks/zeroed.hpp"
#include "sim/code.hpp"

namespace gridstride::sim {

/// Thrown where running the blocks side by side might not give the result of running them in order.
struct OutOfOrder {
  int region = 0;  ///< if not 0, more care with this region may be enough
};

/// Thrown on the other cores, once one has given up.
struct Abandoned {};

/// How much is recorded of a region's accesses. Each step costs more time, and admits more kernels.
enum class Care : std::uint8_t {
  one_use,   ///< it is only read, or only written, or only reduced into, and so only writes need a record
  by_byte,   ///< its bytes differ in their use
  in_place,  ///< a block also uses the bytes that it reduces into, so that no reduction can be deferred
};

/// What all the cores have done to one region of global memory.
class Account {
 public:
  /// A reduction has one bit for each size, since those of two sizes cannot be combined.
  enum Use : std::uint8_t { reads = 1, writes = 2, reduces = 4 };

  /// What a block did to the 32 bytes of a sector, one bit each.
  struct Sector {
    std::uint32_t read = 0;
    std::uint32_t written = 0;
    std::uint32_t reduced = 0;
    std::uint32_t claimed = 0;
  };

  Account(const Region& region, int number, Care how, bool keeps_originals);

  /// Throws if the region needs more care for this use, beside those that it has had.
  void declare(unsigned use);

  /// False if another block has used one of these bytes, unless both only read it or both only reduced into it.
  /// A block that is still running claims only what it has written, since it may yet write what it has read.
  bool claim(std::int64_t index, Sector& sector, bool is_final);

  /// Comes before a write.
  void save(std::int64_t begin, std::int64_t end) {
    for (std::int64_t page = begin / page_bytes; pages_ && page * page_bytes < end; ++page) {
      if (std::atomic_ref(pages_[page]).load(std::memory_order_acquire) < Page::zeros) save_page(page);
    }
  }
  void restore() const;

  std::byte* const data;
  const Care care;

 private:
  static constexpr std::int64_t page_bytes = 4096;
  enum class Page : std::uint8_t { untouched, being_saved, zeros, saved };

  void save_page(std::int64_t page);

  std::int64_t bytes_;
  int number_;
  std::atomic<unsigned> uses_ = 0;
  /// A word for each sector. A byte's bit is set in the low half by a read, in the high half by a reduction, and in
  /// both by a write.
  Zeroed<std::uint64_t> claims_;
  Zeroed<Page> pages_;
  Zeroed<std::byte> originals_;
};

/// The accounts of one attempt at a launch.
class Ledger {
 public:
  struct Plan {
    Care least = Care::one_use;
    std::map<int, Care> by_region;

    Care care_of(int region) const;
  };

  Ledger(const Plan& plan, bool keeps_originals) : plan_(plan), keeps_originals_(keeps_originals) {}

  Account& account(const Region& region, int number);
  /// Undoes every write, if the originals were kept.
  void restore() const;

  std::atomic<bool> is_abandoned = false;

 private:
  const Plan& plan_;
  bool keeps_originals_;
  std::mutex mutex_;
  std::map<int, Account> accounts_;
};

}  // namespace gridstride::sim
