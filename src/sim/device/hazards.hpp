#pragma once

#include <memory>
#include <unordered_map>

#include "sim/device/allocator.hpp"
#include "sim/device/order.hpp"

namespace gridstride::sim {

/// A launch, copy or fill, once it has its place in the order.
struct Task {
  std::string name;  ///< "kernel scan" or "the copy"
  Site site = nullptr;
  int stream = 0;
  Moment moment;
};

/// The bytes of one allocation that one line reached in one way.
struct Footprint {
  enum class Sharing : std::uint8_t {
    plain,
    atomic,  ///< safe against other atomics on the device
    signal,  ///< volatile, or atomic across the system: the host may poll it
  };

  Allocation* allocation = nullptr;
  Site line = nullptr;  ///< in a kernel; otherwise the task's own stands in
  bool reads = false;
  bool writes = false;
  Sharing sharing = Sharing::plain;
  std::shared_ptr<const Runs> bytes;
};

/// Finds races between streams, and between the host and work that it has not waited for.
///
/// The device does each piece of work as soon as it is queued, but it counts as in flight until the host has waited for
/// it. Races are therefore found whichever way a GPU would have scheduled the work. The host's own accesses are seen
/// by protecting the pages that are in flight.
class Hazards {
 public:
  /// Returns the races of `task`, which has waited for `clock`, and keeps it in flight.
  std::vector<ProgramFinding> add(const std::shared_ptr<const Task>& task, const Clock& clock,
                                  const std::vector<Footprint>& footprints);

  /// Forgets the work that the host has waited for.
  void retire(const Clock& host);
  void forget(Allocation& allocation);

  /// Lets the device itself reach an allocation, until the next `guard`.
  void unguard(const Allocation& allocation);
  void guard();

  /// The host faulted at `address`, whose page is now made accessible. A poll of a signal raises `host`.
  std::optional<ProgramFinding> host_touched(Allocation& allocation, Address address, bool writes, Site site,
                                             Clock& host);

 private:
  struct Use {
    std::shared_ptr<const Task> task;
    Footprint footprint;
  };

  struct InFlight {
    std::vector<Use> uses;
    bool is_guarded = false;
  };

  static void protect(const Allocation& allocation, const std::vector<Use>& uses);

  std::unordered_map<const Allocation*, InFlight> in_flight_;
  std::vector<const Allocation*> unguarded_;
};

}  // namespace gridstride::sim
