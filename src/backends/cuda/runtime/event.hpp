#pragma once

#include "backends/cuda/runtime/api.hpp"

namespace gridstride::cuda {

/// A point in a stream. The device's context must be current.
class ScopedEvent {
 public:
  explicit ScopedEvent(unsigned flags = 0) { driver().cuEventCreate(&event_, flags); }
  ~ScopedEvent() { driver().cuEventDestroy_v2.unchecked(event_); }
  ScopedEvent(const ScopedEvent&) = delete;
  ScopedEvent& operator=(const ScopedEvent&) = delete;

  CUevent get() const { return event_; }

 private:
  CUevent event_ = nullptr;
};

}  // namespace gridstride::cuda
