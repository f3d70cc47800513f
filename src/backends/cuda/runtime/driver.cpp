#include "backends/cuda/runtime/api.hpp"
#include "backends/cuda/runtime/symbols.hpp"

namespace gridstride::cuda {
namespace {

constexpr int oldest_version = 12000;

void* driver_library() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library;
}

Driver load_driver() {
  if (driver_library() == nullptr) {
    fail(ErrorKind::device,
         "no NVIDIA driver was found (libcuda.so.1); with an NVIDIA GPU, install driver 525 or later");
  }
  if (const int version = driver_version(); version < oldest_version) {
    fail(ErrorKind::device, "the NVIDIA driver runs CUDA {}.{}, and 12.0 is needed; install driver 525 or later",
         version / 1000, version % 1000 / 10);
  }
  Driver loaded;
#define GRIDSTRIDE_BIND(name, ...) bind(loaded.name, driver_library());
  GRIDSTRIDE_CUDA_CALLS(GRIDSTRIDE_BIND)
#undef GRIDSTRIDE_BIND
  return loaded;
}

}  // namespace

const Driver& driver() {
  static const Driver loaded = load_driver();
  return loaded;
}

int driver_version() {
  if (driver_library() == nullptr) return 0;
  const auto ask = reinterpret_cast<int (*)(int*)>(dlsym(driver_library(), "cuDriverGetVersion"));
  int version = 0;
  return ask != nullptr && ask(&version) == 0 ? version : 0;
}

bool driver_is_simulated() {
  return driver_library() != nullptr && dlsym(driver_library(), "cuSimulatedByGridstride") != nullptr;
}

void report_driver_failure(const char* call, int result) {
  const char* name = nullptr;
  const char* cause = nullptr;
  driver().cuGetErrorName.unchecked(result, &name);
  driver().cuGetErrorString.unchecked(result, &cause);
  if (name == nullptr || cause == nullptr) fail(ErrorKind::device, "{} failed with CUDA error {}", call, result);
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? ErrorKind::memory : ErrorKind::device, "{} failed: {} ({})", call, cause,
       name);
}

}  // namespace gridstride::cuda
