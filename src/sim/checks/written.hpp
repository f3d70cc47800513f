#pragma once

#include <vector>

#include "sim/machine/machine.hpp"

namespace gridstride::sim {

/// Knows which bytes of global memory have been written. It reports reads of an array that starts unset, and gaps in
/// the outputs.
class WrittenCheck final : public Observer {
 public:
  struct Output {
    Coverage coverage;
    bool was_empty = false;
    int line = 0;  ///< the last that wrote to it
  };

  explicit WrittenCheck(Machine& machine)
      : machine_(machine), global_(machine.memory.regions.size()), writing_lines_(global_.size()) {}

  /// For each buffer that was written to, or that was given as empty.
  std::vector<Output> outputs() const;

  void accessed(const Access& access) override;

 private:
  using Bits = std::vector<std::uint64_t>;

  Machine& machine_;
  std::vector<Bits> global_;
  std::vector<int> writing_lines_;
};

}  // namespace gridstride::sim
