#include <fmt/core.h>

#include <algorithm>

#include "gridstride/sweep.hpp"

namespace gridstride {
namespace {

using Cells = std::vector<std::string>;

std::string verdict_of(const TrialResult& row, const Spelling& spelling) {
  std::string text = row.report.checks.empty() ? "ran" : "correct";
  for (const CheckResult& check : row.report.checks) {
    if (!check.ok()) text = check.message.text(spelling);
  }
  if (row.fault) text = row.fault->message().text(spelling);
  if (row.error) text = row.error->message().text(spelling);
  // The line that says the most: a compiler's first error, or else the first.
  if (const std::size_t error = text.find(" error"); error != std::string::npos) {
    text.erase(0, text.rfind('\n', error) + 1);
  }
  return (row.error ? "cannot launch: " : "") + text.substr(0, text.find('\n'));
}

Cells measurements_of(const RunReport& report) {
  Cells cells(6);
  if (report.timing) {
    cells[0] = format_seconds(report.timing->median);
    cells[1] = fmt::format("{:.1f}%", 100 * report.timing->spread);
    cells[2] = fmt::format("{:.4g}", static_cast<double>(report.bytes_moved) / report.timing->median / 1e9);
  }
  if (const KernelResources& used = report.resources; used.registers > 0) {
    cells[3] = std::to_string(used.registers);
    cells[4] = std::to_string(used.shared_bytes);
    cells[5] = fmt::format("{:.0f}%", 100 * used.occupancy);
  }
  return cells;
}

}  // namespace

std::string SweepResult::table(const Spelling& spelling) const {
  std::vector<Cells> cells{names};
  cells[0].insert(cells[0].end(), {"time", "spread", "GB/s", "registers", "shared", "occupancy", "result"});
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Cells& line = cells.emplace_back(rows[i].setting);
    for (std::string& cell : measurements_of(rows[i].report)) line.push_back(std::move(cell));
    line.push_back(verdict_of(rows[i], spelling) + (best == i ? "  <- best" : ""));
  }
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

}  // namespace gridstride
