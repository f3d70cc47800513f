#pragma once

#include <cfenv>
#include <memory>
#include <string>
#include <vector>

#include "core/trace.hpp"
#include "sim/machine/block.hpp"
#include "sim/machine/findings.hpp"
#include "sim/machine/memory.hpp"
#include "sim/machine/observer.hpp"
#include "sim/wording.hpp"

namespace gridstride::sim {

class Clusters;
class Speculation;

/// The caller may round another way or flush subnormals, and a kernel must not see that.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() { std::fesetenv(&saved_); }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;

 private:
  std::fenv_t saved_{};
};

/// Runs blocks of one launch on the calling thread, in order. A block that waits for a later one is set aside
/// until that one has had its turn.
class Machine {
 public:
  enum class Mode : std::uint8_t {
    run,    ///< stop at the first fault
    check,  ///< go on after faults, and follow unset values
    count,  ///< go on after faults
  };

  Machine(const Code& decoded, const Launch& launched, const Memory& regions, Mode how, Stopwatch clock = {});

  /// False if a fault or the timeout stopped it. Throws at an instruction that cannot be simulated.
  bool run(std::int64_t first_block, std::int64_t end_block);

  /// Called after each straight run of instructions.
  void tick(const Warp& warp, int executed) {
    thread_instructions += executed;
    if (--ticks_left_ <= 0) check_for_stop(warp);
  }
  void looped(int line) { loop_line_ = line; }

  /// Reports a fault of the active lanes after which nothing can go on, and stops.
  [[noreturn]] void halt(const Warp& warp, const Finding& finding);

  /// Comes before anything that depends on the earlier blocks, other than through global memory. If they may not have
  /// run yet, it throws, and the launch starts again on one core.
  void require_order() const;

  ThreadId thread_id(std::int64_t block, int thread) const;
  const Words& words() const { return launch.is_opencl ? opencl_words : cuda_words; }

  const Code& code;
  const Launch& launch;
  const Memory& memory;
  const Mode mode;
  Speculation* speculation = nullptr;  ///< null while the blocks run in order
  std::vector<Observer*> observers;
  std::shared_ptr<Clusters> clusters;     ///< if the code needs them; it is then one of the observers
  std::vector<Observer*> flow_observers;  ///< those of them that follow the flow
  std::array<Window, 64> recent_windows;  ///< by instruction
  Findings findings;
  Origins origins;
  std::string printed;
  std::int64_t thread_instructions = 0;
  bool timed_out = false;

 private:
  struct Stop {};

  void run_blocks(std::int64_t next, std::int64_t end);
  void check_for_stop(const Warp& warp);
  void stop_if_faulted() const;

  Stopwatch clock_;
  int ticks_left_ = 0;
  int loop_line_ = 0;
  double last_finish_seconds_ = 0;
  std::int64_t finished_blocks_ = 0;
  std::int64_t finished_at_last_check_ = 0;
  std::unique_ptr<Block> spare_;
};

/// The x, y and z of a linear index.
inline std::array<std::int64_t, 3> unflatten(std::int64_t index, const Dim3& size) {
  return {index % size.x, index / size.x % size.y, index / size.x / size.y};
}

}  // namespace gridstride::sim
