#pragma once

#include <map>
#include <vector>

#include "sim/launch.hpp"

namespace gridstride::sim {

/// The regions of one launch: the kernel's own, then one for each buffer and `local` argument, then
/// one for each allocation of the launch's context, added when it is first touched.
class Memory {
 public:
  /// Throws if the arguments do not fit the kernel, or a block needs too much shared memory.
  Memory(const Code& code, const Launch& launch);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  /// Copies the variables that the launch gave back into its buffers.
  void return_variables() const;

  /// The region that a generic address points into, or near. The null region if there is none.
  int region_at(std::uint64_t address) const;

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
  mutable std::vector<std::pair<std::uint64_t, std::uint64_t>> bounds_;
  mutable std::map<std::uint64_t, int> allocations_;  ///< by the end of the window
};

}  // namespace gridstride::sim
