#include "sim/parallel/crew.hpp"

#include <condition_variable>
#include <deque>
#include <utility>

#include "core/parallel.hpp"
#include "sim/machine/library.hpp"
#include "sim/parallel/speculation.hpp"

namespace gridstride::sim {
namespace {

constexpr std::int64_t least_threads = 2048;  // fewer are done before another core has woken
constexpr std::int64_t most_workers = 256;
constexpr std::int64_t tasks_per_worker = 16;
constexpr std::size_t most_waiting_reductions = 1 << 21;

}  // namespace

/// The launch is cut into tasks of consecutive blocks, which the workers take in order. The `head_` is the earliest
/// that is not finished, and so the only one that may do what must be done in order.
class Crew::Attempt {
 public:
  enum class Result : std::uint8_t { completed, timed_out, needs_care, needs_order };

  Attempt(Crew& crew, std::int64_t cores)
      : crew_(crew),
        cores_(cores),
        grain_(ceil_div(crew.launch_.grid.count(), cores * tasks_per_worker)),
        tasks_(ceil_div(crew.launch_.grid.count(), grain_)),
        ledger_(crew.plan_, !crew.options_.restores_itself) {}

  Result run();
  Machine& machine() { return workers_.front().machine; }

  std::vector<int> careless_regions;

 private:
  struct Task {
    bool is_finished = false;
    std::string printed;
    std::vector<Reduction> reductions;
  };

  // Each has cache lines of its own.
  struct alignas(128) Worker {
    explicit Worker(Attempt& attempt);

    std::size_t task = 0;
    std::unique_ptr<Memory> memory;  ///< if it can grow
    Machine machine;
    Speculation speculation;
  };

  void work();
  void work_through(Worker& worker);
  void finish(Worker& worker);
  void drain(Worker& worker);
  void discover(Worker& worker, std::uint64_t address);
  void give_up(Result why, int region = 0);
  void merge();

  template <class Condition>
  std::unique_lock<std::mutex> wait_until(Condition condition) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ledger_.is_abandoned || condition(); });
    if (ledger_.is_abandoned) throw Abandoned{};
    return lock;
  }

  Crew& crew_;
  std::int64_t cores_;
  std::int64_t grain_;
  std::vector<Task> tasks_;
  Ledger ledger_;
  std::atomic<std::size_t> next_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Worker> workers_;
  std::size_t head_ = 0;
  std::size_t waiting_reductions_ = 0;
  std::int64_t printed_bytes_ = 0;
  Result result_ = Result::completed;
};

Crew::Attempt::Worker::Worker(Attempt& attempt)
    : memory(attempt.crew_.launch_.context == nullptr
                 ? nullptr
                 : std::make_unique<Memory>(*attempt.crew_.memory_,
                                            [&](std::uint64_t address) { attempt.discover(*this, address); })),
      machine(attempt.crew_.code_, attempt.crew_.launch_, memory ? *memory : *attempt.crew_.memory_,
              attempt.crew_.options_.mode, attempt.crew_.options_.clock),
      speculation(attempt.ledger_, machine.memory, [&] { attempt.drain(*this); }) {
  machine.speculation = &speculation;
  attempt.crew_.options_.equip(machine);
}

Crew::Attempt::Result Crew::Attempt::run() {
  parallel_for(cores_, [&](std::int64_t, int) { work(); });
  if (result_ <= Result::timed_out) {
    merge();
  } else {
    ledger_.restore();
  }
  return result_;
}

void Crew::Attempt::work() {
  if (next_ >= tasks_.size() || ledger_.is_abandoned) return;
  const DefaultArithmetic arithmetic;
  std::unique_lock lock(mutex_);
  Worker& worker = workers_.emplace_back(*this);
  lock.unlock();
  try {
    work_through(worker);
  } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): another worker has said why
  } catch (const OutOfOrder& reason) {
    give_up(reason.region != 0 ? Result::needs_care : Result::needs_order, reason.region);
  } catch (...) {
    // It is thrown again when the blocks run in order, unless one of them stops the launch before.
    give_up(Result::needs_order);
  }
  worker.speculation.abandon_block();
  for (Observer* observer : worker.machine.observers) observer->ended();
}

void Crew::Attempt::work_through(Worker& worker) {
  const Launch& launch = crew_.launch_;
  while ((worker.task = next_++) < tasks_.size()) {
    const std::int64_t first = static_cast<std::int64_t>(worker.task) * grain_;
    if (!worker.machine.run(first, std::min(launch.grid.count(), first + grain_)))
      return give_up(worker.machine.timed_out ? Result::timed_out : Result::needs_order);
    finish(worker);
  }
}

void Crew::Attempt::finish(Worker& worker) {
  std::vector<Reduction>& reductions = worker.speculation.reductions;
  auto lock = wait_until([&] { return head_ == worker.task || waiting_reductions_ < most_waiting_reductions; });
  printed_bytes_ += std::ssize(worker.machine.printed);
  if (printed_bytes_ >= most_printed) throw OutOfOrder{};
  Task& task = tasks_[worker.task];
  task.is_finished = true;
  task.printed = std::exchange(worker.machine.printed, {});
  if (head_ != worker.task) {
    waiting_reductions_ += reductions.size();
    task.reductions = reductions;
    reductions.clear();
    return;
  }
  for (std::vector<Reduction> later; head_ < tasks_.size() && tasks_[head_].is_finished; ++head_) {
    later = std::move(tasks_[head_].reductions);
    waiting_reductions_ -= later.size();
    lock.unlock();
    make_reductions(reductions);
    make_reductions(later);
    reductions.clear();
    lock.lock();
  }
  changed_.notify_all();
}

void Crew::Attempt::drain(Worker& worker) {
  wait_until([&] { return head_ == worker.task; });
  make_reductions(worker.speculation.reductions);
  worker.speculation.reductions.clear();
}

/// Allocations are numbered, and named, in the order in which the launch first touches them.
void Crew::Attempt::discover(Worker& worker, std::uint64_t address) {
  const Memory& memory = *crew_.memory_;
  const auto lock = wait_until([&] { return head_ == worker.task || memory.known_allocation_at(address) != 0; });
  memory.region_at(address);
  worker.memory->catch_up(memory);
  if (head_ == worker.task) changed_.notify_all();
}

void Crew::Attempt::give_up(Result why, int region) {
  const std::scoped_lock lock(mutex_);
  // What follows the first mishap may be its effect.
  if (result_ == Result::completed) result_ = why;
  if (region != 0) careless_regions.push_back(region);
  ledger_.is_abandoned = true;
  changed_.notify_all();
}

void Crew::Attempt::merge() {
  Machine& first = machine();
  if (workers_.front().memory) workers_.front().memory->catch_up(*crew_.memory_);
  for (const Task& task : tasks_) first.printed += task.printed;
  for (Worker& worker : workers_) {
    if (&worker.machine == &first) continue;
    first.thread_instructions += worker.machine.thread_instructions;
    first.findings.merge(worker.machine.findings);
    // A machine adds its clusters, which have nothing to merge, only once it has a block to run.
    for (std::size_t index = 0; index < std::min(first.observers.size(), worker.machine.observers.size()); ++index)
      first.observers[index]->merge(*worker.machine.observers[index]);
  }
}

Crew::Crew(const Code& code, const Launch& launch, Options options)
    : code_(code), launch_(launch), options_(std::move(options)) {}

Crew::~Crew() = default;

Machine& Crew::machine() { return attempt_ ? attempt_->machine() : *alone_; }

bool Crew::run() {
  const std::int64_t blocks = launch_.grid.count();
  const bool may_speculate = !options_.in_order && !code_.blocks_communicate && blocks > 1 &&
                             cluster_size(code_, launch_).count() == 1 &&
                             blocks >= ceil_div(least_threads, launch_.block.count());
  const std::int64_t cores = may_speculate ? std::min({std::int64_t{thread_count()}, most_workers, blocks}) : 1;
  for (int attempts = 1; may_speculate && (cores > 1 || options_.checks_races); ++attempts) {
    memory_ = options_.begin();
    attempt_ = std::make_unique<Attempt>(*this, cores);
    const Attempt::Result result = attempt_->run();
    if (result <= Attempt::Result::timed_out) return result == Attempt::Result::completed;
    const std::vector<int> careless = std::move(attempt_->careless_regions);
    attempt_.reset();
    if (result == Attempt::Result::needs_order) break;
    const Ledger::Plan failed = plan_;
    for (const int region : careless)
      plan_.by_region[region] = failed.care_of(region) == Care::one_use ? Care::by_byte : Care::in_place;
    // However many regions there are, the attempts stay few.
    if (attempts >= 2) plan_.least = attempts < 4 ? Care::by_byte : Care::in_place;
  }

  memory_ = options_.begin();
  alone_ = std::make_unique<Machine>(code_, launch_, *memory_, options_.mode, options_.clock);
  options_.equip(*alone_);
  const auto end = [&] {
    for (Observer* observer : alone_->observers) observer->ended();
  };
  try {
    const bool completed = alone_->run(0, blocks);
    end();
    return completed;
  } catch (...) {
    end();
    throw;
  }
}

}  // namespace gridstride::sim
