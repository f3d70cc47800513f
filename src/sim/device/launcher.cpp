#include "sim/device/launcher.hpp"

#include <charconv>
#include <list>
#include <thread>
#include <utility>

#include "sim/checks/races.hpp"
#include "sim/checks/traffic.hpp"
#include "sim/device/reach.hpp"
#include "sim/parallel/crew.hpp"

namespace gridstride::sim {
namespace {

/// Counts the blocks of all the cores, and tells of them on the thread that made the launch.
class ProgressWatch final : public Observer {
 public:
  ProgressWatch(const KernelCall& call, const Progress& progress) : call_(call), progress_(progress) {}

  void restart() { done_ = 0; }
  void finished(const Block& /*block*/) override {
    ++done_;
    if (std::this_thread::get_id() != launcher_ || clock_.seconds() < next_) return;
    next_ = clock_.seconds() + 0.25;
    progress_(call_.entry->name, done_, call_.launch.grid.count());
  }

 private:
  const KernelCall& call_;
  const Progress& progress_;
  std::thread::id launcher_ = std::this_thread::get_id();
  Stopwatch clock_;
  double next_ = 1;
  std::atomic<std::int64_t> done_ = 0;
};

/// Only a cooperative launch has the workspace through which a grid synchronises. On a GPU, any other traps there.
class GridSyncCheck final : public Observer {
 public:
  void accessed(const Access& access) override {
    Machine& machine = access.warp.machine;
    if (access.region != machine.code.grid_sync_region) return;
    machine.halt(access.warp, {.kind = FindingKind::api_error,
                               .line = access.line,
                               .message = "the grid synchronises, but the launch is not cooperative",
                               .advice = "launch the kernel with cudaLaunchCooperativeKernel"});
  }
};

/// One core's.
struct Watches {
  Watches(Machine& machine, const Reach& reach, Checks checks, bool is_optimised)
      : footprints(reach, checks != Checks::none) {
    machine.observers = {&footprints};
    if (checks != Checks::all) return;
    machine.observers.push_back(&races.emplace(machine));
    // Unoptimised code says nothing about speed.
    if (is_optimised) machine.observers.push_back(&traffic.emplace(machine));
  }

  FootprintWatch footprints;
  std::optional<RaceCheck> races;
  std::optional<Traffic> traffic;
};

/// The checks word a line by its number, which here holds the file too.
std::string with_lines_named(std::string text, const Module& module, std::string_view file) {
  constexpr std::string_view mark = "line ";
  for (std::size_t at = 0; (at = text.find(mark, at)) != std::string::npos; ++at) {
    std::int64_t number = 0;
    const char* const end = std::from_chars(text.data() + at + mark.size(), text.data() + text.size(), number).ptr;
    if (Site site = Module::is_line(number) ? module.site_of(static_cast<int>(number)) : nullptr)
      text.replace(at, end - text.data() - at, name_line(*site, file));
  }
  return text;
}

ProgramFinding placed(const Finding& found, const Entry& entry) {
  ProgramFinding finding{found, is_error(found.kind)};
  const Site here = entry.module.site_of(found.line);
  const Site there = entry.module.site_of(found.other_line);
  finding.kernel = entry.name;
  finding.line = here != nullptr ? here->line : 0;
  finding.file = here != nullptr ? here->file : "";
  finding.other_line = there != nullptr ? there->line : 0;
  finding.other_file = there != nullptr ? there->file : "";
  // The option that `explain` recommends is an argument of the launch here.
  finding.advice = !found.remedy.empty() ? found.remedy.text({[&](const Advice& advice) -> std::string {
    const auto* bytes = std::get_if<std::int64_t>(&advice.value);
    return advice.option == Option::shared_bytes && bytes != nullptr ? fmt::format("{} bytes", *bytes) : "--timeout";
  }})
                                         : found.advice;
  finding.remedy = {};
  for (const int line : std::exchange(finding.more_lines, {})) {
    if (const Site more = entry.module.site_of(line))
      finding.notes.push_back({*more, fmt::format("this line races on {} too", finding.array)});
  }
  for (std::string* text : {&finding.message, &finding.detail, &finding.advice})
    *text = with_lines_named(*text, entry.module, finding.file);
  return finding;
}

/// Libraries such as CUB load whole tiles and discard what they did not write, and rely on orderings that hold on the
/// hardware they were tuned for. On their lines, only what a caller's mistake can cause is reported.
bool is_callers_concern(const ProgramFinding& finding, const Allocation* allocation) {
  switch (finding.kind) {
    case FindingKind::uninitialized: return allocation != nullptr;
    case FindingKind::race: return finding.other_line != 0 && !is_library_file(finding.other_file);
    default: return finding.is_error;
  }
}

/// A GPU lets a small overrun pass, since the addresses next to an allocation are usually mapped.
Status fault_of(const Finding& finding) {
  switch (finding.kind) {
    case FindingKind::wrong_memory: return Status::illegal_address;
    case FindingKind::out_of_bounds:
      return finding.array.empty() || finding.message.find(" outside the surface ") != std::string::npos
                 ? Status::illegal_address
                 : Status::success;
    case FindingKind::misaligned: return Status::misaligned_address;
    case FindingKind::api_error: return Status::launch_failed;
    case FindingKind::illegal_instruction: return Status::illegal_instruction;
    case FindingKind::deadlock:
    case FindingKind::timeout: return Status::launch_timeout;
    case FindingKind::assertion:
      return finding.message.starts_with("assertion") ? Status::assertion : Status::launch_failed;
    default: return Status::success;
  }
}

}  // namespace

Effect run_kernel(const KernelCall& call, Allocator& allocator, Hazards& hazards, const DeviceOptions& options,
                  std::stop_token stop, const Progress& progress) {
  Entry& entry = *call.entry;
  Launch launch = call.launch;
  launch.timeout_seconds = options.timeout_seconds;
  launch.stop = std::move(stop);
  launch.checks_races = options.checks == Checks::all;
  launch.is_opencl = entry.module.is_opencl;
  const Code& code = entry.code();

  std::optional<Reach> reach;
  std::list<Watches> watches;
  ProgressWatch watch(call, progress);
  GridSyncCheck grid_sync;
  const auto begin = [&] {
    watches.clear();
    watch.restart();
    launch.context = &reach.emplace(entry.module, allocator, hazards);
    return std::make_unique<Memory>(code, launch);
  };
  const auto equip = [&](Machine& machine) {
    watches.emplace_back(machine, *reach, options.checks, entry.module.is_optimised);
    if (!call.is_cooperative && code.grid_sync_region != 0) machine.observers.push_back(&grid_sync);
    if (progress) machine.observers.push_back(&watch);
  };
  Crew crew(code, launch,
            {.mode = options.checks == Checks::none ? Machine::Mode::count : Machine::Mode::check,
             .begin = begin,
             .equip = equip,
             .checks_races = options.checks == Checks::all});

  Effect effect;
  bool completed = false;
  try {
    completed = crew.run();
  } catch (const NotSimulated& refusal) {
    effect.refusal = refusal;
  } catch (const Error&) {
    if (!launch.stop.stop_requested() || watches.empty()) throw;
    effect.was_interrupted = true;
  }
  Machine& machine = crew.machine();
  auto& [footprints, races, traffic] = watches.front();
  if (races) races->finish();
  std::vector<Finding> findings = machine.findings.list();
  std::ranges::stable_sort(findings, {}, &Finding::line);
  fold_races(findings);
  if (traffic) effect.counters = traffic->totals();
  if (traffic && completed) std::ranges::move(slow_spots(*traffic, machine), std::back_inserter(findings));

  for (const Finding& found : findings) {
    if (effect.fault == Status::success) effect.fault = fault_of(found);
    ProgramFinding finding = placed(found, entry);
    const Allocation* const allocation = reach->allocation_named(finding.array);
    if (finding.line != 0 && is_library_file(finding.file) && !is_callers_concern(finding, allocation)) continue;
    if (allocation != nullptr) std::ranges::move(allocation->history(), std::back_inserter(finding.notes));
    effect.findings.push_back(std::move(finding));
  }
  effect.footprints = footprints.commit(entry.module);
  effect.printed = std::move(machine.printed);
  effect.thread_instructions = machine.thread_instructions;
  return effect;
}

}  // namespace gridstride::sim
