#pragma once

#include "backends/cuda/runtime/api.hpp"
#include "gridstride/device.hpp"

namespace gridstride::cuda {

/// The device's context must be current.
inline bool is_capturing(const Stream& stream) {
  int status = 0;
  return driver().cuStreamIsCapturing.unchecked(stream.native(), &status) != 0 || status != 0;
}

/// While any thread captures a graph, calls such as loading code or asking about an event invalidate the capture. This
/// allows them.
/// Destructors need it too, since a garbage collector may run one in the midst of a capture.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode.unchecked(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  int mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace gridstride::cuda
