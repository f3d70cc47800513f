#include "sim/device/hazards.hpp"

#include <ranges>
#include <utility>

#include "core/fail.hpp"

namespace gridstride::sim {
namespace {

using Sharing = Footprint::Sharing;

// Past these, a race may be missed. None is invented.
constexpr std::size_t most_uses = 256;           // of one allocation
constexpr std::size_t most_protected_runs = 64;  // each splits the mapping

bool conflict(const Footprint& a, const Footprint& b) {
  return (a.writes || b.writes) && (a.sharing == Sharing::plain || b.sharing == Sharing::plain);
}

bool repeats(const Footprint& a, const Footprint& b) {
  return a.line == b.line && a.writes == b.writes && a.sharing == b.sharing &&
         (a.bytes == b.bytes || *a.bytes == *b.bytes);
}

bool can_be_guarded(const Allocation& allocation) {
  return allocation.kind == Allocation::Kind::managed || allocation.kind == Allocation::Kind::pinned;
}

const char* verb(bool writes) { return writes ? "writes" : "reads"; }

std::string stream_of(const Task& task) {
  return task.stream == 0 ? "the default stream" : fmt::format("stream {}", task.stream);
}

Site line_of(const Task& task, const Footprint& footprint) {
  return footprint.line != nullptr ? footprint.line : task.site;
}

ProgramFinding race(Site here, const Task& other, const Footprint& theirs) {
  ProgramFinding finding{{.kind = FindingKind::race, .line = here->line}, true, here->file};
  finding.other_line = line_of(other, theirs)->line;
  finding.other_file = line_of(other, theirs)->file;
  finding.array = theirs.allocation->name();
  if (theirs.line != nullptr) finding.notes.push_back({*other.site, other.name + " was launched here"});
  for (Note& note : theirs.allocation->history()) finding.notes.push_back(std::move(note));
  return finding;
}

ProgramFinding race_of_streams(const Task& task, const Footprint& own, const Task& other, const Footprint& theirs,
                               std::int64_t byte) {
  ProgramFinding finding = race(line_of(task, own), other, theirs);
  const bool in_graph = task.stream == other.stream;
  finding.message =
      fmt::format("race {} on {}: {} {} bytes that {} {}", in_graph ? "within a graph or queue" : "between streams",
                  finding.array, task.name, verb(own.writes), other.name, verb(theirs.writes));
  finding.detail = in_graph ? fmt::format("neither depends on the other; the first such byte is {}", byte)
                            : fmt::format("nothing makes {} wait for {}; the first such byte is {}", stream_of(task),
                                          stream_of(other), byte);
  finding.advice = in_graph
                       ? "make one depend on the other"
                       : "record an event after the first and make the second wait for it, or put both in one stream";
  if (own.line != nullptr) finding.notes.insert(finding.notes.begin(), {*task.site, task.name + " was launched here"});
  return finding;
}

}  // namespace

std::vector<ProgramFinding> Hazards::add(const std::shared_ptr<const Task>& task, const Clock& clock,
                                         const std::vector<Footprint>& footprints) {
  std::vector<ProgramFinding> races;
  for (const Footprint& own : footprints) {
    std::vector<Use>& uses = in_flight_[own.allocation].uses;
    // The latest is the one to wait for, since it usually follows the others.
    for (const auto& [other, theirs] : std::views::reverse(uses)) {
      if (clock.covers(other->moment) || !conflict(own, theirs)) continue;
      if (const auto byte = first_common(*own.bytes, *theirs.bytes)) {
        races.push_back(race_of_streams(*task, own, *other, theirs, *byte));
        break;
      }
    }
    // Whatever races with the earlier of two like uses races with the later too.
    std::erase_if(uses, [&](const Use& use) { return clock.covers(use.task->moment) && repeats(use.footprint, own); });
    if (uses.size() == most_uses) uses.erase(uses.begin());
    uses.push_back({task, own});
    if (can_be_guarded(*own.allocation)) unguarded_.push_back(own.allocation);
  }
  return races;
}

void Hazards::retire(const Clock& host) {
  for (auto entry = in_flight_.begin(); entry != in_flight_.end();) {
    std::vector<Use>& uses = entry->second.uses;
    if (std::erase_if(uses, [&](const Use& use) { return host.covers(use.task->moment); }) > 0) unguard(*entry->first);
    entry = uses.empty() ? in_flight_.erase(entry) : std::next(entry);
  }
  guard();
}

void Hazards::forget(Allocation& allocation) {
  unguard(allocation);
  in_flight_.erase(&allocation);
}

void Hazards::unguard(const Allocation& allocation) {
  if (!can_be_guarded(allocation)) return;
  const auto found = in_flight_.find(&allocation);
  if (found == in_flight_.end() || !std::exchange(found->second.is_guarded, false)) return;
  mprotect(allocation.data, allocation.bytes, PROT_READ | PROT_WRITE);
  unguarded_.push_back(&allocation);
}

void Hazards::guard() {
  for (const Allocation* allocation : unguarded_) {
    const auto found = in_flight_.find(allocation);
    if (found != in_flight_.end() && !std::exchange(found->second.is_guarded, true))
      protect(*allocation, found->second.uses);
  }
  unguarded_.clear();
}

/// A system call fails on a protected page, where a load or store would only fault. Programs do read() into one part
/// of a pinned page while another is in flight, so such a page is protected only if all of it is.
void Hazards::protect(const Allocation& allocation, const std::vector<Use>& uses) {
  const std::int64_t page = page_bytes();
  for (const bool only_writes : {false, true}) {
    Runs runs;
    for (const Use& use : uses) {
      if (use.footprint.writes || !only_writes)
        runs.insert(runs.end(), use.footprint.bytes->begin(), use.footprint.bytes->end());
    }
    runs = normalised(std::move(runs));
    for (Run& run : runs) {
      const bool inwards = allocation.kind == Allocation::Kind::pinned;
      run = {inwards ? round_up(run.begin, page) : run.begin / page * page,
             inwards && run.end < allocation.bytes ? run.end / page * page : round_up(run.end, page)};
    }
    runs = normalised(std::move(runs));
    runs.resize(std::min(runs.size(), most_protected_runs));
    for (const Run run : runs) mprotect(allocation.data + run.begin, run.size(), only_writes ? PROT_NONE : PROT_READ);
  }
}

std::optional<ProgramFinding> Hazards::host_touched(Allocation& allocation, Address address, bool writes, Site site,
                                                    Clock& host) {
  const auto byte = static_cast<std::int64_t>(address - allocation.address);
  std::optional<ProgramFinding> finding;
  for (const auto& [task, theirs] : in_flight_[&allocation].uses) {
    if ((!writes && !theirs.writes) || !first_common({{byte, byte + 1}}, *theirs.bytes)) continue;
    if (theirs.sharing == Sharing::signal) {
      host.raise(task->moment);
      continue;
    }
    finding = race(site, *task, theirs);
    finding->message = fmt::format("race with the device on {}: the host {} bytes that {} {}", finding->array,
                                   verb(writes), task->name, verb(theirs.writes));
    finding->detail = fmt::format("the host reached byte {}, and had not waited for {}", byte, stream_of(*task));
    finding->advice =
        "launches and asynchronous copies return at once: synchronise with the stream or the device first";
  }
  // One finding is enough for a loop over the array. Its next use on the device guards it again.
  if (finding) unguard(allocation);
  mprotect(reinterpret_cast<void*>(address - address % page_bytes()), 1, PROT_READ | PROT_WRITE);
  return finding;
}

}  // namespace gridstride::sim
