#include "gridstride/device.hpp"

#include <array>
#include <charconv>

#include "core/device_choice.hpp"
#include "core/fail.hpp"
#include "core/runtime.hpp"

namespace gridstride {
namespace {

constexpr std::array all_backends{Backend::cpu, Backend::cuda, Backend::opencl};

}  // namespace

std::string_view to_string(Backend backend) {
  constexpr std::array<std::string_view, all_backends.size()> names{"cpu", "cuda", "opencl"};
  return names[static_cast<std::size_t>(backend)];
}

Array Runtime::send(const Array& host, const Stream& stream) {
  if (info().backend == Backend::cpu) return host;
  Array sent = Array::empty(host.shape(), host.dtype(), Device(*this), stream);
  upload(host.data(), sent, stream);
  return sent;
}

Device::Device() : runtime_(discover(Backend::cpu).runtimes.front()) {}

Device Device::find(std::string_view id) {
  const std::size_t colon = id.find(':');
  std::size_t index = 0;
  bool well_formed = true;
  if (colon != std::string_view::npos) {
    const auto [end, error] = std::from_chars(id.data() + colon + 1, id.data() + id.size(), index);
    well_formed = error == std::errc() && end == id.data() + id.size();
  }
  for (const Backend backend : all_backends) {
    if (!well_formed || id.substr(0, colon) != to_string(backend)) continue;
    const Discovery& found = discover(backend);
    if (found.runtimes.empty()) fail(ErrorKind::device, "the device {} is absent: {}", id, found.why_absent);
    if (index >= found.runtimes.size()) {
      fail(ErrorKind::device, "the device {} is absent: the last one is {}", id, Device(*found.runtimes.back()).id());
    }
    found.runtimes[index]->start();
    return Device(*found.runtimes[index]);
  }
  fail(ErrorKind::argument, "'{}' is not a device; write cpu, cuda, opencl, or a numbered one such as cuda:1", id);
}

Device Device::best_for(const Work& work) {
  if (!may_gain_from_gpu(work)) return cpu();
  // Each back end's driver is slow to load, and OpenCL's GPUs are often CUDA's again.
  for (const Backend backend : all_backends) {
    if (Runtime* gpu = soonest_gpu(work, discover(backend).runtimes)) return find(Device(*gpu).id());
  }
  return cpu();
}

const DeviceInfo& Device::info() const { return runtime_->info(); }

std::string Device::id() const { return is_cpu() ? "cpu" : fmt::format("{}:{}", to_string(backend()), info().index); }

Stream Device::create_stream() const { return runtime_->create_stream(); }

void Device::synchronize(const Stream& stream) const { runtime_->synchronize(stream); }

void Device::release_memory() const { runtime_->release_memory(); }

void* Device::native_context() const { return runtime_->native_context(); }

std::vector<BackendStatus> backends() {
  std::vector<BackendStatus> statuses;
  for (const Backend backend : all_backends) {
    const Discovery& found = discover(backend);
    BackendStatus& status = statuses.emplace_back(BackendStatus{backend, {}, found.why_absent});
    for (Runtime* runtime : found.runtimes) status.devices.emplace_back(*runtime);
  }
  return statuses;
}

std::vector<Device> devices() {
  std::vector<Device> all;
  for (const BackendStatus& status : backends()) all.insert(all.end(), status.devices.begin(), status.devices.end());
  return all;
}

}  // namespace gridstride
