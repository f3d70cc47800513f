#include "workbench/report/text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "sim/wording.hpp"

namespace gridstride {
namespace {

constexpr std::size_t widest_excerpt = 160;
constexpr std::size_t widest_in_table = 56;

/// One line of the source, cut to `width` bytes, with nothing in it that a terminal would act on.
std::string excerpt(std::string_view source, int line, std::size_t width, bool indented) {
  for (int skipped = 1; skipped < line && !source.empty(); ++skipped) {
    source.remove_prefix(std::min(source.find('\n'), source.size() - 1) + 1);
  }
  source = source.substr(0, line > 0 ? source.find('\n') : 0);
  if (!indented) source.remove_prefix(std::min(source.find_first_not_of(" \t"), source.size()));
  std::size_t length = std::min(width, source.size());
  while (length > 0 && length < source.size() && (source[length] & 0xc0) == 0x80) --length;
  std::string text(source.substr(0, length));
  std::replace_if(text.begin(), text.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return length < source.size() ? text + "..." : text;
}

std::string counts_table(const Explanation& explanation) {
  constexpr const char* columns = "{:>5}  {:<12} {:>9} {:>9} {:>9} {:>9} {:>5}  {}";
  std::string table;
  for (const LineCounts& line : explanation.lines) {
    const Counters& c = line.counters;
    bool first = true;
    const auto row = [&](const char* access, std::int64_t requests, const auto& sectors, const auto& fewest,
                         const auto& conflicts) {
      if (requests == 0) return;
      const double lanes =
          static_cast<double>(c.active_lanes) / static_cast<double>(std::max<std::int64_t>(c.instructions, 1));
      std::string text = fmt::format(columns, first ? std::to_string(line.line) : "", access, requests, sectors, fewest,
                                     conflicts, first ? fmt::format("{:.1f}", lanes) : "",
                                     first ? excerpt(explanation.source, line.line, widest_in_table, false) : "");
      table += text.erase(text.find_last_not_of(' ') + 1) + "\n";
      first = false;
    };
    row("global read", c.global_load_requests, c.global_load_sectors, c.global_load_fewest_sectors, "");
    row("global write", c.global_store_requests, c.global_store_sectors, c.global_store_fewest_sectors, "");
    row("shared read", c.shared_load_requests, "", "", c.shared_load_conflicts);
    row("shared write", c.shared_store_requests, "", "", c.shared_store_conflicts);
    row("atomic", c.atomic_requests, "", "", c.atomic_collisions);
    if (c.divergent_branches > 0) row("branch", c.branches, "", "", c.divergent_branches);
  }
  if (table.empty()) return table;
  return fmt::format(columns, "line", "access", "requests", "sectors", "fewest", "conflicts", "lanes", "source\n") +
         table + "\n";
}

std::string touches_text(const Touches& touches, bool of_one_thread) {
  if (touches.first.empty()) return "";
  std::string text = of_one_thread ? fmt::format("the accesses of {}:\n", to_string(touches.first[0].thread))
                                   : "the accesses to the element, in the order simulated:\n";
  for (const Touch& touch : touches.first) {
    text +=
        fmt::format("  line {}: {}{} {}{}\n", touch.line, of_one_thread ? "" : to_string(touch.thread) + " ",
                    sim::past_tense(touch.kind), touch.element,
                    touch.value.empty() ? ", which is a fault"
                                        : (touch.kind == AccessKind::atomic ? ", which was " : " = ") + touch.value);
  }
  const std::int64_t more = touches.count - std::ssize(touches.first);
  return text + (more > 0 ? fmt::format("  and {} more\n\n", more) : "\n");
}

std::string resources_text(const KernelResources& used) {
  if (used.registers == 0) return "";
  return fmt::format(
      "{} registers a thread{}; {} bytes of shared memory a block; occupancy {:.3g}%{}\n", used.registers,
      used.local_bytes > 0 ? fmt::format(", and {} bytes in local memory", used.local_bytes) : "", used.shared_bytes,
      100 * used.occupancy, used.limited_by.empty() ? "" : ", limited by " + used.limited_by);
}

std::string without_advice(const Finding& finding, const std::string& file, std::string_view source) {
  std::string text =
      fmt::format("{}:{}: {}: {}", file, finding.line, is_error(finding.kind) ? "error" : "warning", finding.message);
  const auto [first, second] = std::minmax(finding.line, finding.other_line);
  for (const int line : {first == second ? 0 : first, second}) {
    if (line > 0) text += fmt::format("\n{:>5} | {}", line, excerpt(source, line, widest_excerpt, true));
  }
  if (!finding.detail.empty()) text += "\n  " + finding.detail;
  if (finding.more_lines.empty()) return text;
  return text + fmt::format("\n  {} {} on {}: {}", sim::count_of(std::ssize(finding.more_lines), "more line"),
                            finding.more_lines.size() == 1 ? "races" : "race", finding.array,
                            fmt::join(finding.more_lines, ", "));
}

}  // namespace

std::string workbench::source_line(std::string_view source, int line) {
  return excerpt(source, line, widest_excerpt, true);
}

Message workbench::describe(const Finding& finding, const std::string& file, std::string_view source) {
  const Message advice = finding.remedy.empty() ? finding.advice : finding.remedy;
  return without_advice(finding, file, source) + (advice.empty() ? advice : "\n  " + advice);
}

std::string Explanation::text() const {
  std::string text;
  for (const Finding& finding : findings) {
    text += without_advice(finding, file, source) + (finding.advice.empty() ? "" : "\n  " + finding.advice) + "\n\n";
  }
  text += counts_table(*this) + touches_text(trace, true) + touches_text(who, false);
  for (const Coverage& output : outputs) {
    text += output.unwritten == 0 ? fmt::format("{}: every element was written\n", output.array)
                                  : fmt::format("{}: {} of {} never written: {}\n", output.array, output.unwritten,
                                                sim::count_of(output.elements, "element"), sim::list_gaps(output));
  }
  text += resources_text(resources);
  for (const CheckResult& check : checks)
    text += (check.ok() ? "" : "error: ") + check.message.text(cpp_spelling()) + "\n";
  for (const std::string& note : notes) text += "note: " + note + "\n";
  const auto errors =
      std::count_if(findings.begin(), findings.end(), [](const Finding& finding) { return is_error(finding.kind); });
  const auto wrong = std::ranges::count(checks, false, &CheckResult::ok);
  return text + fmt::format("{}: {} and {} in {} of {}\n", kernel, sim::count_of(errors + wrong, "error"),
                            sim::count_of(std::ssize(findings) - errors, "warning"),
                            sim::count_of(grid.count(), "block"), sim::count_of(block.count(), "thread"));
}

}  // namespace gridstride
