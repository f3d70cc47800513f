#pragma once

#include <vector>

#include "sim/checks/zeroed.hpp"
#include "sim/machine/machine.hpp"

namespace gridstride::sim {

/// A bit for each byte of each global region, which all the cores share.
using WrittenBytes = std::vector<Zeroed<std::uint64_t>>;

WrittenBytes nothing_written(const Memory& memory);

/// Knows which bytes of global memory have been written. It reports reads of an array that starts unset, and gaps in
/// the outputs.
class WrittenCheck final : public Observer {
 public:
  struct Output {
    Coverage coverage;
    bool was_empty = false;
    int line = 0;  ///< the last that wrote to it
  };

  WrittenCheck(Machine& machine, WrittenBytes& bytes) : machine_(machine), bytes_(bytes), last_writes_(bytes.size()) {}

  /// For each buffer that was written to, or that was given as empty.
  std::vector<Output> outputs() const;

  void accessed(const Access& access) override;
  void merge(Observer& twin) override;

 private:
  struct Write {
    std::int64_t block = -1;
    int line = 0;
  };

  void check(const Access& access);

  Machine& machine_;
  WrittenBytes& bytes_;
  std::vector<Write> last_writes_;  ///< by region
};

}  // namespace gridstride::sim
