#include <cstring>
#include <fstream>
#include <sstream>

#include "shims/cuda/driver.hpp"
#include "sim/async/tensor_map.hpp"
#include "sim/device/fat_binary.hpp"

// Modules, linking and launches.
namespace gridstride::shims {
namespace {

using sim::Entry;
using sim::Module;

/// Between the files of a linked image. No PTX holds a form feed.
constexpr char file_break = '\f';

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void* stream;
  LaunchAttribute* attributes;
  unsigned count;
};

std::vector<std::string> ptx_of(const sim::Device& device, const void* image) {
  if (image == nullptr) reject(Status::invalid_value, "the image is null");
  std::vector<std::string> files;
  for (const std::string& text : sim::ptx_in_image(image, device.gpu.major * 10 + device.gpu.minor)) {
    std::istringstream linked(text);
    for (std::string file; std::getline(linked, file, file_break);) files.push_back(std::move(file));
  }
  return files;
}

Module* load(sim::Device& device, const void* image) { return &device.load(ptx_of(device, image)); }

std::string contents_of(const char* path) {
  const std::ifstream file(&out(path), std::ios::binary);
  if (!file) reject(Status::file_not_found, "cannot read {}", path);
  return (std::ostringstream() << file.rdbuf()).str();
}

void add_to_link(const sim::Device& device, std::string* linked, const std::string& image) {
  const std::vector<std::string> files = ptx_of(device, image.c_str());
  if (files.empty())
    throw sim::NotSimulated("only PTX can be linked, and this is machine code; build it with gridstride-nvcc");
  for (const std::string& file : files) out(linked) += file + file_break;
}

/// The driver writes its log into the buffers that the options name, and programs print them.
void clear_logs(unsigned count, const int* options, void* const* values) {
  constexpr int info_log = 3;
  constexpr int error_log = 5;
  for (unsigned index = 0; index < count; ++index) {
    if ((options[index] == info_log || options[index] == error_log) && values[index] != nullptr)
      *static_cast<char*>(values[index]) = '\0';
  }
}

/// Callers ask for a name to learn whether it is there, so its absence is no finding.
int give_variable(const char* call, Address* address, std::size_t* bytes, void* module, const char* name) {
  const sim::Allocation* variable = nullptr;
  const int status =
      driver_call(call, [&](sim::Device& device) { variable = device.modules[module].variable(&out(name)); });
  if (variable == nullptr) return status != 0 ? status : static_cast<int>(Status::not_found);
  if (address != nullptr) *address = variable->address;
  if (bytes != nullptr) *bytes = variable->bytes;
  return 0;
}

Entry* entry_named(sim::Device& device, void* module, const char* name) {
  if (Entry* entry = device.modules[module].entry(&out(name))) return entry;
  sim::CallFailed failure(Status::not_found, fmt::format("the module has no kernel named {}", name));
  failure.advice = "a kernel's name is mangled unless it is declared extern \"C\"";
  throw failure;
}

/// Arguments come as a list of pointers, or else packed into one buffer that `extra` names.
void launch(sim::Device& device, const LaunchConfig& config, Entry& entry, void** arguments, void** extra) {
  std::vector<void*> unpacked;
  for (; arguments == nullptr && extra != nullptr && *extra != nullptr; extra += 2) {
    if (address_of(*extra) != 1) continue;
    std::int64_t offset = 0;
    for (const sim::ptx::Variable* parameter : entry.parameters) {
      offset = round_up(offset, parameter->alignment);
      unpacked.push_back(static_cast<std::byte*>(extra[1]) + std::exchange(offset, offset + parameter->bytes));
    }
  }
  const auto& [grid, block] = std::tie(config.grid, config.block);
  sim::KernelCall call = sim::Device::call_of(entry, {grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]},
                                              config.shared_bytes, arguments != nullptr ? arguments : unpacked.data());
  apply(config.attributes, config.count, call);
  device.enqueue(stream_of(device, config.stream), {std::move(call)});
}

}  // namespace

extern "C" {

int cuModuleLoadData(Module** module, const void* image) { GRIDSTRIDE_DRIVER(out(module) = load(d, image)); }
int cuModuleLoadDataEx(Module** module, const void* image, unsigned count, const int* options, void* const* values) {
  GRIDSTRIDE_DRIVER(clear_logs(count, options, values), out(module) = load(d, image));
}
int cuModuleLoadFatBinary(Module** module, const void* image) { return cuModuleLoadData(module, image); }
int cuModuleLoad(Module** module, const char* path) {
  GRIDSTRIDE_DRIVER(out(module) = load(d, contents_of(path).c_str()));
}
int cuModuleUnload(void* module) { GRIDSTRIDE_DRIVER(d.unload(module)); }
int cuModuleGetFunction(Entry** entry, void* module, const char* name) {
  GRIDSTRIDE_DRIVER(out(entry) = entry_named(d, module, name));
}
int cuModuleGetGlobal_v2(Address* address, std::size_t* bytes, void* module, const char* name) {
  return give_variable(__func__, address, bytes, module, name);
}

// With one device, a library is a module, and a kernel is a function.
int cuLibraryLoadData(Module** library, const void* image) { return cuModuleLoadData(library, image); }
int cuLibraryLoadFromFile(Module** library, const char* path) { return cuModuleLoad(library, path); }
int cuLibraryUnload(void* library) { return cuModuleUnload(library); }
int cuLibraryGetKernel(Entry** kernel, void* library, const char* name) {
  return cuModuleGetFunction(kernel, library, name);
}
int cuLibraryGetGlobal(Address* address, std::size_t* bytes, void* library, const char* name) {
  return give_variable(__func__, address, bytes, library, name);
}
int cuLibraryGetModule(Module** module, void* library) { GRIDSTRIDE_DRIVER(out(module) = &d.modules[library]); }
int cuKernelGetFunction(Entry** function, Entry* kernel) { GRIDSTRIDE_DRIVER(out(function) = &out(kernel)); }
int cuKernelGetLibrary(Module** library, Entry* kernel) { GRIDSTRIDE_DRIVER(out(library) = &out(kernel).module); }

int cuLinkCreate_v2(unsigned count, const int* options, void* const* values, std::string** linked) {
  GRIDSTRIDE_DRIVER(clear_logs(count, options, values), out(linked) = new std::string);
}
int cuLinkAddData_v2(std::string* linked, int /*type*/, const char* image, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(add_to_link(d, linked, {&out(image), bytes}));
}
int cuLinkAddFile_v2(std::string* linked, int /*type*/, const char* path) {
  GRIDSTRIDE_DRIVER(add_to_link(d, linked, contents_of(path)));
}
int cuLinkComplete(std::string* linked, void** image, std::size_t* bytes) {
  GRIDSTRIDE_DRIVER(out(image) = out(linked).data(); if (bytes != nullptr)* bytes = linked->size() + 1);
}
int cuLinkDestroy(std::string* linked) { GRIDSTRIDE_DRIVER(delete linked); }

int cuFuncGetAttribute(int* value, int number, Entry* entry) {
  GRIDSTRIDE_DRIVER(out(value) = kernel_attribute(d, out(entry), number));
}
int cuFuncSetAttribute(Entry* entry, int number, int value) {
  GRIDSTRIDE_DRIVER(set_kernel_attribute(d, out(entry), number, value));
}
int cuKernelGetAttribute(int* value, int number, Entry* entry) { return cuFuncGetAttribute(value, number, entry); }
int cuKernelSetAttribute(int number, int value, Entry* entry) { return cuFuncSetAttribute(entry, number, value); }
int cuFuncSetCacheConfig(Entry* entry) { GRIDSTRIDE_DRIVER(out(entry)); }
int cuKernelSetCacheConfig(Entry* entry) { return cuFuncSetCacheConfig(entry); }

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Entry* entry, int threads, std::size_t shared_bytes) {
  GRIDSTRIDE_DRIVER(out(blocks) = d.blocks_per_multiprocessor(out(entry), threads, size(shared_bytes)));
}

int cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, Entry* entry, int threads,
                                                         std::size_t shared_bytes) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, entry, threads, shared_bytes);
}

int cuOccupancyMaxPotentialBlockSize(int* grid, int* block, Entry* entry, std::size_t (*shared_for)(int),
                                     std::size_t shared_bytes, int most) {
  return driver_call(__func__, [&](sim::Device& d) {
    out(grid) = out(block) = 0;
    for (int threads = most > 0 ? std::min(most, 1024) : 1024; threads > 0; threads = (threads - 1) / 32 * 32) {
      const int blocks = d.gpu.multiprocessors *
                         d.blocks_per_multiprocessor(out(entry), threads,
                                                     size(shared_for != nullptr ? shared_for(threads) : shared_bytes));
      if (blocks * threads > *grid * *block) std::tie(*grid, *block) = std::pair(blocks, threads);
    }
  });
}

int cuOccupancyMaxPotentialClusterSize(int* blocks, Entry* entry) {
  GRIDSTRIDE_DRIVER(out(blocks) = d.largest_cluster(out(entry)));
}

int cuOccupancyMaxActiveClusters(int* clusters, Entry* entry, const void* given) {
  return driver_call(__func__, [&](sim::Device& d) {
    const LaunchConfig& config = out(static_cast<const LaunchConfig*>(given));
    sim::KernelCall call{
        &out(entry),
        {.block = {config.block[0], config.block[1], config.block[2]}, .shared_bytes = config.shared_bytes}};
    apply(config.attributes, config.count, call);
    out(clusters) = active_clusters(d, call);
  });
}

int cuTensorMapEncodeTiled(void* into, unsigned element, unsigned axes, Address address, const std::uint64_t* sizes,
                           const std::uint64_t* strides, const unsigned* box, const unsigned* steps, int interleave,
                           unsigned swizzle, int /*promotion*/, int fills_nan) {
  return driver_call(__func__, [&](sim::Device& d) {
    if (d.gpu.major < 9) reject(Status::not_supported, "tensor maps need compute capability 9.0");
    if (interleave != 0)
      throw sim::NotSimulated("interleaved tensor maps are not simulated; run this program on a GPU");
    const auto byte = [](unsigned value) { return static_cast<std::uint8_t>(std::min(value, 255U)); };
    sim::TensorMap map{.element = sim::TensorMap::Element{byte(element)},
                       .axes = byte(axes),
                       .swizzle = byte(swizzle),
                       .fills_nan = byte(fills_nan),
                       .address = address};
    for (unsigned axis = 0; axis < std::min<unsigned>(axes, sim::TensorMap::most_axes); ++axis) {
      map.sizes[axis] = (&out(sizes))[axis];
      map.strides[axis] = axis == 0 ? 0 : (&out(strides))[axis - 1];
      map.box[axis] = (&out(box))[axis];
      map.steps[axis] = byte((&out(steps))[axis]);
    }
    if (const std::string fault = map.fault(); !fault.empty()) reject(Status::invalid_value, "{}", fault);
    std::memcpy(&out(static_cast<std::byte*>(into)), &map, sizeof map);
  });
}

int cuTensorMapReplaceAddress(void* map, Address address) {
  GRIDSTRIDE_DRIVER(out(static_cast<sim::TensorMap*>(map)).address = address);
}

int cuLaunchKernelEx(const void* config, Entry* entry, void** arguments, void** extra) {
  GRIDSTRIDE_DRIVER(launch(d, out(static_cast<const LaunchConfig*>(config)), out(entry), arguments, extra));
}
int cuLaunchKernel(Entry* entry, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned shared_bytes, void* stream, void** arguments, void** extra) {
  GRIDSTRIDE_DRIVER(
      launch(d, {{x, y, z}, {block_x, block_y, block_z}, shared_bytes, stream}, out(entry), arguments, extra));
}

int cuLaunchCooperativeKernel(Entry* entry, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
                              unsigned block_z, unsigned shared_bytes, void* stream, void** arguments) {
  LaunchAttribute cooperative{2, {1}};
  GRIDSTRIDE_DRIVER(launch(d, {{x, y, z}, {block_x, block_y, block_z}, shared_bytes, stream, &cooperative, 1},
                           out(entry), arguments, nullptr));
}

}  // extern "C"

}  // namespace gridstride::shims
