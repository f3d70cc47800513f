#include <algorithm>
#include <tuple>

#include "gridstride/simulate.hpp"

// How a program's report folds what is repeated.
namespace gridstride {
namespace {

constexpr std::size_t most_steps = 2000;
constexpr std::size_t most_findings = 1000;

bool is_repeat(const ProgramFinding& a, const ProgramFinding& b) {
  const auto key = [](const ProgramFinding& f) {
    return std::tie(f.kind, f.is_error, f.line, f.other_line, f.array, f.file, f.other_file);
  };
  // With no line to tell two faults apart, their kernel or their words must.
  return key(a) == key(b) && (a.line != 0 || (a.kernel == b.kernel && (!a.kernel.empty() || a.message == b.message)));
}

}  // namespace

void ProgramReport::add(ProgramFinding finding) {
  const auto same = std::ranges::find_if(findings, [&](const ProgramFinding& old) { return is_repeat(old, finding); });
  if (same != findings.end()) {
    same->times += finding.times;
    return;
  }
  // Errors come first, and each group stays in the order in which it was found: a first fault often causes the rest.
  const auto rank = [](const ProgramFinding& f) { return f.is_error ? 0 : is_about_speed(f.kind) ? 2 : 1; };
  const auto place = std::ranges::upper_bound(findings, rank(finding), {}, rank);
  findings.insert(place, std::move(finding));
  if (findings.size() <= most_findings) return;
  findings.pop_back();
  remark("only the first 1,000 findings are listed");
}

void ProgramReport::add(const KernelSummary& kernel) {
  const auto same = std::ranges::find_if(
      kernels, [&](const KernelSummary& old) { return old.name == kernel.name && old.place == kernel.place; });
  if (same == kernels.end()) return kernels.push_back(kernel);
  same->launches += kernel.launches;
  same->replayed += kernel.replayed;
  same->threads += kernel.threads;
  same->counters += kernel.counters;
}

void ProgramReport::add(const ProgramStep& step) {
  const auto key = [](const ProgramStep& s) {
    return std::tie(s.kind, s.stream, s.grid, s.block, s.bytes, s.place, s.name);
  };
  if (steps_left_out == 0 && !steps.empty() && key(steps.back()) == key(step)) {
    steps.back().times += step.times;
  } else if (steps.size() < most_steps) {
    steps.push_back(step);
  } else {
    steps_left_out += step.times;
  }
}

void ProgramReport::add(const ProgramReport& other) {
  for (const ProgramFinding& finding : other.findings) add(finding);
  for (const KernelSummary& kernel : other.kernels) add(kernel);
  for (const ProgramStep& step : other.steps) add(step);
  for (const std::string& text : other.remarks) remark(text);
  steps_left_out += other.steps_left_out;
  if (refusal.empty()) refusal = other.refusal;
  sources.insert(other.sources.begin(), other.sources.end());
}

void ProgramReport::remark(const std::string& text) {
  if (std::ranges::find(remarks, text) == remarks.end()) remarks.push_back(text);
}

int ProgramReport::exit_status(int own, bool strict) const {
  if (!refusal.empty()) return 2;
  const auto counts = [&](const ProgramFinding& f) { return f.is_error || (strict && !is_about_speed(f.kind)); };
  return std::ranges::any_of(findings, counts) ? 1 : own;
}

}  // namespace gridstride
