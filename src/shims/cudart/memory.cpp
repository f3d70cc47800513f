#include "shims/cudart/runtime.hpp"

// Allocations, copies and fills.
namespace gridstride::shims {
namespace {

using Kind = sim::Allocation::Kind;
using Direction = sim::Copy::Direction;

struct cudaPointerAttributes {
  int type;
  int device;
  const void* devicePointer;
  const void* hostPointer;
};

cudaPointerAttributes attributes_of(const sim::Device& device, const void* pointer) {
  enum { unregistered, host, on_device, managed };
  const sim::Allocation* const allocation = device.holder_of(address_of(pointer));
  if (allocation == nullptr) return {unregistered, -2, nullptr, pointer};
  if (!allocation->is_on_host()) return {on_device, 0, pointer, nullptr};
  return {allocation->kind == Kind::managed ? managed : host, 0, pointer, pointer};
}

void require_known(const sim::Device& device, const void* pointer) {
  if (device.holder_of(address_of(pointer)) == nullptr)
    reject(Status::invalid_value, "the memory is neither managed, pinned nor registered");
}

sim::Copy copy_of(void* to, const void* from, std::size_t bytes, int kind) {
  return plain_copy(address_of(to), address_of(from), bytes, direction_of(kind));
}

sim::Copy copy_of(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                  std::size_t height, int kind) {
  return {{address_of(to), size(to_pitch)},
          {address_of(from), size(from_pitch)},
          {size(width), size(height)},
          direction_of(kind)};
}

sim::Pitched rows_of(const cudaPitchedPtr& memory, Triple first = {}) {
  return {address_of(memory.ptr) + (first.z * memory.ysize + first.y) * memory.pitch + first.x, size(memory.pitch),
          size(memory.pitch * memory.ysize)};
}

sim::Fill fill_3d(const cudaPitchedPtr& memory, int value, Triple extent) {
  return {rows_of(memory), {size(extent.x), size(extent.y), size(extent.z)}, {static_cast<std::byte>(value)}};
}

/// The variable's side of the copy is the device's.
int with_symbol(int kind, Direction usual) {
  if (direction_of(kind) == usual || direction_of(kind) >= Direction::on_device) return kind;
  throw sim::CallFailed(Status::invalid_direction, "its direction puts the variable on the host",
                        FindingKind::wrong_memory);
}

void* in_variable(sim::Device& device, const void* symbol, std::size_t offset) {
  return pointer_to(variable_of(device, symbol).address + offset);
}

}  // namespace

sim::Copy::Direction direction_of(int kind) {
  if (kind < 0 || kind > static_cast<int>(sim::Copy::Direction::any))
    reject(Status::invalid_direction, "{} is not a direction", kind);
  return static_cast<sim::Copy::Direction>(kind);
}

/// Where an array takes part, the width counts its texels.
sim::Copy copy_of(const sim::Device& device, const cudaMemcpy3DParms& parameters) {
  const auto texel_bytes = [&](const void* array) { return device.arrays[array].image.format.bytes(); };
  const void* const either = parameters.srcArray != nullptr ? parameters.srcArray : parameters.dstArray;
  const auto [width, height, depth] = parameters.extent;
  const sim::Extent extent{size(width * (either != nullptr ? texel_bytes(either) : 1)), size(height), size(depth)};
  const auto side = [&](const void* array, const cudaPitchedPtr& memory, Triple first) {
    if (array == nullptr) return rows_of(memory, first);
    if (memory.ptr != nullptr) reject(Status::invalid_value, "one side of the copy has both an array and a pointer");
    return device.arrays[array].rows({size(first.x * texel_bytes(array)), size(first.y), size(first.z)}, extent);
  };
  return {side(parameters.dstArray, parameters.dstPtr, parameters.dstPos),
          side(parameters.srcArray, parameters.srcPtr, parameters.srcPos), extent, direction_of(parameters.kind)};
}

extern "C" {

int cudaMalloc(void** pointer, std::size_t bytes) {
  GRIDSTRIDE_RUNTIME(out(pointer) = nullptr, *pointer = pointer_to(d.allocate(Kind::device, size(bytes))));
}
int cudaMallocManaged(void** pointer, std::size_t bytes) {
  GRIDSTRIDE_RUNTIME(out(pointer) = nullptr, *pointer = pointer_to(d.allocate(Kind::managed, size(bytes))));
}
int cudaMallocHost(void** pointer, std::size_t bytes) {
  GRIDSTRIDE_RUNTIME(out(pointer) = nullptr, *pointer = pointer_to(d.allocate(Kind::pinned, size(bytes))));
}
int cudaHostAlloc(void** pointer, std::size_t bytes) { return cudaMallocHost(pointer, bytes); }
int cudaMallocAsync(void** pointer, std::size_t bytes, void* stream) {
  GRIDSTRIDE_RUNTIME(out(pointer) = pointer_to(d.allocate_in(stream_of(d, stream), size(bytes))));
}
int cudaMallocFromPoolAsync(void** pointer, std::size_t bytes, void* /*pool*/, void* stream) {
  return cudaMallocAsync(pointer, bytes, stream);
}
int cudaMallocPitch(Address* pointer, std::int64_t* pitch, std::size_t width, std::size_t height) {
  GRIDSTRIDE_RUNTIME(std::tie(out(pointer), out(pitch)) = d.allocate_pitched(size(width), size(height)));
}

int cudaMalloc3D(cudaPitchedPtr* memory, Triple extent) {
  return runtime_call(__func__, [&](sim::Device& d) {
    const auto [address, pitch] = d.allocate_pitched(size(extent.x), size(extent.y * extent.z));
    out(memory) = {pointer_to(address), static_cast<std::size_t>(pitch), extent.x, extent.y};
  });
}

int cudaFree(void* pointer) { GRIDSTRIDE_RUNTIME(d.free(address_of(pointer), false)); }
int cudaFreeHost(void* pointer) { GRIDSTRIDE_RUNTIME(d.free(address_of(pointer), true)); }
int cudaFreeAsync(void* pointer, void* stream) {
  GRIDSTRIDE_RUNTIME(if (pointer != nullptr) d.enqueue(stream_of(d, stream), {sim::Free{address_of(pointer)}}));
}
int cudaHostRegister(void* pointer, std::size_t bytes) {
  GRIDSTRIDE_RUNTIME(d.allocator.adopt(pointer, size(bytes), d.caller));
}
int cudaHostUnregister(void* pointer) { GRIDSTRIDE_RUNTIME(d.unregister(address_of(pointer))); }
int cudaHostGetDevicePointer(void** mapped, void* pointer) {
  GRIDSTRIDE_RUNTIME(require_known(d, pointer), out(mapped) = pointer);
}
int cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  GRIDSTRIDE_RUNTIME(out(free) = d.allocator.free_bytes(), out(total) = d.gpu.memory);
}
int cudaPointerGetAttributes(void* attributes, const void* pointer) {
  GRIDSTRIDE_RUNTIME(out(static_cast<cudaPointerAttributes*>(attributes)) = attributes_of(d, pointer));
}
int cudaGetSymbolAddress(void** pointer, const void* symbol) {
  GRIDSTRIDE_RUNTIME(out(pointer) = in_variable(d, symbol, 0));
}
int cudaGetSymbolSize(std::size_t* bytes, const void* symbol) {
  GRIDSTRIDE_RUNTIME(out(bytes) = variable_of(d, symbol).bytes);
}

// Where managed memory lies changes only how fast a GPU is.
int cudaMemPrefetchAsync(const void* pointer) { GRIDSTRIDE_RUNTIME(require_known(d, pointer)); }
int cudaMemAdvise(const void* pointer) { GRIDSTRIDE_RUNTIME(require_known(d, pointer)); }
int cudaStreamAttachMemAsync(void* stream, const void* pointer) {
  GRIDSTRIDE_RUNTIME(stream_of(d, stream), require_known(d, pointer));
}

int cudaDeviceGetDefaultMemPool(void** pool, int ordinal) {
  GRIDSTRIDE_RUNTIME(check_device(ordinal), out(pool) = the_pool());
}
int cudaDeviceGetMemPool(void** pool, int ordinal) { return cudaDeviceGetDefaultMemPool(pool, ordinal); }
int cudaMemPoolCreate(void** pool) { return cudaDeviceGetDefaultMemPool(pool, 0); }
int cudaDeviceSetMemPool(int ordinal) { GRIDSTRIDE_RUNTIME(check_device(ordinal)); }
int cudaMemPoolDestroy() { return 0; }
int cudaMemPoolTrimTo() { return 0; }
int cudaMemPoolSetAttribute(void* /*pool*/, int number, const void* value) {
  GRIDSTRIDE_RUNTIME(set_pool_attribute(number, value));
}
int cudaMemPoolGetAttribute(void* /*pool*/, int number, void* value) {
  GRIDSTRIDE_RUNTIME(get_pool_attribute(number, value));
}

int cudaMemcpy(void* to, const void* from, std::size_t bytes, int kind) {
  GRIDSTRIDE_RUNTIME(d.copy(stream_of(d, nullptr), copy_of(to, from, bytes, kind), false));
}
int cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, int kind, void* stream) {
  GRIDSTRIDE_RUNTIME(d.copy(stream_of(d, stream), copy_of(to, from, bytes, kind), true));
}
int cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                 std::size_t height, int kind) {
  GRIDSTRIDE_RUNTIME(
      d.copy(stream_of(d, nullptr), copy_of(to, to_pitch, from, from_pitch, width, height, kind), false));
}
int cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                      std::size_t height, int kind, void* stream) {
  GRIDSTRIDE_RUNTIME(d.copy(stream_of(d, stream), copy_of(to, to_pitch, from, from_pitch, width, height, kind), true));
}
int cudaMemcpy3D(const cudaMemcpy3DParms* parameters) {
  GRIDSTRIDE_RUNTIME(d.copy(stream_of(d, nullptr), copy_of(d, out(parameters)), false));
}
int cudaMemcpy3DAsync(const cudaMemcpy3DParms* parameters, void* stream) {
  GRIDSTRIDE_RUNTIME(d.copy(stream_of(d, stream), copy_of(d, out(parameters)), true));
}
int cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t bytes, std::size_t offset, int kind) {
  GRIDSTRIDE_RUNTIME(
      d.copy(stream_of(d, nullptr),
             copy_of(in_variable(d, symbol, offset), from, bytes, with_symbol(kind, Direction::to_device)), false));
}
int cudaMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t bytes, std::size_t offset, int kind,
                            void* stream) {
  GRIDSTRIDE_RUNTIME(
      d.copy(stream_of(d, stream),
             copy_of(in_variable(d, symbol, offset), from, bytes, with_symbol(kind, Direction::to_device)), true));
}
int cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t bytes, std::size_t offset, int kind) {
  GRIDSTRIDE_RUNTIME(d.copy(stream_of(d, nullptr),
                            copy_of(to, in_variable(d, symbol, offset), bytes, with_symbol(kind, Direction::to_host)),
                            false));
}
int cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t bytes, std::size_t offset, int kind,
                              void* stream) {
  GRIDSTRIDE_RUNTIME(d.copy(stream_of(d, stream),
                            copy_of(to, in_variable(d, symbol, offset), bytes, with_symbol(kind, Direction::to_host)),
                            true));
}

int cudaMemset(void* to, int value, std::size_t bytes) {
  GRIDSTRIDE_RUNTIME(d.fill(stream_of(d, nullptr), fill_of(address_of(to), value, 1, bytes), false));
}
int cudaMemsetAsync(void* to, int value, std::size_t bytes, void* stream) {
  GRIDSTRIDE_RUNTIME(d.fill(stream_of(d, stream), fill_of(address_of(to), value, 1, bytes), true));
}
int cudaMemset2D(void* to, std::size_t pitch, int value, std::size_t width, std::size_t height) {
  GRIDSTRIDE_RUNTIME(d.fill(stream_of(d, nullptr), fill_of(address_of(to), value, 1, width, pitch, height), false));
}
int cudaMemset2DAsync(void* to, std::size_t pitch, int value, std::size_t width, std::size_t height, void* stream) {
  GRIDSTRIDE_RUNTIME(d.fill(stream_of(d, stream), fill_of(address_of(to), value, 1, width, pitch, height), true));
}
int cudaMemset3D(cudaPitchedPtr to, int value, Triple extent) {
  GRIDSTRIDE_RUNTIME(d.fill(stream_of(d, nullptr), fill_3d(to, value, extent), false));
}
int cudaMemset3DAsync(cudaPitchedPtr to, int value, Triple extent, void* stream) {
  GRIDSTRIDE_RUNTIME(d.fill(stream_of(d, stream), fill_3d(to, value, extent), true));
}

GRIDSTRIDE_PER_THREAD(cudaMemcpy, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpy2D, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpy3D, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpyToSymbol, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpyFromSymbol, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemset, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemset2D, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemset3D, _ptds)
GRIDSTRIDE_PER_THREAD(cudaMemcpyAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemcpy2DAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemcpy3DAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemcpyToSymbolAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemcpyFromSymbolAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemsetAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemset2DAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemset3DAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMallocAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMallocFromPoolAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaFreeAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaMemPrefetchAsync, _ptsz)
GRIDSTRIDE_PER_THREAD(cudaStreamAttachMemAsync, _ptsz)

}  // extern "C"

}  // namespace gridstride::shims
