#include "backends/cpu/runtime/runtime.hpp"

#include <hwy/targets.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "backends/cpu/runtime/memory.hpp"
#include "core/numbers.hpp"
#include "core/parallel.hpp"
#include "core/trace.hpp"

namespace gridstride::cpu {
namespace {

constexpr std::int64_t bytes_per_task = 4 * mib;

std::string model_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name") && line.find(": ") != std::string::npos) return line.substr(line.find(": ") + 2);
  }
  return "CPU";
}

std::string best_simd() {
  const std::int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  const std::string name = hwy::TargetName(targets & -targets);
  return name.starts_with("AVX3") ? "AVX-512" : name;
}

void copy_bytes(const void* from, void* into, std::int64_t bytes) {
  parallel_ranges(bytes, bytes_per_task, [&](std::int64_t begin, std::int64_t end, int) {
    std::memcpy(static_cast<char*>(into) + begin, static_cast<const char*>(from) + begin, end - begin);
  });
}

/// Work is done by the time a call returns, so streams mean nothing here.
class Host final : public Runtime {
 public:
  Host()
      : Runtime({.backend = Backend::cpu,
                 .name = model_name(),
                 .version = best_simd(),
                 .compute_units = thread_count(),
                 .memory_bytes = total_memory(),
                 .cache_bytes = sysconf(_SC_LEVEL3_CACHE_SIZE)}) {}

  std::shared_ptr<Buffer> allocate(std::int64_t bytes, const Stream&) override { return cpu::allocate(bytes); }
  void release_memory() override { release_pooled_memory(); }

  void upload(const void* host, const Array& into, const Stream&) override {
    copy_bytes(host, into.data(), into.bytes());
  }
  void download(const Array& from, void* host, const Stream&) override { copy_bytes(from.data(), host, from.bytes()); }
  void copy(const Array& from, const Array& into, const Stream&) override {
    copy_bytes(from.data(), into.data(), from.bytes());
  }

  void zero(const Array& array, const Stream&) override {
    parallel_ranges(array.bytes(), bytes_per_task, [&](std::int64_t begin, std::int64_t end, int) {
      std::memset(static_cast<char*>(array.data()) + begin, 0, end - begin);
    });
  }

  Stream create_stream() override { return {}; }
  void synchronize(const Stream&) override {}

  double time(const std::function<void()>& work, const Stream&) override {
    const Stopwatch watch;
    work();
    return watch.seconds();
  }
};

}  // namespace

std::vector<Runtime*> find_devices() { return {new Host}; }

}  // namespace gridstride::cpu
