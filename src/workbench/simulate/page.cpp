#include <set>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "core/program.hpp"
#include "workbench/simulate/listing.hpp"

// A program's report as a page. It has no script, and every word of the program's passes through `escaped`.
namespace gridstride {
namespace {

using workbench::Listing;
using workbench::shown;

constexpr std::size_t most_columns = 8;

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text)
    safe += c == '<' || c == '>' || c == '&' || c == '"' ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return safe;
}

std::string code_at(const SourceLine& place, Listing& listing) {
  return fmt::format("<pre><span class=faint>{}</span>  {}</pre>", escaped(shown(place)), escaped(listing.line(place)));
}

/// Two threads, streams or the host, side by side, each with an arrow to the memory that they meet on.
std::string picture_of_race(const ProgramFinding& race, Listing& listing) {
  const bool with_host = race.message.starts_with("race with the device");
  const auto side = [&](const std::optional<ThreadId>& thread, const char* otherwise, const SourceLine& place) {
    return fmt::format("<div class=side><b>{}</b>{}</div>", thread ? to_string(*thread) : otherwise,
                       code_at(place, listing));
  };
  const SourceLine here{race.file, race.line};
  return fmt::format(
      "<div class=race>{}<div class=unordered>in either order</div>{}"
      "<svg viewBox='0 0 100 10' preserveAspectRatio=none aria-hidden=true><path d='M22 0 47 10M78 0 53 10'/></svg>"
      "<div class=element>{}</div></div>",
      side(race.other_thread, with_host ? "the device" : "the earlier work",
           race.other_line != 0 ? SourceLine{race.other_file, race.other_line} : here),
      side(race.thread, with_host ? "the host" : "the later work", here),
      escaped(race.element ? fmt::format("{}, element {}", race.array, *race.element) : race.array));
}

std::string section_of(const ProgramFinding& finding, Listing& listing) {
  const char* const severity = finding.is_error ? "error" : "warning";
  std::string html = fmt::format("<section class='finding {0}'><p><b>{0}: {1}</b> {2}</p>", severity,
                                 to_string(finding.kind), escaped(finding.message));
  if (finding.kind == FindingKind::race) {
    html += picture_of_race(finding, listing);
  } else {
    for (const SourceLine& place : workbench::lines_of(finding)) html += code_at(place, listing);
  }
  html += fmt::format("<p>{}</p><p>{}</p>", escaped(finding.detail), escaped(finding.advice));
  for (const Note& note : finding.notes) {
    if (note.place.line != 0)
      html += fmt::format("<p class=faint>{}:</p>{}", escaped(note.text), code_at(note.place, listing));
  }
  if (finding.times > 1) html += fmt::format("<p class=faint>This happened {} times.</p>", finding.times);
  return html + "</section>\n";
}

std::string table_of_kernels(const ProgramReport& report) {
  std::string html;
  for (const std::vector<std::string>& row : workbench::kernel_table(report)) {
    const char* const cell = html.empty() ? "th" : "td";
    html += "<tr>";
    for (const std::string& text : row) html += fmt::format("<{0}>{1}</{0}>", cell, escaped(text));
    html += "</tr>\n";
  }
  return html.empty() ? html : "<h2>Kernels</h2><table class=kernels>" + html + "</table>";
}

/// A column for each stream. A step is tinted if a finding is on its line, or names it as the launch.
std::string timeline(const ProgramReport& report) {
  if (report.steps.empty()) return "";
  std::map<SourceLine, const char*> tones;
  for (const ProgramFinding& finding : report.findings) {
    std::vector<SourceLine> places = workbench::lines_of(finding);
    for (const Note& note : finding.notes) places.push_back(note.place);
    for (const SourceLine& place : places) tones.try_emplace(place, finding.is_error ? "error" : "warning");
  }
  std::set<int> streams;
  for (const ProgramStep& step : report.steps) streams.insert(step.stream);
  const bool has_columns = streams.size() <= most_columns;
  const auto name_of = [](int stream) { return stream == 0 ? "default stream" : fmt::format("stream {}", stream); };
  std::string html = "<h2>Launches and copies, in the order queued</h2><table class=steps><tr><th>line</th>";
  for (const int stream : has_columns ? streams : std::set<int>{}) html += fmt::format("<th>{}</th>", name_of(stream));
  html += "</tr>\n";
  for (const ProgramStep& step : report.steps) {
    std::string text = step.name;
    if (step.kind == ProgramStep::Kind::launch)
      text += fmt::format("<<<{}, {}>>>", to_string(step.grid), to_string(step.block));
    if (step.bytes > 0)
      text = fmt::format("{} {}, {}", step.kind == ProgramStep::Kind::copy ? "copy" : "fill", text,
                         format_bytes(step.bytes));
    if (step.times > 1) text += fmt::format(", {} times", step.times);
    if (!has_columns) text += " in " + name_of(step.stream);
    html += fmt::format("<tr><td>{}</td>", escaped(shown(step.place)));
    for (auto stream = streams.begin(); has_columns && *stream != step.stream; ++stream) html += "<td></td>";
    html += fmt::format("<td><div class='step {}'>{}</div></td></tr>\n",
                        tones.contains(step.place) ? tones[step.place] : "", escaped(text));
  }
  return html + "</table>" +
         (report.steps_left_out > 0 ? fmt::format("<p class=faint>and {} more</p>", report.steps_left_out) : "");
}

}  // namespace

std::string ProgramReport::html() const {
  Listing listing(*this);
  std::string heading = fmt::format("<p>{}</p>", escaped(workbench::summary_of(*this)));
  if (!refusal.empty()) heading += fmt::format("<p class='finding error'><b>stopped:</b> {}</p>", escaped(refusal));
  for (const std::string& remark : remarks) heading += fmt::format("<p class=faint>Note: {}</p>", escaped(remark));
  std::string body = findings.empty() ? "" : "<h2>Findings</h2>";
  for (const ProgramFinding& finding : findings) body += section_of(finding, listing);
  return fmt::format(
      "<!doctype html>\n<html lang=en><head><meta charset=utf-8><meta name=viewport content='width=device-width, "
      "initial-scale=1'>\n"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<title>gridstride simulate</title><style>\n{}{}</style></head>\n"
      "<body><header><h1>gridstride simulate</h1>{}</header>\n<article>{}{}{}</article></body></html>\n",
      embedded_file("workbench/report/assets/explain.css"), embedded_file("workbench/simulate/assets/simulate.css"),
      heading, body, table_of_kernels(*this), timeline(*this));
}

}  // namespace gridstride
