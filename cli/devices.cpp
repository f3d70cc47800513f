#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "common/command.hpp"
#include "common/job.hpp"
#include "gridstride/device.hpp"

namespace gridstride::cli {
namespace {

void print_device(Device device) {
  const DeviceInfo& info = device.info();
  const LaunchLimits& limits = info.limits;
  const char* units = device.is_cpu()                     ? "threads"
                      : device.backend() == Backend::cuda ? "multiprocessors"
                                                          : "compute units";
  fmt::print("{:<9} {} ({})\n", device.id(), info.name, info.version);
  fmt::print("          {} {}, {:.1f} GiB of memory{}\n", info.compute_units, units,
             static_cast<double>(info.memory_bytes) / 0x1p30,
             info.peak_bytes_per_second > 0 ? fmt::format(" at {:.0f} GB/s", info.peak_bytes_per_second / 1e9) : "");
  fmt::print("          {}: {} threads a block, within {}; grid {}; {} KiB shared\n",
             device.is_cpu() ? "limits, as on CUDA" : "limits", limits.threads_per_block, to_string(limits.block),
             to_string(limits.grid), limits.shared_bytes / 1024);
}

Json device_json(Device device) {
  const DeviceInfo& info = device.info();
  const LaunchLimits& limits = info.limits;
  return {{"id", device.id()},
          {"backend", to_string(info.backend)},
          {"name", info.name},
          {"version", info.version},
          {"gpu", info.is_gpu},
          {"compute_units", info.compute_units},
          {"memory_bytes", info.memory_bytes},
          {"limits",
           {{"threads_per_block", limits.threads_per_block},
            {"block", {limits.block.x, limits.block.y, limits.block.z}},
            {"grid", {limits.grid.x, limits.grid.y, limits.grid.z}},
            {"shared_bytes", limits.shared_bytes},
            {"warp_size", limits.warp_size}}}};
}

void print_all() {
  for (const BackendStatus& status : backends()) {
    for (const Device device : status.devices) print_device(device);
    if (status.devices.empty()) fmt::print("{:<9} absent: {}\n", to_string(status.backend), status.why_absent);
  }
}

Json all_json() {
  Json report{{"devices", Json::array()}, {"absent", Json::array()}};
  for (const BackendStatus& status : backends()) {
    for (const Device device : status.devices) report["devices"].push_back(device_json(device));
    if (status.devices.empty())
      report["absent"].push_back({{"backend", to_string(status.backend)}, {"why", status.why_absent}});
  }
  return report;
}

}  // namespace

Action define_devices(Command& command) {
  const auto json = std::make_shared<bool>(false);
  command.flag("--json", *json, "Print one JSON object");
  return [json] {
    *json ? print_json(all_json()) : print_all();
    return Status::done;
  };
}

}  // namespace gridstride::cli
