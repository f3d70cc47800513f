#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "gridstride/io.hpp"
#include "sim/wording.hpp"
#include "workbench/report/text.hpp"
#include "workbench/simulate/listing.hpp"
#include "workbench/simulate/process.hpp"

namespace gridstride {
namespace workbench {
namespace {

constexpr std::int64_t sector_bytes = 32;

std::string traffic(std::int64_t sectors) { return sectors == 0 ? "-" : format_bytes(sectors * sector_bytes); }

}  // namespace

std::string shown_path(const std::string& file) {
  std::error_code removed;
  const std::string here = fs::current_path(removed).string() + "/";
  return !removed && file.starts_with(here) ? file.substr(here.size()) : file;
}

std::string shown(const SourceLine& place) {
  return place.line == 0 ? shown_path(place.file) : fmt::format("{}:{}", shown_path(place.file), place.line);
}

std::string Listing::line(const SourceLine& place) {
  if (place.line == 0) return "";
  const auto [text, is_new] = texts_.try_emplace(place.file);
  if (is_new) text->second = contents_of(place.file);
  return source_line(text->second, place.line);
}

std::vector<SourceLine> lines_of(const ProgramFinding& finding) {
  std::set<SourceLine> lines{{finding.file, finding.line}, {finding.other_file, finding.other_line}};
  std::erase_if(lines, [](const SourceLine& place) { return place.line == 0; });
  return {lines.begin(), lines.end()};
}

std::vector<std::vector<std::string>> kernel_table(const ProgramReport& report) {
  if (report.kernels.empty()) return {};
  std::vector<std::vector<std::string>> rows{
      {"kernel", "launches", "threads", "read", "written", "used", "conflicts", "slow spots"}};
  for (const KernelSummary& kernel : report.kernels) {
    const Counters& c = kernel.counters;
    const std::int64_t sectors = c.global_load_sectors + c.global_store_sectors;
    std::string slow;
    for (const ProgramFinding& finding : report.findings) {
      if (finding.kernel == kernel.name && is_about_speed(finding.kind))
        slow += fmt::format("{}{}:{}", slow.empty() ? "" : " ", to_string(finding.kind), finding.line);
    }
    rows.push_back(
        {kernel.name, std::to_string(kernel.launches), std::to_string(kernel.threads), traffic(c.global_load_sectors),
         traffic(c.global_store_sectors),
         sectors == 0
             ? "-"
             : fmt::format("{}%", 100 * (c.global_load_fewest_sectors + c.global_store_fewest_sectors) / sectors),
         c.shared_load_requests + c.shared_store_requests == 0
             ? "-"
             : std::to_string(c.shared_load_conflicts + c.shared_store_conflicts),
         slow.empty() ? "-" : slow});
  }
  return rows;
}

std::string summary_of(const ProgramReport& report) {
  const auto errors = std::ranges::count(report.findings, true, &ProgramFinding::is_error);
  std::int64_t launches = 0;
  for (const KernelSummary& kernel : report.kernels) launches += kernel.launches;
  return fmt::format("{} and {} in {} launch{} on a simulated {}", sim::count_of(errors, "error"),
                     sim::count_of(std::ssize(report.findings) - errors, "warning"), launches,
                     launches == 1 ? "" : "es", report.gpu);
}

}  // namespace workbench

namespace {

std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      std::size_t width = 0;
      for (const std::vector<std::string>& other : rows) width = std::max(width, other[column].size());
      text += column == 0 ? fmt::format("{:<{}}  ", row[column], width) : fmt::format("{:>{}}  ", row[column], width);
    }
    text += row.back() + "\n";
  }
  return text;
}

}  // namespace

std::string ProgramReport::text() const {
  workbench::Listing listing(*this);
  std::string text;
  for (const ProgramFinding& finding : findings) {
    text += fmt::format("{}: {}: {}\n", workbench::shown({finding.file, finding.line}),
                        finding.is_error ? "error" : "warning", finding.message);
    for (const SourceLine& place : workbench::lines_of(finding)) {
      const std::string code = listing.line(place);
      if (!code.empty())
        text += fmt::format("{:>5} | {}\n",
                            place.file == finding.file ? std::to_string(place.line) : workbench::shown(place), code);
    }
    if (!finding.detail.empty()) text += fmt::format("  {}\n", finding.detail);
    if (!finding.advice.empty()) text += fmt::format("  {}\n", finding.advice);
    for (const Note& note : finding.notes) {
      if (note.place.line != 0) text += fmt::format("  {}: {}\n", workbench::shown(note.place), note.text);
    }
    if (finding.times > 1 && !is_about_speed(finding.kind))
      text += fmt::format("  this happened {} times\n", finding.times);
    text += "\n";
  }
  text += aligned(workbench::kernel_table(*this));
  for (const std::string& remark : remarks) text += fmt::format("note: {}\n", remark);
  if (refusal.empty() || !findings.empty() || !kernels.empty()) text += workbench::summary_of(*this) + "\n";
  if (!refusal.empty()) text += fmt::format("error: {}\n", refusal);
  // Names come from the program, and must not act on a terminal.
  std::ranges::replace_if(text, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7f; }, ' ');
  return text;
}

void ProgramReport::check_path(const std::string& path) {
  if (!path.ends_with(".json") && !path.ends_with(".sarif") && !path.ends_with(".html"))
    fail(ErrorKind::argument, "a report is a .json, .sarif or .html file, and {} is none of them", path);
  check_writable(path);
}

void ProgramReport::save(const std::string& path) const {
  check_path(path);
  write_file(path, path.ends_with(".json") ? json() + "\n" : path.ends_with(".sarif") ? sarif() + "\n" : html());
}

}  // namespace gridstride
