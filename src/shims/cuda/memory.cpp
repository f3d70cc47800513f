#include "shims/cuda/driver.hpp"

// Allocations, copies and fills.
namespace gridstride::shims {
namespace {

using Kind = sim::Allocation::Kind;
using Direction = sim::Copy::Direction;

enum MemoryType { host_memory = 1, device_memory = 2, array_memory = 3 };

/// One side of CUDA_MEMCPY3D.
struct Side {
  std::size_t x, y, z, level;
  int type;
  Address host, device;
  void* array;
  void* reserved;
  std::size_t pitch, height;

  sim::Pitched rows(const sim::Device& owner, const sim::Extent& extent) const {
    if (type == array_memory) return owner.arrays[array].rows({size(x), size(y), size(z)}, extent);
    const std::size_t row = pitch != 0 ? pitch : extent.width;
    const std::size_t slice = row * (height != 0 ? height : extent.height);
    return {(type == host_memory ? host : device) + z * slice + y * row + x, size(row), size(slice)};
  }
};

struct Copy3D {
  Side from, to;
  sim::Extent extent;
};

struct Copy2D {
  struct FlatSide {
    std::size_t x, y;
    int type;
    Address host, device;
    void* array;
    std::size_t pitch;

    Side deepened() const { return {x, y, 0, 0, type, host, device, array, nullptr, pitch, 0}; }
  };

  FlatSide from, to;
  std::size_t width, height;
};

sim::Copy copy_of(const sim::Device& device, const Copy3D& copy) {
  return {copy.to.rows(device, copy.extent), copy.from.rows(device, copy.extent), copy.extent};
}

sim::Copy copy_of(const sim::Device& device, const void* given) {
  const Copy2D& copy = out(static_cast<const Copy2D*>(given));
  return copy_of(device, {copy.from.deepened(), copy.to.deepened(), {size(copy.width), size(copy.height)}});
}

const sim::Allocation& known(const sim::Device& device, Address address) {
  const sim::Allocation* const allocation = device.holder_of(address);
  if (allocation == nullptr) reject(Status::invalid_value, "{:#x} is in no allocation", address);
  return *allocation;
}

/// False if there is no such attribute of this pointer.
bool describe(const sim::Allocation* allocation, Address address, int number, void* value) {
  const auto give = [&]<class T>(T answer) {
    *static_cast<T*>(value) = allocation != nullptr ? answer : T{};
    return allocation != nullptr;
  };
  const Kind kind = allocation != nullptr ? allocation->kind : Kind::device;
  switch (number) {
    case 2: return give(int{kind > Kind::managed ? host_memory : device_memory});
    case 3: return give(address);
    case 4: return give(kind >= Kind::managed ? address : 0) && kind >= Kind::managed;
    case 7: return give(allocation != nullptr ? allocation->serial : 0);
    case 8: return give(kind == Kind::managed ? 1 : 0);
    case 9: return give(0);  // the device
    case 11: return give(allocation != nullptr ? allocation->address : 0);
    case 12: return give(allocation != nullptr ? allocation->bytes : 0);
    default:
      throw sim::NotSimulated(
          fmt::format("attribute {} of a pointer is not simulated; run this program on a GPU", number));
  }
}

Address allocate(sim::Device& device, Kind kind, std::size_t bytes) {
  if (bytes == 0) reject(Status::invalid_value, "it asks for no bytes");
  return device.allocate(kind, size(bytes));
}

}  // namespace

extern "C" {

int cuMemAlloc_v2(Address* address, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(out(address) = allocate(d, Kind::device, bytes));
}
int cuMemAllocManaged(Address* address, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(out(address) = allocate(d, Kind::managed, bytes));
}
int cuMemAllocHost_v2(Address* address, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(out(address) = d.allocate(Kind::pinned, size(bytes)));
}
int cuMemHostAlloc(Address* address, std::size_t bytes) { return cuMemAllocHost_v2(address, bytes); }
int cuMemAllocPitch_v2(Address* address, std::int64_t* pitch, std::size_t width, std::size_t height) {
  GRIDSTRIDE_DRIVER(std::tie(out(address), out(pitch)) = d.allocate_pitched(size(width), size(height)));
}
int cuMemAllocAsync(Address* address, std::size_t bytes, void* stream) {
  GRIDSTRIDE_DRIVER(out(address) = d.allocate_in(stream_of(d, stream), size(bytes)));
}
int cuMemAllocFromPoolAsync(Address* address, std::size_t bytes, void* /*pool*/, void* stream) {
  return cuMemAllocAsync(address, bytes, stream);
}
int cuMemFree_v2(Address address) { GRIDSTRIDE_DRIVER(d.free(address, false)); }
int cuMemFreeHost(Address address) { GRIDSTRIDE_DRIVER(d.free(address, true)); }
int cuMemFreeAsync(Address address, void* stream) {
  GRIDSTRIDE_DRIVER(if (address != 0) d.enqueue(stream_of(d, stream), {sim::Free{address}}));
}
int cuMemHostRegister_v2(void* pointer, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(d.allocator.adopt(pointer, size(bytes), d.caller));
}
int cuMemHostUnregister(Address address) { GRIDSTRIDE_DRIVER(d.unregister(address)); }
int cuMemHostGetDevicePointer_v2(Address* mapped, Address address) {
  GRIDSTRIDE_DRIVER(known(d, address), out(mapped) = address);
}
int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  GRIDSTRIDE_DRIVER(out(free) = d.allocator.free_bytes(), out(total) = d.gpu.memory);
}
int cuMemGetAddressRange_v2(Address* first, std::size_t* bytes, Address address) {
  GRIDSTRIDE_DRIVER(if (first != nullptr)* first = known(d, address).address;
                    if (bytes != nullptr)* bytes = known(d, address).bytes);
}
int cuMemPrefetchAsync_v2(Address address) { GRIDSTRIDE_DRIVER(known(d, address)); }
int cuMemAdvise_v2(Address address) { GRIDSTRIDE_DRIVER(known(d, address)); }

int cuDeviceGetDefaultMemPool(void** pool, int device) {
  GRIDSTRIDE_DRIVER(check_device(device), out(pool) = the_pool());
}
int cuDeviceGetMemPool(void** pool, int device) { return cuDeviceGetDefaultMemPool(pool, device); }
int cuMemPoolCreate(void** pool) { return cuDeviceGetDefaultMemPool(pool, 0); }
int cuMemPoolDestroy() { return 0; }
int cuMemPoolSetAttribute(void* /*pool*/, int number, const void* value) {
  GRIDSTRIDE_DRIVER(set_pool_attribute(number, value));
}
int cuMemPoolGetAttribute(void* /*pool*/, int number, void* value) {
  GRIDSTRIDE_DRIVER(get_pool_attribute(number, value));
}
int cuMemPoolTrimTo() { return 0; }

/// Programs ask this to learn whose a pointer is, so its failure is no finding.
int cuPointerGetAttribute(void* value, int number, Address address) {
  bool is_known = false;
  const int status =
      driver_call(__func__, [&](sim::Device& d) { is_known = describe(d.holder_of(address), address, number, value); });
  return status != 0 || is_known ? status : static_cast<int>(Status::invalid_value);
}

int cuPointerGetAttributes(unsigned count, const int* numbers, void** values, Address address) {
  GRIDSTRIDE_DRIVER(for (unsigned index = 0; index < count; ++index)
                        describe(d.holder_of(address), address, numbers[index], values[index]));
}

int cuMemcpy(Address to, Address from, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(d.copy(d.default_stream, plain_copy(to, from, bytes, Direction::any), false));
}
int cuMemcpyAsync(Address to, Address from, std::size_t bytes, void* stream) {
  GRIDSTRIDE_DRIVER(d.copy(stream_of(d, stream), plain_copy(to, from, bytes, Direction::any), true));
}
int cuMemcpyHtoD_v2(Address to, Address from, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(d.copy(d.default_stream, plain_copy(to, from, bytes, Direction::to_device), false));
}
int cuMemcpyHtoDAsync_v2(Address to, Address from, std::size_t bytes, void* stream) {
  GRIDSTRIDE_DRIVER(d.copy(stream_of(d, stream), plain_copy(to, from, bytes, Direction::to_device), true));
}
int cuMemcpyDtoH_v2(Address to, Address from, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(d.copy(d.default_stream, plain_copy(to, from, bytes, Direction::to_host), false));
}
int cuMemcpyDtoHAsync_v2(Address to, Address from, std::size_t bytes, void* stream) {
  GRIDSTRIDE_DRIVER(d.copy(stream_of(d, stream), plain_copy(to, from, bytes, Direction::to_host), true));
}
int cuMemcpyDtoD_v2(Address to, Address from, std::size_t bytes) {
  GRIDSTRIDE_DRIVER(d.copy(d.default_stream, plain_copy(to, from, bytes, Direction::on_device), false));
}
int cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t bytes, void* stream) {
  GRIDSTRIDE_DRIVER(d.copy(stream_of(d, stream), plain_copy(to, from, bytes, Direction::on_device), true));
}
int cuMemcpy2D_v2(const void* copy) { GRIDSTRIDE_DRIVER(d.copy(d.default_stream, copy_of(d, copy), false)); }
int cuMemcpy2DUnaligned_v2(const void* copy) { return cuMemcpy2D_v2(copy); }
int cuMemcpy2DAsync_v2(const void* copy, void* stream) {
  GRIDSTRIDE_DRIVER(d.copy(stream_of(d, stream), copy_of(d, copy), true));
}
int cuMemcpy3D_v2(const void* copy) {
  GRIDSTRIDE_DRIVER(d.copy(d.default_stream, copy_of(d, out(static_cast<const Copy3D*>(copy))), false));
}
int cuMemcpy3DAsync_v2(const void* copy, void* stream) {
  GRIDSTRIDE_DRIVER(d.copy(stream_of(d, stream), copy_of(d, out(static_cast<const Copy3D*>(copy))), true));
}

int cuMemsetD8_v2(Address to, std::uint8_t value, std::size_t count) {
  GRIDSTRIDE_DRIVER(d.fill(d.default_stream, fill_of(to, value, sizeof value, count), false));
}
int cuMemsetD8Async(Address to, std::uint8_t value, std::size_t count, void* stream) {
  GRIDSTRIDE_DRIVER(d.fill(stream_of(d, stream), fill_of(to, value, sizeof value, count), true));
}
int cuMemsetD16_v2(Address to, std::uint16_t value, std::size_t count) {
  GRIDSTRIDE_DRIVER(d.fill(d.default_stream, fill_of(to, value, sizeof value, count), false));
}
int cuMemsetD16Async(Address to, std::uint16_t value, std::size_t count, void* stream) {
  GRIDSTRIDE_DRIVER(d.fill(stream_of(d, stream), fill_of(to, value, sizeof value, count), true));
}
int cuMemsetD32_v2(Address to, std::uint32_t value, std::size_t count) {
  GRIDSTRIDE_DRIVER(d.fill(d.default_stream, fill_of(to, value, sizeof value, count), false));
}
int cuMemsetD32Async(Address to, std::uint32_t value, std::size_t count, void* stream) {
  GRIDSTRIDE_DRIVER(d.fill(stream_of(d, stream), fill_of(to, value, sizeof value, count), true));
}

}  // extern "C"

}  // namespace gridstride::shims
