#include <nlohmann/json.hpp>
#include <set>

#include "core/fail.hpp"
#include "workbench/simulate/listing.hpp"

// A program's report as JSON, which is also how its processes hand theirs in, and as SARIF.
namespace gridstride {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 4> step_kinds{"launch", "copy", "fill", "library"};

std::string dump(const Json& object) { return object.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json json_of(const ThreadId& id) { return {{"block", id.block}, {"thread", id.thread}}; }
Json json_of(const Dim3& size) { return {size.x, size.y, size.z}; }

Json json_of(const ProgramFinding& finding) {
  Json object{{"kind", to_string(finding.kind)},
              {"severity", finding.is_error ? "error" : "warning"},
              {"file", finding.file},
              {"line", finding.line},
              {"message", finding.message},
              {"detail", finding.detail},
              {"advice", finding.advice},
              {"times", finding.times},
              {"notes", Json::array()}};
  if (finding.other_line != 0) object.update({{"other_file", finding.other_file}, {"other_line", finding.other_line}});
  if (!finding.kernel.empty()) object["kernel"] = finding.kernel;
  if (!finding.array.empty()) object["array"] = finding.array;
  if (finding.element) object["element"] = *finding.element;
  if (finding.thread) object["thread"] = json_of(*finding.thread);
  if (finding.other_thread) object["other_thread"] = json_of(*finding.other_thread);
  if (finding.threads > 0) object["threads"] = finding.threads;
  for (const Note& note : finding.notes)
    object["notes"].push_back({{"file", note.place.file}, {"line", note.place.line}, {"text", note.text}});
  return object;
}

Json json_of(const KernelSummary& kernel) {
  Json object{{"name", kernel.name},         {"file", kernel.place.file},   {"line", kernel.place.line},
              {"launches", kernel.launches}, {"replayed", kernel.replayed}, {"threads", kernel.threads}};
  for (const auto& [name, value] : kernel.counters.named()) object["counters"][std::string(name)] = value;
  return object;
}

Json json_of(const ProgramStep& step) {
  Json object{{"kind", step_kinds.at(static_cast<std::size_t>(step.kind))},
              {"name", step.name},
              {"file", step.place.file},
              {"line", step.place.line},
              {"stream", step.stream},
              {"times", step.times}};
  if (step.kind == ProgramStep::Kind::launch)
    object.update({{"grid", json_of(step.grid)}, {"block", json_of(step.block)}});
  if (step.bytes > 0) object["bytes"] = step.bytes;
  return object;
}

SourceLine place_in(const Json& object) { return {object.at("file"), object.at("line")}; }

std::optional<ThreadId> thread_in(const Json& object, const char* key) {
  if (!object.contains(key)) return std::nullopt;
  return ThreadId{object[key].at("block"), object[key].at("thread")};
}

Dim3 size_in(const Json& object, const char* key) {
  return object.contains(key) ? Dim3{object[key].at(0), object[key].at(1), object[key].at(2)} : Dim3{};
}

ProgramFinding finding_in(const Json& object) {
  ProgramFinding finding{
      {parse_finding_kind(object.at("kind").get<std::string>()), object.at("line"), object.value("other_line", 0),
       object.at("message"), object.at("detail"), object.at("advice"), object.value("array", "")},
      object.at("severity") == "error",
      object.at("file"),
      object.value("other_file", ""),
      object.value("kernel", ""),
      {},
      object.at("times")};
  if (object.contains("element")) finding.element = object["element"].get<std::int64_t>();
  finding.thread = thread_in(object, "thread");
  finding.other_thread = thread_in(object, "other_thread");
  finding.threads = object.value("threads", std::int64_t{0});
  for (const Json& note : object.at("notes")) finding.notes.push_back({place_in(note), note.at("text")});
  return finding;
}

/// SARIF takes a file as a URI. One below the working directory is relative, which is how a code host finds it.
Json location_of(const SourceLine& place) {
  const std::string path = workbench::shown_path(place.file);
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char c : path) {
    uri += std::isalnum(c) != 0 || std::string_view("/._-~").find(static_cast<char>(c)) != std::string_view::npos
               ? std::string(1, static_cast<char>(c))
               : fmt::format("%{:02X}", c);
  }
  Json location;
  location["physicalLocation"]["artifactLocation"]["uri"] = uri;
  if (place.line > 0) location["physicalLocation"]["region"]["startLine"] = place.line;
  return location;
}

Json text_of(const std::string& text) { return Json::object({{"text", text}}); }

}  // namespace

std::string ProgramReport::json() const {
  Json object{{"device", "sim"}, {"gpu", gpu}};
  for (const char* list : {"findings", "kernels", "launches", "steps"}) object[list] = Json::array();
  for (const ProgramFinding& finding : findings) object["findings"].push_back(json_of(finding));
  for (const KernelSummary& kernel : kernels) object["kernels"].push_back(json_of(kernel));
  for (const ProgramStep& step : steps) {
    object["steps"].push_back(json_of(step));
    if (step.kind == ProgramStep::Kind::launch) object["launches"].push_back(object["steps"].back());
  }
  object.update({{"steps_left_out", steps_left_out}, {"remarks", remarks}, {"sources", sources}});
  if (!refusal.empty()) object["refusal"] = refusal;
  return dump(object);
}

ProgramReport ProgramReport::from_json(std::string_view text) try {
  const Json object = Json::parse(text);
  ProgramReport report{.gpu = object.at("gpu"),
                       .steps_left_out = object.at("steps_left_out"),
                       .remarks = object.at("remarks"),
                       .refusal = object.value("refusal", ""),
                       .sources = object.at("sources")};
  for (const Json& finding : object.at("findings")) report.findings.push_back(finding_in(finding));
  for (const Json& kernel : object.at("kernels")) {
    report.kernels.push_back(
        {kernel.at("name"), place_in(kernel), kernel.at("launches"), kernel.at("replayed"), kernel.at("threads"), {}});
    for (const auto& [name, value] : kernel.at("counters").items()) report.kernels.back().counters.set(name, value);
  }
  for (const Json& step : object.at("steps")) {
    const auto kind = std::ranges::find(step_kinds, step.at("kind").get<std::string>()) - step_kinds.begin();
    report.steps.push_back({static_cast<ProgramStep::Kind>(kind % std::ssize(step_kinds)), step.at("name"),
                            place_in(step), step.at("stream"), size_in(step, "grid"), size_in(step, "block"),
                            step.value("bytes", std::int64_t{0}), step.at("times")});
  }
  return report;
} catch (const Json::exception& error) {
  fail(ErrorKind::file, "this is not the report of a simulated program: {}", error.what());
}

std::string ProgramReport::sarif() const {
  Json run{{"results", Json::array()}};
  std::set<std::string_view> kinds;
  for (const ProgramFinding& finding : findings) {
    kinds.insert(to_string(finding.kind));
    std::string message = finding.message;
    for (const std::string& more : {finding.detail, finding.advice}) message += more.empty() ? "" : "\n" + more;
    Json result{{"ruleId", to_string(finding.kind)},
                {"level", finding.is_error ? "error" : "warning"},
                {"message", text_of(message)},
                {"locations", Json::array({location_of({finding.file, finding.line})})},
                {"occurrenceCount", finding.times}};
    std::vector<Note> notes = finding.notes;
    if (finding.other_line != 0)
      notes.insert(notes.begin(), {{finding.other_file, finding.other_line}, "the other line"});
    for (const Note& note : notes) {
      Json related = location_of(note.place);
      related["id"] = result["relatedLocations"].size();
      related["message"] = text_of(note.text);
      result["relatedLocations"].push_back(related);
    }
    run["results"].push_back(result);
  }
  run["tool"]["driver"] = {{"name", "gridstride"}, {"rules", Json::array()}};
  for (const std::string_view kind : kinds) run["tool"]["driver"]["rules"].push_back(Json::object({{"id", kind}}));
  Json invocation = Json::object({{"executionSuccessful", refusal.empty()}});
  if (!refusal.empty())
    invocation["toolExecutionNotifications"].push_back({{"level", "error"}, {"message", text_of(refusal)}});
  run["invocations"].push_back(invocation);
  return dump({{"version", "2.1.0"},
               {"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
               {"runs", Json::array({run})}});
}

}  // namespace gridstride
