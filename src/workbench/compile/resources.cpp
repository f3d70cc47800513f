#include "workbench/compile/resources.hpp"

#include <algorithm>
#include <charconv>

#include "backends/cuda/runtime/compiler.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "sim/lanes.hpp"
#include "workbench/compile/cuda.hpp"

namespace gridstride::workbench {
namespace {

/// The number before the first `unit` in a text such as "Used 12 registers, 1024 bytes smem"; or 0.
int figure(std::string_view log, std::string_view unit) {
  const std::size_t end = log.find(unit);
  int value = 0;
  if (end != std::string_view::npos)
    std::from_chars(log.data() + log.find_last_not_of("0123456789", end - 1) + 1, log.data() + end, value);
  return value;
}

/// From the kernel's own entry on. Empty if ptxas refuses it: the simulator then names the instruction and its line.
std::string ptxas_log(const sim::GpuModel& gpu, const Source& source) try {
  std::vector<std::string> options{"-w", "--ptxas-options=-v"};
  // NVRTC's own cache keeps no log.
  if (cuda::compiler().major * 100 + cuda::compiler().minor >= 1209) options.emplace_back("--no-cache");
  const CompiledCuda compiled = compile_cuda(source, architecture_of(gpu), options);
  const std::string& log = compiled.warnings;
  return log.substr(std::min(log.find("entry function '" + compiled.entry), log.size()));
} catch (const Error& error) {
  if (error.kind() != ErrorKind::compile) throw;
  return "";
}

}  // namespace

std::string architecture_of(const sim::GpuModel& gpu) {
  return fmt::format("sm_{}{}{}", gpu.major, gpu.minor, gpu.major == 9 ? "a" : "");
}

KernelResources resources_on(const sim::GpuModel& gpu, const Source& source, const KernelLaunch& launch) {
  const std::string log = source.language == Language::cuda ? ptxas_log(gpu, source) : "";
  if (log.empty()) return {};
  KernelResources used{.registers = figure(log, " registers"),
                       .shared_bytes = figure(log, " bytes smem") + launch.shared_bytes,
                       .local_bytes = figure(log, " bytes stack frame")};
  const std::int64_t threads = launch.block.count();
  const int by_threads = gpu.blocks_by_threads(threads);
  const int by_registers = sim::GpuModel::blocks_by_registers(threads, used.registers);
  const int blocks = std::min({by_threads, by_registers, gpu.blocks_by_shared(used.shared_bytes)});
  if (by_registers == 0) {
    fail(ErrorKind::argument, "a block of {} threads with {} registers each is over the limit of the {}", threads,
         used.registers, gpu.option);
  }
  if (blocks == 0) {
    fail(ErrorKind::argument, "a block needs {} bytes of shared memory, and the {} allows {}", used.shared_bytes,
         gpu.option, gpu.most_shared());
  }
  used.blocks_per_multiprocessor = blocks;
  used.occupancy = static_cast<double>(blocks * round_up(threads, sim::warp_size)) / gpu.threads_per_multiprocessor;
  if (used.occupancy < 1)
    used.limited_by = blocks == by_threads ? "block size" : blocks == by_registers ? "registers" : "shared memory";
  return used;
}

}  // namespace gridstride::workbench
