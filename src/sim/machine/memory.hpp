#pragma once

#include <functional>
#include <map>
#include <vector>

#include "sim/launch.hpp"

namespace gridstride::sim {

/// The addresses that lead to one region, or near it.
struct Window {
  int region = 0;
  std::uint64_t begin = 0;
  std::uint64_t size = 0;
  std::uint64_t origin = 0;  ///< the address of the region's first byte
  std::int64_t first_local = 0;
};

/// The regions of one launch: the kernel's own, then one for each buffer and `local` argument, then
/// one for each allocation of the launch's context, added when it is first touched.
class Memory {
 public:
  /// Throws if the arguments do not fit the kernel, or a block needs too much shared memory.
  Memory(const Code& code, const Launch& launch);
  /// A copy for one of several cores. At an address that it does not know, it calls `discover`, which must `catch_up`.
  Memory(const Memory& original, std::function<void(std::uint64_t address)> discover);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  /// Copies the variables that the launch gave back into its buffers.
  void return_variables() const;

  /// The region that a generic address points into, or near. The null region if there is none.
  int region_at(std::uint64_t address) const;

  /// The allocation in whose window an address lies, if the launch has touched it; otherwise the null region.
  int known_allocation_at(std::uint64_t address) const;
  void catch_up(const Memory& original);

  /// Where the window of a context's allocation begins and ends.
  std::pair<std::uint64_t, std::uint64_t> bounds_of(int region) const { return bounds_[region - own_regions]; }

  mutable std::vector<Region> regions;
  int own_regions = 0;              ///< those before the context's
  std::vector<int> buffer_regions;  ///< one for each of the launch's buffers; null for an unused variable
  std::int64_t shared_bytes = 0;

 private:
  int add_buffer(const Launch::Buffer& buffer);
  void pass_arguments(const Code& code);
  void lay_out_shared();
  int allocation_at(std::uint64_t address) const;

  const Launch& launch_;
  std::vector<int> windows_;
  std::function<void(std::uint64_t)> discover_;
  mutable std::vector<std::pair<std::uint64_t, std::uint64_t>> bounds_;
  mutable std::map<std::uint64_t, int> allocations_;  ///< by the end of the window
};

}  // namespace gridstride::sim
