#include <nlohmann/json.hpp>

#include "core/program.hpp"
#include "gridstride/explain.hpp"

namespace gridstride {
namespace {

using Json = nlohmann::ordered_json;

template <class Item>
Json list(const std::vector<Item>& items);

Json json_of(const ThreadId& id) { return {{"block", id.block}, {"thread", id.thread}}; }

Json json_of(const Counters& counters) {
  Json object;
  for (const auto& [name, value] : counters.named()) object[std::string(name)] = value;
  return object;
}

Json json_of(const Finding& finding) {
  Json object{{"kind", to_string(finding.kind)},
              {"severity", is_error(finding.kind) ? "error" : "warning"},
              {"line", finding.line},
              {"message", finding.message},
              {"detail", finding.detail},
              {"advice", finding.advice}};
  if (finding.other_line != 0) object["other_line"] = finding.other_line;
  if (!finding.array.empty()) object["array"] = finding.array;
  if (finding.element) object["element"] = *finding.element;
  if (finding.thread) object["thread"] = json_of(*finding.thread);
  if (finding.other_thread) object["other_thread"] = json_of(*finding.other_thread);
  if (finding.threads > 0) object["threads"] = finding.threads;
  if (!finding.more_lines.empty()) object["more_lines"] = finding.more_lines;
  return object;
}

Json json_of(const WarpRequest& request) {
  return {{"array", request.array},
          {"access", to_string(request.kind)},
          {"space", request.shared ? "shared" : "global"},
          {"bytes", request.bytes},
          {"first_thread", json_of(request.first_thread)},
          {"offsets", request.offsets},
          {"elements", request.elements},
          {"cost", request.cost},
          {"least_cost", request.least_cost}};
}

Json json_of(const LineCounts& line) {
  Json object{{"line", line.line}};
  object.update(json_of(line.counters));
  object["worst_requests"] = list(line.requests);
  return object;
}

Json json_of(const Coverage& output) {
  return {
      {"array", output.array}, {"elements", output.elements}, {"unwritten", output.unwritten}, {"gaps", output.gaps}};
}

Json json_of(const Touch& touch) {
  Json object{
      {"line", touch.line}, {"access", to_string(touch.kind)}, {"element", touch.element}, {"value", touch.value}};
  object.update(json_of(touch.thread));
  return object;
}

Json json_of(const CheckResult& check) {
  return {{"array", check.subject}, {"wrong", check.wrong}, {"message", check.message.text(cpp_spelling())}};
}

Json json_of(const KernelResources& used) {
  if (used.registers == 0) return nullptr;
  return {{"registers", used.registers},     {"shared_bytes", used.shared_bytes},
          {"local_bytes", used.local_bytes}, {"blocks_per_multiprocessor", used.blocks_per_multiprocessor},
          {"occupancy", used.occupancy},     {"limited_by", used.limited_by}};
}

template <class Item>
Json list(const std::vector<Item>& items) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(json_of(item));
  return array;
}

Json json_of(const Touches& touches) { return {{"count", touches.count}, {"first", list(touches.first)}}; }

Json json_of(const Explanation& explanation) {
  const auto& [grid, block] = std::tie(explanation.grid, explanation.block);
  return {{"device", "sim"},
          {"file", explanation.file},
          {"kernel", explanation.kernel},
          {"grid", {grid.x, grid.y, grid.z}},
          {"block", {block.x, block.y, block.z}},
          {"findings", list(explanation.findings)},
          {"counters", json_of(explanation.counters)},
          {"lines", list(explanation.lines)},
          {"outputs", list(explanation.outputs)},
          {"trace", json_of(explanation.trace)},
          {"who", json_of(explanation.who)},
          {"printed", explanation.printed},
          {"notes", explanation.notes},
          {"checks", list(explanation.checks)},
          {"resources", json_of(explanation.resources)}};
}

std::string dump(const Json& object) { return object.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

std::string Explanation::json() const { return dump(json_of(*this)); }

std::string Explanation::html() const {
  Json data = json_of(*this);
  data["source"] = source;
  // With no `<` left in it, nothing in the data can end its element. The page's script only ever sets text.
  std::string escaped;
  for (const char c : dump(data)) escaped += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);

  std::string page(embedded_file("workbench/report/assets/explain.html"));
  const auto fill = [&](std::string_view mark, std::string_view text) {
    page.replace(page.find(mark), mark.size(), text);
  };
  fill("/* explain.css */", embedded_file("workbench/report/assets/explain.css"));
  fill("/* explain.js */", embedded_file("workbench/report/assets/explain.js"));
  fill("\"the report\"", escaped);
  return page;
}

}  // namespace gridstride
