#include "backends/opencl/runtime/discover.hpp"

#include <unistd.h>

#include "backends/cpu/runtime/runtime.hpp"
#include "backends/cuda/runtime/runtime.hpp"
#include "gridstride/error.hpp"

namespace gridstride {
namespace {

/// Never freed: arrays in static storage may outlive any destructor that could run at exit.
template <std::vector<Runtime*> (*find_devices)()>
const Discovery& discovered() {
  static const Discovery* const discovery = [] {
    try {
      return new Discovery{find_devices(), ""};
    } catch (const Error& absent) {
      if (absent.kind() != ErrorKind::device) throw;
      return new Discovery{{}, absent.what()};
    }
  }();
  return *discovery;
}

/// A driver's threads do not survive `fork`, and a child that used it would wait for them for ever.
template <std::vector<Runtime*> (*find_devices)()>
const Discovery& discovered_in_this_process() {
  static const pid_t first = getpid();
  const Discovery& found = discovered<find_devices>();
  if (found.runtimes.empty() || getpid() == first) return found;
  static const auto* const inherited =
      new Discovery{{},
                    "its driver was started before this process was forked, and does not survive that; spawn the "
                    "process, or fork it before the first use"};
  return *inherited;
}

}  // namespace

const Discovery& discover(Backend backend) {
  switch (backend) {
    case Backend::cuda: return discovered_in_this_process<cuda::find_devices>();
    case Backend::opencl: return discovered_in_this_process<opencl::find_devices>();
    case Backend::cpu: break;
  }
  return discovered<cpu::find_devices>();
}

Device device_holding(const void* pointer) { return cuda::device_holding(pointer); }

}  // namespace gridstride
