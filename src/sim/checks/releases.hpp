#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "sim/lanes.hpp"

// Synchronisation through memory, after PTX's release and acquire patterns. A flag is any word that is written
// atomically after a fence: a lock, a ticket counter or a "ready" mark. Where a limit is reached, flags stop being told
// apart, which can hide a race but never invents one.
namespace gridstride::sim {

using Time = std::uint64_t;
/// A word of global memory, or of one block's shared memory.
using Location = std::uint64_t;

/// The flags that a thread has read, itself or through the threads that it has synchronised with, and when.
class Acquired {
 public:
  /// A read acquires nothing until a fence follows it, and then only as far as that fence reaches.
  enum Grade : std::uint8_t { unfenced, within_block, across_blocks };
  using Times = std::array<Time, 3>;

  struct Flag {
    Location location = 0;
    Times read{};  ///< by grade
  };

  bool empty() const { return flags_.empty() && any_flag_[unfenced] == 0; }
  void add(const Flag& flag);
  void join(const Acquired& other);
  /// As `join`, but this thread's own fence is still to come.
  void join_unfenced(const Acquired& other);
  void fence(bool beyond_block);

 private:
  friend class Releases;

  std::vector<Flag> flags_;
  Times any_flag_{};  ///< stands for the flags that there was no room for
};

/// The accesses that a thread knows to be behind a fence: those made before these times.
struct Frontier {
  Time own = 0;
  Time warp = 0;
  Time block = 0;

  void raise(const Frontier& to);
};

/// For readers in the same block, and in other blocks.
using Frontiers = std::array<Frontier, 2>;

/// What has been released through each flag.
class Releases {
 public:
  /// An earlier access.
  struct Query {
    std::int64_t block;
    int thread;
    Time time;
    bool from_same_block;
    Location atomic_write;  ///< where it was, if it was one; otherwise 0
  };

  bool empty() const { return parts_.empty(); }

  /// A thread writes a flag atomically. It passes on what it has acquired itself, and what its block has.
  void release(Location location, std::int64_t block, int thread, Time now, const Frontiers& fenced,
               const Acquired& own, const Acquired& of_block);
  /// A thread reads a word atomically. False if that is no flag.
  bool observe(Location location, Time now, Acquired& into) const;
  bool covers(const Acquired& acquired, Acquired::Grade grade, const Query& access) const;

 private:
  static constexpr Location any_location = 0;

  /// What some lanes of one warp have released.
  struct Part {
    int warp = 0;
    Mask lanes = 0;
    Time first = 0;
    Frontiers fenced{};
  };

  using Key = std::pair<Location, std::int64_t>;

  struct Hash {
    std::size_t operator()(const Key& key) const { return key.first * 0x9e3779b97f4a7c15 + key.second; }
  };

  bool covers(const Acquired::Flag& flag, Acquired::Grade grade, const Query& access) const;

  std::unordered_map<Key, std::vector<Part>, Hash> parts_;  ///< by flag and block
  std::unordered_map<Location, Acquired> passed_on_;        ///< by flag
  bool is_full_ = false;
};

}  // namespace gridstride::sim
