#pragma once

#include <functional>
#include <memory>
#include <string>

#include "gridstride/array.hpp"

// For sharing a GPU with another library, which has streams and an allocator of its own.
namespace gridstride {

class Marker;

/// The end of the work now queued on a stream. Copies are cheap. On the CPU, and on a stream that is being captured
/// into a graph, nothing is running, so it has happened from the start.
class Event {
 public:
  explicit Event(Device device, const Stream& stream = {});

  bool has_happened() const;
  void wait() const;

  /// Makes the work that is queued on `later` from now on wait for it. The host does not wait.
  void precede(const Stream& later) const;

 private:
  std::shared_ptr<Marker> marker_;
};

/// While it lives, the calling thread's new arrays on one device, scratch included, come from `allocate` and not
/// from the pool.
class ScopedAllocator {
 public:
  /// Gives a contiguous array that is aligned to 256 bytes, or throws ErrorKind::memory. Its owner may be released
  /// while work on it is still queued, so the memory must next be used in that stream's order.
  using Allocate = std::function<Array(const Shape& shape, DType dtype)>;

  ScopedAllocator(Device device, Allocate allocate);
  ~ScopedAllocator();
  ScopedAllocator(const ScopedAllocator&) = delete;
  ScopedAllocator& operator=(const ScopedAllocator&) = delete;

 private:
  friend class Array;

  /// The calling thread's innermost allocator for `device`, or null.
  static const Allocate* find(Device device);

  Device device_;
  Allocate allocate_;
  const ScopedAllocator* outer_;
};

/// Names a folder `nvidia` of NVIDIA's wheels, in which to seek NVRTC. Call it before CUDA's first use.
void add_nvidia_folder(const std::string& path);

}  // namespace gridstride
