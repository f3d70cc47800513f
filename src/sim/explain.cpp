#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "sim/checks/races.hpp"
#include "sim/checks/tracer.hpp"
#include "sim/checks/traffic.hpp"
#include "sim/checks/written.hpp"
#include "sim/heap.hpp"
#include "sim/launch.hpp"

namespace gridstride::sim {
namespace {

/// A launch with buffers of its own. Buffers that were one stay one.
class Rehearsal {
 public:
  explicit Rehearsal(Launch original) : launch(std::move(original)) {
    for (Launch::Buffer& buffer : launch.buffers) {
      std::vector<std::byte>& copy = copies_[{buffer.bytes.data(), buffer.bytes.size()}];
      copy.assign(buffer.bytes.begin(), buffer.bytes.end());
      buffer.bytes = copy;
    }
  }

  Launch launch;

 private:
  std::map<std::pair<std::byte*, std::size_t>, std::vector<std::byte>> copies_;
};

Finding unwritten(const Coverage& output) {
  return {.kind = FindingKind::unwritten,
          .message =
              fmt::format("{} of the {} of {} {} never written", output.unwritten, count_of(output.elements, "element"),
                          output.array, output.unwritten == 1 ? "was" : "were"),
          .detail = list_gaps(output),
          .advice = "check that the launch has a thread for every element, and that the index reaches them all",
          .array = output.array,
          .element = output.gaps[0][0]};
}

void find_faults(const Code& code, const Launch& launch, const ExplainOptions& options, Stopwatch clock,
                 Explanation& out) {
  Heap heap;
  const Rehearsal rehearsal(heap.serve(code, launch));
  const Memory memory(code, rehearsal.launch);
  Machine machine(code, rehearsal.launch, memory, Machine::Mode::check, clock);
  WrittenCheck written(machine);
  RaceCheck races(machine);
  Tracer tracer(machine, options);
  machine.observers = {&written, &races};
  if (tracer.is_needed()) machine.observers.push_back(&tracer);

  const bool completed = machine.run(0, launch.grid.count());
  races.finish();
  out.findings = machine.findings.list();
  out.trace = std::move(tracer.trace);
  out.who = std::move(tracer.who);
  out.printed = std::move(machine.printed);
  if (!completed) return;
  std::ranges::move(heap.leaks(memory), std::back_inserter(out.findings));
  for (auto& [coverage, was_empty, line] : written.outputs()) {
    if (was_empty && coverage.unwritten > 0) out.findings.emplace_back(unwritten(coverage)).line = line;
    out.outputs.push_back(std::move(coverage));
  }
}

/// An optimiser can bring these about: it may widen an access, or hoist the read that a loop waits on.
bool can_differ(FindingKind kind) { return kind == FindingKind::timeout || kind == FindingKind::misaligned; }

/// Returns the slow spots, and the faults that the unoptimised build may not have.
std::vector<Finding> count_traffic(const Code& code, const Code& described, const Launch& launch, Stopwatch clock,
                                   Explanation& out) {
  Heap heap;
  const Rehearsal rehearsal(heap.serve(code, launch));
  Memory memory(code, rehearsal.launch);
  // Only the unoptimised build knows the variables' types and shapes.
  for (Region& region : memory.regions) {
    for (const Region& twin : described.regions) {
      if (!region.symbol.empty() && twin.symbol == region.symbol) region.layout = twin.layout;
    }
  }
  Machine machine(code, rehearsal.launch, memory, Machine::Mode::count, clock);
  Traffic traffic(machine);
  machine.observers = {&traffic};
  machine.run(0, launch.grid.count());
  out.counters = traffic.totals();
  out.lines = traffic.counts();
  std::vector<Finding> findings = slow_spots(traffic, machine);
  for (Finding& finding : machine.findings.list()) {
    if (can_differ(finding.kind)) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

Explanation explain(const Code& checked, const Code& counted, const Launch& launch, const ExplainOptions& options,
                    const std::vector<Finding>& known) {
  Explanation out{.grid = launch.grid, .block = launch.block};
  std::vector<Finding> slow;
  const Stopwatch clock;
  parallel_for(2, [&](std::int64_t pass, int) {
    if (pass == 0) {
      find_faults(checked, launch, options, clock, out);
    } else {
      slow = count_traffic(counted, checked, launch, clock, out);
    }
  });

  for (const Finding& found : out.findings) {
    std::erase_if(slow, [&](const Finding& again) { return again.kind == found.kind; });
  }
  out.findings.insert(out.findings.end(), slow.begin(), slow.end());
  for (const Finding& finding : known) {
    std::erase_if(out.findings, [&](const Finding& own) {
      return own.kind == finding.kind && own.line == finding.line && own.array.empty();
    });
    out.findings.push_back(finding);
  }
  for (const Ignore& ignore : options.ignore) {
    std::erase_if(out.findings, [&](const Finding& finding) {
      return finding.kind == ignore.kind &&
             (ignore.line == 0 || ignore.line == finding.line || ignore.line == finding.other_line);
    });
  }
  std::stable_sort(out.findings.begin(), out.findings.end(), [](const Finding& a, const Finding& b) {
    return std::pair(!is_error(a.kind), a.line) < std::pair(!is_error(b.kind), b.line);
  });
  fold_races(out.findings);
  return out;
}

}  // namespace gridstride::sim
