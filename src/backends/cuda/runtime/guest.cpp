#include "backends/cuda/runtime/guest.hpp"

#include <atomic>
#include <list>
#include <map>

#include "backends/cuda/runtime/capture.hpp"
#include "backends/cuda/runtime/runtime.hpp"
#include "backends/cuda/runtime/symbols.hpp"

namespace gridstride::cuda {
namespace {

using Id = unsigned long long;

template <class... Parameters>
struct Bound : Call<int(Parameters...), report_driver_failure> {
  explicit Bound(const char* function) {
    this->name = function;
    bind(*this, dlopen("libcuda.so.1", RTLD_NOW));
  }
};

/// The driver's functions that only a guest needs.
struct GuestCalls {
  Bound<CUcontext, Id*> context_id{"cuCtxGetId"};
  Bound<CUdevice*> context_device{"cuCtxGetDevice"};
  Bound<CUdevice, unsigned*, int*> primary_state{"cuDevicePrimaryCtxGetState"};
  Bound<CUstream, int*, Id*, CUgraph*, void*, std::size_t*> capture_info{"cuStreamGetCaptureInfo_v2"};
  Bound<void**, void*, void (*)(void*), unsigned, unsigned> create_user_object{"cuUserObjectCreate"};
  Bound<CUgraph, void*, unsigned, unsigned> retain_user_object{"cuGraphRetainUserObject"};
};

const GuestCalls& calls() {
  static const GuestCalls bound;
  return bound;
}

std::optional<Device> device_of(CUcontext context) {
  // A thread with no context yet gets the first device from the CUDA runtime.
  CUdevice index = 0;
  if (context != nullptr) calls().context_device(&index);
  unsigned flags = 0;
  int is_active = 0;
  calls().primary_state(index, &flags, &is_active);
  if (is_active == 0) return std::nullopt;
  const Device device(*discover(Backend::cuda).runtimes.at(index));
  auto* const primary = static_cast<CUcontext>(device.native_context());
  if (context != nullptr && context != primary) return std::nullopt;
  // A reset keeps the context's handle, and changes its id.
  static auto& first_ids = *new OnceMap<Id>;
  Id id = 0;
  calls().context_id(primary, &id);
  return first_ids.get(device.id(), [&] { return id; }) == id ? std::optional(device) : std::nullopt;
}

/// The scratch memory of graphs. Each stream of a capture has its own, which its later work uses again.
class GraphScratch {
 public:
  static GraphScratch& all() {
    static auto* const only = new GraphScratch;
    return *only;
  }

  std::shared_ptr<Buffer> allocate(Device device, std::int64_t bytes, const Stream& stream, Id capture, CUgraph graph) {
    const std::scoped_lock lock(mutex_);
    const RelaxedCapture relaxed;
    Arena& arena = arena_for(device, stream, capture, graph);
    const std::shared_ptr<Buffer>* best = nullptr;
    for (const std::shared_ptr<Buffer>& block : arena.blocks) {
      if (block.use_count() == 1 && block->end() >= bytes && (best == nullptr || block->end() < (*best)->end()))
        best = &block;
    }
    if (best != nullptr) return *best;
    // Graphs may live as long as the program, which must not run short for our sake.
    if (bytes_on(device) + bytes > device.info().memory_bytes / 16)
      fail(ErrorKind::memory, "graphs already hold a sixteenth of the memory of {} as scratch", device.id());
    Stream& own = streams_[device.info().index];
    if (own.native() == nullptr) own = device.create_stream();
    arena.blocks.push_back(device.runtime().allocate(bytes, own));
    device.synchronize(own);
    return arena.blocks.back();
  }

  void free_unused() {
    if (!has_unused_.exchange(false)) return;
    const std::scoped_lock lock(mutex_);
    arenas_.remove_if([](const Arena& arena) { return arena.is_unused.load(); });
  }

 private:
  struct Arena {
    Device device;
    CUstream stream;
    Id capture;
    std::vector<std::shared_ptr<Buffer>> blocks;
    std::atomic<bool> is_unused = false;
  };

  Arena& arena_for(Device device, const Stream& stream, Id capture, CUgraph graph) {
    for (Arena& arena : arenas_) {
      if (arena.capture == capture && arena.stream == stream.native()) return arena;
    }
    Arena& arena = arenas_.emplace_back();
    std::tie(arena.device, arena.stream, arena.capture) = std::tuple(device, stream.native(), capture);
    // The driver calls this once the graph, its copies and their launches are gone. It may not call the driver.
    const auto release = [](void* unused) {
      static_cast<Arena*>(unused)->is_unused = true;
      all().has_unused_ = true;
    };
    constexpr unsigned no_destructor_sync = 1;
    constexpr unsigned move_reference = 1;
    void* object = nullptr;
    calls().create_user_object(&object, &arena, release, 1, no_destructor_sync);
    calls().retain_user_object(graph, object, 1, move_reference);
    return arena;
  }

  std::int64_t bytes_on(Device device) const {
    std::int64_t bytes = 0;
    for (const Arena& arena : arenas_) {
      for (const auto& block : arena.blocks) bytes += arena.device == device ? block->end() : 0;
    }
    return bytes;
  }

  std::mutex mutex_;
  std::list<Arena> arenas_;
  std::map<int, Stream> streams_;  ///< by device
  std::atomic<bool> has_unused_ = false;
};

}  // namespace

std::optional<Device> current_device() {
  if (const Discovery& found = discover(Backend::cuda); found.runtimes.empty())
    fail(ErrorKind::device, "{}", found.why_absent);
  CUcontext context = nullptr;
  driver().cuCtxGetCurrent(&context);
  Id id = 0;
  if (context == nullptr || calls().context_id.unchecked(context, &id) != 0) return device_of(nullptr);
  thread_local std::optional<Id> last_id;
  thread_local std::optional<Device> last_device;
  if (last_id != id) std::tie(last_device, last_id) = std::pair(device_of(context), id);
  return last_device;
}

std::shared_ptr<Buffer> allocate_scratch(Device device, std::int64_t bytes, const Stream& stream) {
  const ContextScope scope(device);
  GraphScratch::all().free_unused();
  int is_captured = 0;
  Id capture = 0;
  CUgraph graph = nullptr;
  calls().capture_info(stream.native(), &is_captured, &capture, &graph, nullptr, nullptr);
  if (is_captured != 0) return GraphScratch::all().allocate(device, bytes, stream, capture, graph);
  // Or else another thread's capture would be spoilt.
  const RelaxedCapture relaxed;
  return device.runtime().allocate(bytes, stream);
}

}  // namespace gridstride::cuda
