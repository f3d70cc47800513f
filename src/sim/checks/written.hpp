#pragma once

#include <unordered_map>
#include <vector>

#include "sim/machine/machine.hpp"

namespace gridstride::sim {

/// Knows which bytes have been written. It reports reads of memory that starts unset, and gaps in the outputs.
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

  void entered(const Block& block) override;
  void finished(const Block& block) override { shared_.erase(block.number); }
  void accessed(const Access& access) override;

 private:
  using Bits = std::vector<std::uint64_t>;

  Machine& machine_;
  std::vector<Bits> global_;
  std::vector<int> writing_lines_;
  std::unordered_map<std::int64_t, Bits> shared_;  ///< by block
  Bits* current_shared_ = nullptr;
};

}  // namespace gridstride::sim
