#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "sim/device/replay.hpp"
#include "sim/device/texel_array.hpp"

namespace gridstride::sim {

/// A graph that streams are being recorded into.
struct Capture {
  std::shared_ptr<Graph> graph;
  const void* origin = nullptr;  ///< the stream that began it
  std::uint64_t id = 0;
  bool is_invalidated = false;
};

struct Stream {
  int number = 0;
  bool is_blocking = true;  ///< it waits for the default stream, and that for it
  int priority = 0;
  Clock clock;
  std::shared_ptr<Capture> capture;
  std::vector<Node*> frontier;  ///< what the next captured node depends on
};

struct Event {
  bool is_timed = true;
  std::optional<std::chrono::steady_clock::time_point> time;  ///< nothing until it is recorded
  Clock clock;
  std::weak_ptr<Capture> capture;
  std::vector<Node*> frontier;
};

/// The objects that a program holds pointers to. A pointer that was never given out, or was destroyed, is refused.
template <class T>
class Handles {
 public:
  explicit Handles(const char* noun) : noun_(noun) {}

  T* add(const std::shared_ptr<T>& object) { return objects_.emplace(object.get(), object).first->second.get(); }
  const std::shared_ptr<T>& share(const void* handle) const {
    const auto found = objects_.find(handle);
    if (found == objects_.end())
      reject(Status::invalid_handle, "the {} {}", noun_,
             handle == nullptr ? "is null" : "was never created, or has been destroyed");
    return found->second;
  }
  T& operator[](const void* handle) const { return *share(handle); }
  bool contains(const void* handle) const { return objects_.contains(handle); }
  void remove(const void* handle) { objects_.erase(share(handle).get()); }
  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  const char* noun_;
  std::unordered_map<const void*, std::shared_ptr<T>> objects_;
};

/// One simulated GPU: memory, modules, streams and events that outlive a launch, and the report on all that it is asked
/// to do. It speaks no vendor's interface, and src/shims translates each of those to it.
///
/// Work is done as it is queued, which is one of the orders that a GPU may take; hazards.hpp says how the others are
/// checked. Calls throw CallFailed where a GPU's would fail. One thread at a time may use it.
class Device {
 public:
  explicit Device(DeviceOptions chosen);

  const DeviceOptions options;
  const GpuModel& gpu = *options.gpu;
  Allocator allocator{gpu.memory};
  Handles<Stream> streams{"stream"};
  Handles<Event> events{"event"};
  Handles<Graph> graphs{"graph"};
  Handles<Module> modules{"module"};
  Handles<TexelArray> arrays{"array"};
  Stream default_stream;
  ProgramReport report;

  Site caller = site_at("", 0);                   ///< the host's line, for whatever is asked next
  std::function<void(const std::string&)> print;  ///< takes what kernels print, once the host has waited
  Progress progress;
  std::stop_source stop;  ///< ends the launch that is running, which then throws Interrupted

  // Memory: memory.cpp.

  /// 0 for no bytes.
  Address allocate(Allocation::Kind kind, std::int64_t bytes);
  /// Returns the address and the pitch.
  std::pair<Address, std::int64_t> allocate_pitched(std::int64_t row_bytes, std::int64_t rows);
  /// In the stream's order, or as a node of the graph that it is being captured into.
  Address allocate_in(Stream& stream, std::int64_t bytes);
  Address allocate_for_graph(std::int64_t bytes);
  /// Waits for the device. `is_pinned` says which kind of call this is.
  void free(Address address, bool is_pinned);
  void unregister(Address address);
  /// With no check and no wait, for an interface that keeps memory alive while work uses it.
  void discard(Allocation& allocation);
  /// The live allocation that holds an address, or null.
  Allocation* holder_of(Address address) const;

  /// The host faulted at `address`. False if it cannot go on, since that is not the device's memory to give.
  bool host_faulted(Address address, bool writes);
  void report_leaks();
  /// What is allocated now will not count as leaked.
  void disown_allocations() { first_own_serial_ = allocator.next_serial(); }
  void reset();

  // Textures and surfaces: textures.cpp.

  Allocation& allocate_image(const Image& image);
  /// `extent` and `flags` are as in CUDA. `levels` is 0 unless it is mipmapped.
  TexelArray& allocate_array(const TexelFormat& format, const TexelIndex& extent, unsigned flags, int levels);
  void free_array(const TexelArray& array);
  Allocation& create_texture(const Texture& texture);
  /// Throws CallFailed unless the handle is that of a live object.
  Allocation& texture_object(Address handle, Texture::Use use) const;
  void destroy_texture(Address handle, Texture::Use use);

  // Modules and launches: launches.cpp.

  Module& load(std::vector<std::string> ptx);
  void unload(const void* module);
  /// `values` points to each argument.
  static KernelCall call_of(Entry& entry, Dim3 grid, Dim3 block, std::int64_t shared_bytes, void* const* values);
  std::int64_t most_dynamic_shared(Entry& entry) const;
  void allow_dynamic_shared(Entry& entry, std::int64_t bytes) const;
  int blocks_per_multiprocessor(Entry& entry, std::int64_t threads, std::int64_t dynamic_shared) const;

  int largest_cluster(const Entry& entry) const { return gpu.major < 9 ? 1 : entry.allows_large_clusters ? 16 : 8; }

  // Streams and events: device.cpp.

  Stream& create_stream(bool is_blocking, int priority = 0);
  void enqueue(Stream& stream, Work work);
  /// With the waits that CUDA's synchronous and asynchronous calls each make.
  void copy(Stream& stream, const Copy& copy, bool is_async);
  void fill(Stream& stream, const Fill& fill, bool is_async);
  /// Throws CallFailed if the work could not be queued.
  void validate(const Work& work);

  void record(Event& event, Stream& stream);
  void wait(Stream& stream, const Event& event);
  void synchronise();
  void synchronise(Stream& stream);
  void synchronise(const Event& event);
  double milliseconds_between(const Event& start, const Event& end);

  void begin_capture(Stream& stream, std::shared_ptr<Graph> graph);
  std::shared_ptr<Graph> end_capture(Stream& stream);

  /// Once a kernel has faulted and the host has waited for it, a GPU fails every call with this.
  Status sticky_error() const { return has_seen_fault_ ? fault_ : Status::success; }

  /// Adds a finding to the report, unless it is to be ignored.
  void note(ProgramFinding finding);
  void note(const CallFailed& failure, std::string_view heading);
  /// Adds what can be said only when the program ends.
  void finish();

 private:
  struct Reached {
    Allocation* allocation = nullptr;  ///< null in the host's own memory
    std::byte* data = nullptr;
    Runs bytes;
  };

  void perform(const Work& work, Clock& clock, int stream);
  void perform_graph(const Graph& graph, Clock& clock, int stream);
  std::vector<Footprint> perform(const KernelCall& call, Task& task);
  std::vector<Footprint> perform(const Copy& copy, Task& task);
  std::vector<Footprint> perform(const Fill& fill, Task& task);
  std::vector<Footprint> perform(const Routine& routine, Task& task);
  void validate(const KernelCall& call) const;
  void validate(const Copy& copy);
  Allocation* check_range(const Pitched& rows, const Extent& extent, const char* role, bool must_be_known) const;
  Reached reach(const Pitched& rows, const Extent& extent, const char* role, bool must_be_known);
  void check_written(const Reached& source, const Task& task, bool is_error);
  Allocation& to_be_freed(Address address) const;
  Clock next_in(const Stream& stream) const;
  void host_waits_for(const Clock& clock);
  void refuse_in_capture(Stream& stream) const;

  Hazards hazards_;
  Replays replays_{allocator, hazards_};
  Clock all_work_;
  Clock blocking_work_;
  Clock host_;  ///< one for all the host's threads, since how they wait for each other cannot be seen
  std::string printed_;
  Status fault_ = Status::success;
  bool has_seen_fault_ = false;
  int streams_created_ = 0;
  std::uint64_t captures_begun_ = 0;
  int open_captures_ = 0;
  std::uint64_t first_own_serial_ = 0;
};

}  // namespace gridstride::sim
