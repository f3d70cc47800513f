#pragma once

#include "shims/session/cuda.hpp"

// CUDA 13's runtime, declared here so that building takes no toolkit. A handle is a pointer, and an enumeration an int.
namespace gridstride::shims {

struct dim3 {
  unsigned x, y, z;
};

inline Dim3 to_dim3(dim3 size) { return {size.x, size.y, size.z}; }

struct cudaPitchedPtr {
  void* ptr;
  std::size_t pitch, xsize, ysize;
};

/// cudaExtent and cudaPos.
struct Triple {
  std::size_t x, y, z;
};

struct cudaMemcpy3DParms {
  void* srcArray;
  Triple srcPos;
  cudaPitchedPtr srcPtr;
  void* dstArray;
  Triple dstPos;
  cudaPitchedPtr dstPtr;
  Triple extent;
  int kind;
};

/// `call`, which also keeps a failure for cudaGetLastError.
int runtime_call(const char* name, Body body, sim::Site site = nullptr);

/// By the address of the host's function, or of the host's copy of the variable.
sim::Entry& entry_of(sim::Device& device, const void* function);
sim::Allocation& variable_of(sim::Device& device, const void* symbol);

sim::Copy::Direction direction_of(int kind);
sim::Copy copy_of(const sim::Device& device, const cudaMemcpy3DParms& parameters);

using AnyFunction = void (*)();

template <auto function>
struct PerThread;

template <class... Parameters, int (*function)(Parameters...)>
struct PerThread<function> {
  static int call(Parameters... values) {
    const PerThreadDefault scope;
    return function(values...);
  }
};

}  // namespace gridstride::shims

/// The body of a function of the runtime, with the device as `d`.
#define GRIDSTRIDE_RUNTIME(...) return runtime_call(__func__, [&]([[maybe_unused]] sim::Device& d) { __VA_ARGS__; })

/// Exports a function again under the name that `--default-stream per-thread` calls. An indirect function takes the
/// signature from the first, where a wrapper would have to repeat it.
#define GRIDSTRIDE_PER_THREAD(name, suffix)                                                                    \
  [[gnu::used]] AnyFunction resolve_##name() { return reinterpret_cast<AnyFunction>(&PerThread<name>::call); } \
  [[gnu::ifunc("resolve_" #name)]] void name##suffix();
