#include <dlfcn.h>

#include <unordered_map>

#include "shims/cudart/runtime.hpp"
#include "shims/session/host_lines.hpp"
#include "sim/device/fat_binary.hpp"

// The program's kernels and variables, and launches.
namespace gridstride::shims {
namespace {

/// A fat binary. Its module is loaded on first use.
struct Binary {
  const void* image = nullptr;
  sim::Module* module = nullptr;
  std::vector<std::pair<void**, std::string>> managed;  // where the host keeps each such variable's address
};

struct Symbol {
  Binary* binary = nullptr;
  std::string name;
};

std::unordered_map<const void*, Symbol>& symbols() {
  static auto* const all = new std::unordered_map<const void*, Symbol>;
  return *all;
}

sim::Module& loaded(sim::Device& device, Binary& binary) {
  if (binary.module != nullptr) return *binary.module;
  binary.module = &device.load(sim::ptx_in_image(binary.image, device.gpu.major * 10 + device.gpu.minor));
  for (const auto& [pointer, name] : binary.managed) {
    if (const sim::Allocation* variable = binary.module->variable(name)) *pointer = variable->data;
  }
  return *binary.module;
}

/// What stands between <<< and >>>.
struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes;
  void* stream;
  sim::Site site;
};

// The arguments of a launch may make launches of their own.
thread_local std::array<Configuration, 16> configurations;
thread_local std::size_t configurations_pushed = 0;
thread_local sim::Site launching_line = nullptr;

struct cudaLaunchConfig {
  dim3 gridDim;
  dim3 blockDim;
  std::size_t dynamicSmemBytes;
  void* stream;
  LaunchAttribute* attrs;
  unsigned numAttrs;
};

struct cudaFuncAttributes {
  std::size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA, maxDynamicSharedSizeBytes,
      preferredShmemCarveout;
  std::array<int, 22> rest;
};

int launch(const cudaLaunchConfig& config, const void* function, void** arguments) {
  const auto body = [&](sim::Device& device) {
    sim::KernelCall call = sim::Device::call_of(entry_of(device, function), to_dim3(config.gridDim),
                                                to_dim3(config.blockDim), size(config.dynamicSmemBytes), arguments);
    apply(config.attrs, config.numAttrs, call);
    device.enqueue(stream_of(device, config.stream), {std::move(call)});
  };
  return runtime_call("the launch", body, std::exchange(launching_line, nullptr));
}

cudaFuncAttributes attributes_of(sim::Device& device, sim::Entry& entry) {
  const auto get = [&](int number) { return kernel_attribute(device, entry, number); };
  return {static_cast<std::size_t>(get(1)),
          0,
          static_cast<std::size_t>(get(3)),
          get(0),
          get(4),
          get(5),
          get(6),
          0,
          get(8),
          get(9),
          {}};
}

}  // namespace

sim::Entry& entry_of(sim::Device& device, const void* function) {
  const auto found = symbols().find(function);
  sim::Entry* const entry =
      found == symbols().end() ? nullptr : loaded(device, *found->second.binary).entry(found->second.name);
  if (entry == nullptr) reject(Status::invalid_handle, "the function is not a kernel that was compiled for the device");
  return *entry;
}

sim::Allocation& variable_of(sim::Device& device, const void* symbol) {
  if (sim::Allocation* managed = device.holder_of(address_of(symbol));
      managed != nullptr && managed->is_variable && managed->is_on_host())
    return *managed;
  const auto found = symbols().find(symbol);
  sim::Allocation* const variable =
      found == symbols().end() ? nullptr : loaded(device, *found->second.binary).variable(found->second.name);
  if (variable != nullptr) return *variable;
  sim::CallFailed failure(Status::invalid_symbol, "the symbol is not a __device__ or __constant__ variable");
  failure.advice = "pass the variable itself, not its address or its name in quotes";
  throw failure;
}

extern "C" {

// The code that nvcc generates calls these.

Binary* __cudaRegisterFatBinary(const void* image) {
  // A library such as cuFFT opens the driver by its bare name. It must find ours, which then says that it cannot run.
  [[maybe_unused]] static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return new Binary{image};
}

void __cudaRegisterFatBinaryEnd(Binary* /*binary*/) {}

void __cudaUnregisterFatBinary(Binary* binary) {
  with_device([&](sim::Device&) {
    std::erase_if(symbols(), [&](const auto& symbol) { return symbol.second.binary == binary; });
  });
  delete binary;
}

void __cudaRegisterFunction(Binary* binary, const void* host, const char* /*device*/, const char* name) {
  with_device([&](sim::Device&) { symbols()[host] = {binary, name}; });
}

void __cudaRegisterVar(Binary* binary, const void* host, const char* device, const char* name) {
  __cudaRegisterFunction(binary, host, device, name);
}

void __cudaRegisterManagedVar(Binary* binary, void** host, const char* /*device*/, const char* name) {
  binary->managed.emplace_back(host, name);
}

char __cudaInitModule(Binary* binary) {
  with_device([&](sim::Device& device) { loaded(device, *binary); });
  return 1;
}

/// Only here is the user's line the innermost: the launch itself comes through a function that bears the kernel's line.
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes, void* stream) {
  configurations[configurations_pushed++ % configurations.size()] = {grid, block, shared_bytes, stream, calling_line()};
  return 0;
}

int __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes, void** stream) {
  if (configurations_pushed == 0) {
    return runtime_call("the launch", [](sim::Device&) {
      reject(Status::missing_configuration, "a kernel was called without <<<...>>>");
    });
  }
  const Configuration& top = configurations[--configurations_pushed % configurations.size()];
  std::tie(*grid, *block, *shared_bytes, *stream, launching_line) =
      std::tie(top.grid, top.block, top.shared_bytes, top.stream, top.site);
  return 0;
}

int __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return 0;
}

int __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                       void* stream) {
  return launch({grid, block, shared_bytes, stream}, kernel, arguments);
}

// Programs call these.

int cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                     void* stream) {
  return launch({grid, block, shared_bytes, stream}, function, arguments);
}

int cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                                void* stream) {
  LaunchAttribute cooperative{2, {1}};
  return launch({grid, block, shared_bytes, stream, &cooperative, 1}, function, arguments);
}

int cudaLaunchKernelExC(const void* config, const void* function, void** arguments) {
  return launch(*static_cast<const cudaLaunchConfig*>(config), function, arguments);
}

int cudaGetKernel(const void** kernel, const void* function) {
  GRIDSTRIDE_RUNTIME(entry_of(d, function), out(kernel) = function);
}
int cudaGetFuncBySymbol(sim::Entry** entry, const void* function) {
  GRIDSTRIDE_RUNTIME(out(entry) = &entry_of(d, function));
}
int cudaFuncGetName(const char** name, const void* function) {
  GRIDSTRIDE_RUNTIME(entry_of(d, function), out(name) = symbols()[function].name.c_str());
}
int cudaFuncGetAttributes(void* attributes, const void* function) {
  GRIDSTRIDE_RUNTIME(out(static_cast<cudaFuncAttributes*>(attributes)) = attributes_of(d, entry_of(d, function)));
}
int cudaFuncSetAttribute(const void* function, int number, int value) {
  GRIDSTRIDE_RUNTIME(set_kernel_attribute(d, entry_of(d, function), number, value));
}
int cudaFuncSetCacheConfig(const void* function) { GRIDSTRIDE_RUNTIME(entry_of(d, function)); }
int cudaFuncSetSharedMemConfig(const void* function) { GRIDSTRIDE_RUNTIME(entry_of(d, function)); }

int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                  std::size_t shared_bytes) {
  GRIDSTRIDE_RUNTIME(out(blocks) = d.blocks_per_multiprocessor(entry_of(d, function), threads, size(shared_bytes)));
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function, int threads,
                                                           std::size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

int cudaOccupancyMaxPotentialClusterSize(int* blocks, const void* function) {
  GRIDSTRIDE_RUNTIME(out(blocks) = d.largest_cluster(entry_of(d, function)));
}

int cudaOccupancyMaxActiveClusters(int* clusters, const void* function, const void* given) {
  return runtime_call(__func__, [&](sim::Device& d) {
    const cudaLaunchConfig& config = out(static_cast<const cudaLaunchConfig*>(given));
    sim::KernelCall call{&entry_of(d, function),
                         {.block = to_dim3(config.blockDim), .shared_bytes = size(config.dynamicSmemBytes)}};
    apply(config.attrs, config.numAttrs, call);
    out(clusters) = active_clusters(d, call);
  });
}

int cudaOccupancyAvailableDynamicSMemPerBlock(std::size_t* bytes, const void* function, int blocks) {
  return runtime_call(__func__, [&](sim::Device& d) {
    if (blocks <= 0) reject(Status::invalid_value, "it needs at least one block, not {}", blocks);
    sim::Entry& entry = entry_of(d, function);
    const std::int64_t share =
        d.gpu.shared_per_multiprocessor / blocks / 128 * 128 - d.gpu.reserved_shared - entry.static_shared();
    out(bytes) = std::clamp<std::int64_t>(share, 0, d.most_dynamic_shared(entry));
  });
}

GRIDSTRIDE_PER_THREAD(__cudaLaunchKernel, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaLaunchKernel, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaLaunchCooperativeKernel, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaLaunchKernelExC, _ptsz)

}  // extern "C"

}  // namespace gridstride::shims
