#pragma once

#include <map>
#include <memory>
#include <optional>

#include "sim/async/port.hpp"
#include "sim/checks/in_flight.hpp"
#include "sim/machine/machine.hpp"

// What the blocks of a cluster share, and what their asynchronous instructions leave pending. A launch that asks for no
// clusters has clusters of one block.
namespace gridstride::sim {

inline constexpr std::size_t most_slots = 144;
inline constexpr int warps_in_warpgroup = 4;

/// Its state is kept here, and not in its eight bytes.
struct Mbarrier {
  std::string name;
  int rank = 0;
  int channel = 0;  ///< and the next, for odd phases
  bool is_valid = false;
  std::int64_t expected = 0;
  std::int64_t pending = 0;
  std::int64_t bytes_expected = 0;
  std::int64_t bytes_copied = 0;
  std::uint32_t phase = 0;

  int agent = 0;
  InFlight::Record initialised;
  InFlight::Clock gathering;
  InFlight::Clock completed;
};

class Cluster {
 public:
  /// The names under which observers hear of the barriers that are not `bar.sync`'s.
  enum Channel : std::uint8_t {
    of_cluster = named_barriers,
    of_warpgroups = of_cluster + 2,
    of_mbarriers = of_warpgroups + 8,
  };

  /// What some lanes have been polling for.
  struct Wait {
    enum class For : std::uint8_t { warpgroup, cluster, mbarrier };

    For what = For::warpgroup;
    int line = 0;
    const Mbarrier* barrier = nullptr;
  };

  /// An access to another block's shared memory.
  struct Visit {
    InFlight::Record record;
    std::int64_t barriers_before = 0;
    ThreadId thread;
  };

  struct WarpState {
    Mask polling = 0;
    Wait wait;
    Mask arrived = 0;   ///< at the cluster's barrier
    Mask released = 0;  ///< from it, but yet to wait
    std::int64_t barriers_passed = 0;
    std::int64_t product_groups = 0;
    std::vector<InFlight::Record> products;  ///< by register: the one whose sum it holds
  };

  struct Member {
    Block* block = nullptr;
    bool has_exited = false;
    std::vector<WarpState> warps;
    std::map<std::uint32_t, Mbarrier> mbarriers;  ///< by shared address
    std::map<int, Visit> visits;                  ///< the last of each warp
  };

  Cluster(Machine& owner, const std::vector<Block*>& blocks);

  int size() const { return static_cast<int>(members.size()); }
  WarpState& state(const Warp& warp) { return members[rank].warps[warp.number]; }

  /// The active lanes have polled in vain. Halts the machine once nothing in the cluster can do anything else.
  void stall(Warp& warp, Mask lanes, const Wait& wait);
  void progress();

  // For RaceCheck: what happens before a `signal` is ordered before what follows a later `hear` on its channel.
  void signal(const Warp& warp, int channel);
  void hear(const Warp& warp, int channel);
  /// The same between blocks, as a flag in global memory would do it. A relaxed signal passes on only what was fenced.
  void signal_beyond_block(Warp& warp, const Instruction& carrier, int channel, bool is_relaxed = false);
  void hear_beyond_block(Warp& warp, const Instruction& carrier, int channel);

  /// The rank that a generic address leads to, and the same address in one's own block.
  std::pair<int, std::uint64_t> locate(std::uint64_t address) const;
  /// False, after a report, if that block's memory is not there to be used.
  bool can_reach(Warp& warp, int line, Mask lanes, int other);
  void check_visitors();

  Machine& machine;
  std::vector<Member> members;
  int rank = 0;            ///< of the block that is running
  std::int64_t steps = 0;  ///< of progress
  std::int64_t barriers_completed = 0;
  int next_channel = of_mbarriers;
  bool is_relaying = false;  ///< the events are those of `signal` and `hear`

  std::optional<InFlight> in_flight;  ///< if races are looked for
  InFlight::Clock gathering;
  InFlight::Clock completed;
  std::map<int, InFlight::Clock> warpgroups;

 private:
  [[noreturn]] void report_deadlock();

  int futile_polls_ = 0;
};

/// The clusters that a machine has started.
class Clusters final : public Observer {
 public:
  explicit Clusters(Machine& machine) : slots(most_slots), alone{this}, machine_(machine) {}

  /// Runs the clusters whose first block is in the range. `completes` gives a block a turn.
  void run(std::int64_t first, std::int64_t end, const std::function<bool(Block&)>& completes);

  void entered(const Block& block) override;
  void finished(const Block& block) override;
  void accessed(const Access& access) override;
  void arrived(const Warp& warp, int name) override;
  void passed_barrier(const Passage& passage) override;
  void synchronised(const Warp& warp, Mask lanes) override;
  void fenced(const Warp& warp, int mode) override;

  std::vector<Staged> slots;
  Cluster* current = nullptr;
  std::vector<Observer*> alone;

 private:
  InFlight* check() const { return current->in_flight && !current->is_relaying ? &*current->in_flight : nullptr; }
  std::shared_ptr<Cluster> add(const std::vector<Block*>& blocks);

  Machine& machine_;
  std::map<std::int64_t, std::shared_ptr<Cluster>> by_block_;
};

inline Cluster& cluster_of(const Warp& warp) { return *warp.machine.clusters->current; }
inline std::vector<Staged>& slots_of(const Warp& warp) { return warp.machine.clusters->slots; }

/// While it lives, shared memory is that of block `rank`, and only InFlight watches it.
class Detour {
 public:
  Detour(Warp& warp, int rank);
  ~Detour();
  Detour(const Detour&) = delete;
  Detour& operator=(const Detour&) = delete;

 private:
  void exchange();

  Warp& warp_;
  int rank_;
};

/// While it lives, accesses are those of InFlight's agents.
class OnBehalf {
 public:
  OnBehalf(Cluster& cluster, int shared_agent, int global_agent);
  OnBehalf(Warp& warp, InFlight::Queue shared, InFlight::Queue global);
  ~OnBehalf();
  OnBehalf(const OnBehalf&) = delete;
  OnBehalf& operator=(const OnBehalf&) = delete;

 private:
  std::optional<InFlight>& check_;
};

/// The mbarrier at a generic address. Halts the machine if there is none.
Mbarrier& mbarrier_at(Warp& warp, const Instruction& instruction, int lane, std::uint64_t address);
/// Tells an mbarrier that a copy of the warp's has delivered its bytes.
void complete_bytes(Warp& warp, Mbarrier& barrier, std::int64_t bytes);

}  // namespace gridstride::sim
