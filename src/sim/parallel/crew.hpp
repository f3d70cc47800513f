#pragma once

#include <functional>
#include <memory>

#include "sim/machine/machine.hpp"
#include "sim/parallel/ledger.hpp"

namespace gridstride::sim {

/// Runs a launch on every core, with the results and findings of running its blocks in order.
///
/// The cores speculate that the blocks are independent. Each has a machine and observers of its own, which are merged
/// at the end. Reductions are deferred, and made in the blocks' order. If a block turns out to touch what another
/// writes, or waits, or halts, everything is undone, and one machine runs the launch again.
class Crew {
 public:
  struct Options {
    Machine::Mode mode = Machine::Mode::run;
    /// Comes before each attempt. It drops the observers of the last one, and returns new memory.
    std::function<std::unique_ptr<Memory>()> begin;
    /// Gives a machine its observers. The first machine's are those that the rest are merged into.
    std::function<void(Machine&)> equip = [](Machine&) {};
    bool checks_races = false;     ///< which is quicker for independent blocks, even on one core
    bool restores_itself = false;  ///< `begin` also puts back the arrays' first contents
    bool in_order = false;
    Stopwatch clock;
  };

  Crew(const Code& code, const Launch& launch, Options options);
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  /// As Machine::run.
  bool run();

  /// Holds the findings and the text of the whole launch, even after `run` has thrown.
  Machine& machine();
  const Memory& memory() const { return *memory_; }
  bool ran_in_order() const { return attempt_ == nullptr; }

 private:
  class Attempt;

  const Code& code_;
  const Launch& launch_;
  Options options_;
  Ledger::Plan plan_;
  std::unique_ptr<Memory> memory_;
  std::unique_ptr<Attempt> attempt_;
  std::unique_ptr<Machine> alone_;
};

}  // namespace gridstride::sim
