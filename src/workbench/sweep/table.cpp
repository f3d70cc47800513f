#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "gridstride/sweep.hpp"

namespace gridstride {
namespace {

using Cells = std::vector<std::string>;

/// The line that says the most: a compiler's first error, or else the first.
std::string gist_of(std::string text) {
  if (const std::size_t error = text.find(" error"); error != std::string::npos) {
    text.erase(0, text.rfind('\n', error) + 1);
  }
  return text.substr(0, text.find('\n'));
}

std::string verdict_of(const std::vector<CheckResult>& checks, const Spelling& spelling) {
  std::string text = checks.empty() ? "ran" : "correct";
  for (const CheckResult& check : checks) {
    if (!check.ok()) text = check.message.text(spelling);
  }
  return gist_of(text);
}

std::string refusal_of(const Error& error, const Spelling& spelling) {
  return "cannot launch: " + gist_of(error.message().text(spelling));
}

std::string verdict_of(const TrialResult& row, const Spelling& spelling) {
  if (row.error) return refusal_of(*row.error, spelling);
  return row.fault ? gist_of(row.fault->message().text(spelling)) : verdict_of(row.report.checks, spelling);
}

/// The first error, or else the checks' verdict and the kinds of warning.
std::string verdict_of(const ExplainedSetting& row, const Spelling& spelling) {
  if (row.error) return refusal_of(*row.error, spelling);
  std::string text = verdict_of(row.explanation.checks, spelling);
  std::set<FindingKind> named;
  for (const Finding& finding : row.explanation.findings) {
    if (is_error(finding.kind)) return fmt::format("line {}: {}", finding.line, finding.message);
    if (named.insert(finding.kind).second) text.append(named.size() == 1 ? "; " : ", ").append(to_string(finding.kind));
  }
  return text;
}

Cells times_of(const RunReport& report) {
  if (!report.timing) return Cells(3);
  return {format_seconds(report.timing->median), fmt::format("{:.1f}%", 100 * report.timing->spread),
          fmt::format("{:.4g}", static_cast<double>(report.bytes_moved) / report.timing->median / 1e9)};
}

Cells counts_of(const Counters& c) {
  if (c.instructions == 0) return Cells(6);
  return {std::to_string(c.instructions),
          fmt::format("{:.1f}", static_cast<double>(c.active_lanes) / static_cast<double>(c.instructions)),
          std::to_string(c.global_load_sectors + c.global_store_sectors),
          std::to_string(c.shared_load_conflicts + c.shared_store_conflicts),
          c.atomic_requests > 0 ? std::to_string(c.atomic_requests) : "",
          std::to_string(c.divergent_branches)};
}

Cells resources_of(const KernelResources& used) {
  if (used.registers == 0) return Cells(3);
  return {std::to_string(used.registers), std::to_string(used.shared_bytes),
          fmt::format("{:.0f}%", 100 * used.occupancy)};
}

Cells joined(std::initializer_list<Cells> parts) {
  Cells all;
  for (const Cells& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

/// The first row holds the headings. A column with nothing below its heading is left out.
std::string aligned(const std::vector<Cells>& cells) {
  std::vector<std::string> lines(cells.size());
  for (std::size_t column = 0; column + 1 < cells[0].size(); ++column) {
    std::size_t width = 0;
    for (std::size_t i = 1; i < cells.size(); ++i) width = std::max(width, cells[i][column].size());
    if (width == 0) continue;
    width = std::max(width, cells[0][column].size());
    for (std::size_t i = 0; i < cells.size(); ++i) lines[i] += fmt::format("{:>{}}  ", cells[i][column], width);
  }
  std::string text;
  for (std::size_t i = 0; i < cells.size(); ++i) text += lines[i] + cells[i].back() + "\n";
  return text;
}

}  // namespace

std::string SweepResult::table(const Spelling& spelling) const {
  std::vector<Cells> cells{joined({names, {"time", "spread", "GB/s", "registers", "shared", "occupancy", "result"}})};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const TrialResult& row = rows[i];
    cells.push_back(joined({row.setting,
                            times_of(row.report),
                            resources_of(row.report.resources),
                            {verdict_of(row, spelling) + (best == i ? "  <- best" : "")}}));
  }
  return aligned(cells);
}

std::string ExplainedSweep::table(const Spelling& spelling) const {
  std::vector<Cells> cells{joined({names,
                                   {"instructions", "lanes", "sectors", "conflicts", "atomics", "divergent",
                                    "registers", "shared", "occupancy", "result"}})};
  for (const ExplainedSetting& row : rows) {
    const Explanation& found = row.explanation;
    cells.push_back(
        joined({row.setting, counts_of(found.counters), resources_of(found.resources), {verdict_of(row, spelling)}}));
  }
  return aligned(cells);
}

}  // namespace gridstride
