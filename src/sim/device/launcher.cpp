#include "sim/device/launcher.hpp"

#include <charconv>
#include <utility>

#include "sim/checks/races.hpp"
#include "sim/checks/traffic.hpp"
#include "sim/device/reach.hpp"

namespace gridstride::sim {
namespace {

class ProgressWatch final : public Observer {
 public:
  ProgressWatch(const KernelCall& call, const Progress& progress) : call_(call), progress_(progress) {}

  void finished(const Block& /*block*/) override {
    ++done_;
    if (clock_.seconds() < next_) return;
    next_ = clock_.seconds() + 0.25;
    progress_(call_.entry->name, done_, call_.launch.grid.count());
  }

 private:
  const KernelCall& call_;
  const Progress& progress_;
  Stopwatch clock_;
  double next_ = 1;
  std::int64_t done_ = 0;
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
  Reach reach(entry.module, allocator, hazards, options.checks != Checks::none);
  Launch launch = call.launch;
  launch.context = &reach;
  launch.timeout_seconds = options.timeout_seconds;
  launch.stop = std::move(stop);
  launch.checks_races = options.checks == Checks::all;
  launch.is_opencl = entry.module.is_opencl;
  const Memory memory(entry.code(), launch);
  Machine machine(entry.code(), launch, memory,
                  options.checks == Checks::none ? Machine::Mode::count : Machine::Mode::check);

  ProgressWatch watch(call, progress);
  GridSyncCheck grid_sync;
  std::optional<RaceCheck> races;
  std::optional<Traffic> traffic;
  machine.observers = {&reach};
  if (!call.is_cooperative && entry.code().grid_sync_region != 0) machine.observers.push_back(&grid_sync);
  if (progress) machine.observers.push_back(&watch);
  if (options.checks == Checks::all) machine.observers.push_back(&races.emplace(machine));
  // Unoptimised code says nothing about speed.
  if (options.checks == Checks::all && entry.module.is_optimised)
    machine.observers.push_back(&traffic.emplace(machine));

  Effect effect;
  bool completed = false;
  try {
    completed = machine.run(0, launch.grid.count());
  } catch (const NotSimulated& refusal) {
    effect.refusal = refusal;
  } catch (const Error&) {
    if (!launch.stop.stop_requested()) throw;
    effect.was_interrupted = true;
  }
  if (races) races->finish();
  std::vector<Finding> findings = machine.findings.list();
  std::ranges::stable_sort(findings, {}, &Finding::line);
  fold_races(findings);
  if (traffic) effect.counters = traffic->totals();
  if (traffic && completed) std::ranges::move(slow_spots(*traffic, machine), std::back_inserter(findings));

  for (const Finding& found : findings) {
    if (effect.fault == Status::success) effect.fault = fault_of(found);
    ProgramFinding finding = placed(found, entry);
    const Allocation* const allocation = reach.allocation_named(finding.array);
    if (finding.line != 0 && is_library_file(finding.file) && !is_callers_concern(finding, allocation)) continue;
    if (allocation != nullptr) std::ranges::move(allocation->history(), std::back_inserter(finding.notes));
    effect.findings.push_back(std::move(finding));
  }
  effect.footprints = reach.footprints();
  effect.printed = std::move(machine.printed);
  effect.thread_instructions = machine.thread_instructions;
  return effect;
}

}  // namespace gridstride::sim
