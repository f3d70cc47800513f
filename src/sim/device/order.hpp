#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

// Happens-before between the host and the work in streams and graphs, by vector clocks.
namespace gridstride::sim {

/// One piece of work. A chain is a sequence of work in which each piece waits for the one before it.
struct Moment {
  std::size_t chain = 0;
  std::uint64_t time = 0;
};

/// All the work that something has waited for: the latest time on each chain.
class Clock {
 public:
  bool covers(Moment moment) const { return moment.chain < times_.size() && moment.time <= times_[moment.chain]; }

  void join(const Clock& other) {
    times_.resize(std::max(times_.size(), other.times_.size()));
    std::transform(other.times_.begin(), other.times_.end(), times_.begin(), times_.begin(),
                   [](std::uint64_t a, std::uint64_t b) { return std::max(a, b); });
  }

  void raise(Moment moment) {
    times_.resize(std::max(times_.size(), moment.chain + 1));
    times_[moment.chain] = std::max(times_[moment.chain], moment.time);
  }

  /// For the clock of all work so far: adds a piece that waits for `after`, which then covers it. The piece continues
  /// any chain that it has wholly waited for, so clocks are as long as the program is concurrent, however many streams
  /// and graphs it makes.
  Moment add_work(Clock& after) {
    std::size_t chain = 0;
    while (chain < times_.size() && !after.covers({chain, times_[chain]})) ++chain;
    const Moment moment{chain, chain < times_.size() ? times_[chain] + 1 : 1};
    raise(moment);
    after.raise(moment);
    return moment;
  }

 private:
  std::vector<std::uint64_t> times_;
};

}  // namespace gridstride::sim
