#pragma once

#include <deque>
#include <map>
#include <vector>

#include "sim/checks/zeroed.hpp"
#include "sim/machine/observer.hpp"

namespace gridstride::sim {

/// Finds the races of one cluster in which one side is an asynchronous copy or product, or another block's thread.
///
/// Such work is done when it is issued, but on behalf of an *agent*: one of the issuing warp's queues, or the mbarrier
/// that it completes on. Each warp has a vector clock over all the agents, and only a wait advances an agent's entry.
/// Clocks are a warp's, so what one lane releases or acquires counts for all 32. That can hide a race, but invents
/// none.
class InFlight {
 public:
  using Time = std::uint32_t;
  /// By agent: its accesses before this time have happened.
  using Clock = std::vector<Time>;

  /// A warp's agents.
  enum Queue : std::uint8_t { threads, copies, bulk_reads, bulk_writes, products, queues };

  /// One access. All zeros is none.
  struct Record {
    Time time = 0;
    int line = 0;
    std::uint16_t agent = 0;
    std::uint16_t bytes : 4 = 0;  ///< of its word, one bit each
    std::uint16_t is_atomic : 1 = 0;
    std::uint16_t lane : 5 = 0;
  };

  InFlight(Machine& machine, std::vector<std::int64_t> blocks);

  int agent(const Warp& warp, Queue queue) const { return agent(rank, warp.number, queue); }
  int add_mbarrier();
  Record now(const Warp& warp, int lane, int line) const;
  bool happens_before(const Record& earlier, const Warp& warp, int lane) const;

  void release(const Warp& warp, Clock& into);
  void acquire(const Warp& warp, const Clock& from);
  /// Lets whoever acquires `into` count all that the agent has been given so far as done.
  void complete(int agent, Clock& into);

  void commit(const Warp& warp, Queue queue);
  /// For all but the latest `pending` groups that each active lane has committed.
  void wait(const Warp& warp, Queue queue, std::uint64_t pending);
  /// For the first `groups` groups of products of a warp in the same block.
  void wait_for_products(const Warp& warp, int other_warp, std::int64_t groups);
  void fence_proxy(const Warp& warp);

  void accessed(const Access& access);
  void arrived(const Warp& warp, int name) { release(warp, members_[rank].arrivals[name]); }
  void passed_barrier(const Passage& passage);
  void synchronised(const Warp& warp);
  void fenced(const Warp& warp, int mode);

  int rank = 0;   ///< of the block that is running
  int owner = 0;  ///< of the shared memory that is being accessed
  /// For whom shared and global memory are being accessed; 0 for the thread itself.
  int shared_agent = 0;
  int global_agent = 0;

 private:
  struct Group {
    Time time;
    Mask lanes;
  };

  struct WarpClock {
    Clock seen;
    std::array<Time, warp_size> copies_awaited{};  ///< each lane's own, which the others do not know of yet
    std::array<std::deque<Group>, queues> groups;
    std::int64_t product_groups = 0;
    bool has_fenced = false;
    bool has_polled = false;
  };

  struct Word {
    Record write;
    std::array<Record, 2> reads;  ///< the oldest that nothing has superseded, and the latest
  };

  struct Member {
    Zeroed<Word> shadow;
    std::map<int, Clock> arrivals;  ///< by barrier
  };

  /// Global memory that an agent reads or writes.
  struct Span {
    std::int64_t begin;
    std::int64_t end;
    Record record;
    bool is_written;
  };

  int agent(int block, int warp, Queue queue) const { return 1 + (block * warps_ + warp) * queues + queue; }
  /// `queues` for an mbarrier.
  Queue queue_of(int agent) const;
  int rank_of(int agent) const { return (agent - 1) / queues / warps_; }
  WarpClock& clock_of(const Warp& warp) { return clocks_[rank * warps_ + warp.number]; }
  void publish(WarpClock& clock, int warp);
  void access_shared(const Access& access, const Region& region);
  void access_global(const Access& access);
  void check(const Record& earlier, bool was_write, const Record& later, const Access& access, int lane);
  void report(const Record& earlier, bool was_write, const Record& later, const Access& access, int lane);
  void report_proxy(const Record& write, const Access& access, int lane);

  Machine& machine_;
  std::vector<std::int64_t> blocks_;
  int warps_;  ///< in a block
  int agents_;
  Time now_ = 1;
  std::vector<WarpClock> clocks_;
  std::vector<Member> members_;
  Clock flags_;                            ///< what has been released through any flag or lock
  Clock proxy_fenced_;                     ///< the stores that the copy engine and the tensor cores can see
  std::map<int, std::deque<Span>> spans_;  ///< by region
};

}  // namespace gridstride::sim
