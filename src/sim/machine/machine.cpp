#include "sim/machine/machine.hpp"

#include <utility>

#include "core/fail.hpp"
#include "sim/async/cluster.hpp"
#include "sim/parallel/speculation.hpp"

namespace gridstride::sim {
namespace {

constexpr int ticks_between_checks = 1024;
// As on an H100. Blocks that wait for more than these would hang there too.
constexpr std::int64_t multiprocessors = 132;
constexpr std::int64_t threads_per_multiprocessor = 2048;
constexpr std::int64_t blocks_per_multiprocessor = 32;

}  // namespace

Machine::Machine(const Code& decoded, const Launch& launched, const Memory& regions, Mode how, Stopwatch clock)
    : code(decoded), launch(launched), memory(regions), mode(how), clock_(clock) {}

bool Machine::run(std::int64_t first_block, std::int64_t end_block) {
  const DefaultArithmetic arithmetic;
  if (code.needs_clusters && !clusters) observers.push_back((clusters = std::make_shared<Clusters>(*this)).get());
  flow_observers = observers;
  std::erase_if(flow_observers, [](const Observer* observer) { return !observer->follows_flow(); });
  try {
    run_blocks(first_block, end_block);
    return true;
  } catch (const Stop&) {
    return false;
  }
}

void Machine::run_blocks(std::int64_t next, std::int64_t end) {
  const std::int64_t most_resident =
      multiprocessors * std::min(blocks_per_multiprocessor, threads_per_multiprocessor / launch.block.count());
  const auto completes = [&](Block& block) {
    const bool finished = block.run();
    finished_blocks_ += finished ? 1 : 0;
    stop_if_faulted();
    if (!finished) require_order();
    if (speculation != nullptr) speculation->finish_block();
    return finished;
  };
  if (clusters && cluster_size(code, launch).count() > 1) return clusters->run(next, end, completes);
  std::vector<std::unique_ptr<Block>> waiting;
  while (next < end || !waiting.empty()) {
    std::erase_if(waiting, [&](const auto& block) { return completes(*block); });
    while (next < end && std::ssize(waiting) < most_resident) {
      if (!spare_) spare_ = std::make_unique<Block>(*this);
      spare_->start(next++);
      if (completes(*spare_)) break;
      waiting.push_back(std::move(spare_));
    }
  }
}

void Machine::require_order() const {
  if (speculation != nullptr) throw OutOfOrder{};
}

void Machine::stop_if_faulted() const {
  if (mode == Mode::run && !findings.empty()) throw Stop{};
}

void Machine::check_for_stop(const Warp& warp) {
  ticks_left_ = ticks_between_checks;
  stop_if_faulted();
  if (launch.stop.stop_requested()) fail(ErrorKind::device, "the simulation was stopped on request");
  const double seconds = clock_.seconds();
  if (std::exchange(finished_at_last_check_, finished_blocks_) != finished_blocks_) last_finish_seconds_ = seconds;
  if (seconds < launch.timeout_seconds) {
    if (speculation != nullptr) speculation->poll();
    return;
  }

  const bool progressing = finished_blocks_ > 0 && last_finish_seconds_ > seconds / 2;
  Finding timeout{
      .kind = FindingKind::timeout,
      .line = loop_line_ != 0 ? loop_line_ : warp.line(warp.path()),
      .message =
          fmt::format("{} still running after {:g} s",
                      progressing || loop_line_ == 0 ? "the kernel was" : "this loop was", launch.timeout_seconds),
      .detail = fmt::format("the simulator had reached block {} of {}", warp.block.number + 1, launch.grid.count())};
  timeout.advise((progressing ? "blocks were still finishing: use a smaller input, or raise "
                              : "check that the loop can end; if it is only long, use a smaller input or raise ") +
                 Advice{Advice::Option::timeout});
  timed_out = true;
  halt(warp, timeout);
}

void Machine::halt(const Warp& warp, const Finding& finding) {
  if (Finding* noted = findings.note({finding.kind, finding.line, 0, -1}, warp, warp.active, "")) {
    noted->message = finding.message;
    noted->detail =
        fmt::format("in {}{}{}", to_string(*noted->thread), finding.detail.empty() ? "" : "; ", finding.detail);
    noted->advice = finding.advice;
    noted->remedy = finding.remedy;
  }
  throw Stop{};
}

ThreadId Machine::thread_id(std::int64_t block, int thread) const {
  return {unflatten(block, launch.grid), unflatten(thread, launch.block)};
}

}  // namespace gridstride::sim
