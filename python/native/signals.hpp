#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "gridstride/interrupt.hpp"

namespace gridstride::python {

/// Runs Python's signal handlers, and throws what they raise. They only ever run on the main thread.
inline void heed_signals() {
  if (gettid() != getpid()) return;
  const nanobind::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

/// Releases the GIL for work of the library's, which Ctrl-C can still end.
class InterruptibleWork {
 private:
  nanobind::gil_scoped_release released_;
  ScopedInterruptCheck signals_{heed_signals};
};

}  // namespace gridstride::python
