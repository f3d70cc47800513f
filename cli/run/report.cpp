#include "run/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/messages.hpp"
#include "common/spelling.hpp"

namespace gridstride::cli {
namespace {

Json extents_of(const Dim3& size) { return {size.x, size.y, size.z}; }

double bytes_per_second(const RunReport& report, const Timing& timing) {
  return static_cast<double>(report.bytes_moved) / timing.median;
}

void add_measurements(const RunReport& report, Json& json) {
  const double seconds = report.timing ? report.timing->median : report.run_seconds;
  json["seconds"] = {{"startup", report.startup_seconds},
                     {"compile", report.compile_seconds},
                     {"transfer", report.transfer_seconds},
                     {"kernel", report.device == "sim" ? Json() : Json(seconds)}};
  if (report.timing) {
    const double rate = bytes_per_second(report, *report.timing);
    json["runs"] = report.timing->runs;
    json["spread"] = report.timing->spread;
    json["gigabytes_per_second"] = rate / 1e9;
    if (report.peak_bytes_per_second > 0) json["share_of_peak"] = rate / report.peak_bytes_per_second;
  }
  if (const KernelResources& used = report.resources; used.registers > 0) {
    json["resources"] = {
        {"registers", used.registers},     {"shared_bytes", used.shared_bytes},
        {"local_bytes", used.local_bytes}, {"blocks_per_multiprocessor", used.blocks_per_multiprocessor},
        {"occupancy", used.occupancy},     {"limited_by", used.limited_by}};
  }
}

void print_resources(const KernelResources& used) {
  tell("registers {} a thread", used.registers);
  if (used.local_bytes > 0) tell(", and {} bytes in local memory", used.local_bytes);
  tell("\nshared    {} bytes a block\n", used.shared_bytes);
  tell("occupancy {:.3g}%{}\n", 100 * used.occupancy, used.limited_by.empty() ? "" : ", limited by " + used.limited_by);
}

}  // namespace

Json to_json(const TrialResult& result) {
  const RunReport& report = result.report;
  Json json = Json::object();
  if (!report.device.empty()) {
    json = {{"device", report.device},
            {"device_name", report.device_name},
            {"path", result.kernel},
            {"verified", report.checks.empty() ? Json() : Json(report.ok())},
            {"grid", extents_of(result.launch.grid)},
            {"block", extents_of(result.launch.block)}};
  }
  if (result.has_finished()) add_measurements(report, json);
  for (const CheckResult& check : report.checks) {
    json["checks"].push_back(
        {{"array", check.subject}, {"wrong", check.wrong}, {"message", check.message.text(flag_spelling())}});
  }
  if (result.fault) {
    json["fault"] = {{"kind", result.fault->cause()}, {"message", result.fault->message().text(flag_spelling())}};
  }
  if (result.error) json["error"] = result.error->message().text(flag_spelling());
  return json;
}

Json to_json(const SweepResult& result) {
  Json json = to_json(result.rows[result.best.value_or(0)]);
  if (std::ranges::any_of(result.rows, &TrialResult::is_wrong)) json["verified"] = false;
  json["best"] = result.best ? Json(*result.best) : Json();
  for (const TrialResult& each : result.rows) {
    Json row;
    for (std::size_t i = 0; i < result.names.size(); ++i) row["setting"][result.names[i]] = each.setting[i];
    row.update(to_json(each));
    json["sweep"].push_back(row);
  }
  return json;
}

Json to_json(const ExplainedSweep& result) {
  Json json{{"device", "sim"}};
  for (const ExplainedSetting& each : result.rows) {
    Json row;
    for (std::size_t i = 0; i < result.names.size(); ++i) row["setting"][result.names[i]] = each.setting[i];
    row.update(each.error ? Json{{"error", each.error->message().text(flag_spelling())}}
                          : Json::parse(each.explanation.json()));
    json["sweep"].push_back(row);
  }
  return json;
}

void print_timing(const RunReport& report) {
  tell("device    {}, {}\n", report.device, report.device_name);
  tell("start-up  {}\ncompile   {}\ncopies    {}\n", format_seconds(report.startup_seconds),
       format_seconds(report.compile_seconds), format_seconds(report.transfer_seconds));
  if (report.timing) {
    tell("kernel    {} (median of {} runs, spread {:.1f}%)\n", format_seconds(report.timing->median),
         report.timing->runs, 100 * report.timing->spread);
    const double rate = bytes_per_second(report, *report.timing);
    const double share = report.peak_bytes_per_second > 0 ? rate / report.peak_bytes_per_second : 0;
    tell("bandwidth {:.4g} GB/s{}\n", rate / 1e9,
         share > 0 ? fmt::format(", {:.3g}% of the device's peak", 100 * share) : "");
  } else {
    tell("kernel    not timed: the simulator says nothing of a GPU's speed; `explain` counts its traffic\n");
  }
  if (report.resources.registers > 0) print_resources(report.resources);
  tell("total     {}\n", format_seconds(seconds_since_start()));
}

void print_fault(const KernelFault& fault, const std::string& device) {
  const std::string message = fault.message().text(flag_spelling());
  const bool is_placed = message.find(": error: ") != std::string::npos;
  tell("{}{}\n", is_placed ? "" : "error: ", message);
  if (device != "sim") tell("  `gridstride explain`, with the same launch, names the line\n");
}

}  // namespace gridstride::cli
