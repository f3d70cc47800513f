#pragma once

#include <dlfcn.h>

#include "core/fail.hpp"

namespace gridstride::cuda {

/// Points one of api.hpp's calls at its function in a loaded library.
template <class AnyCall>
void bind(AnyCall& call, void* library) {
  call.unchecked = reinterpret_cast<decltype(call.unchecked)>(dlsym(library, call.name));
  if (call.unchecked == nullptr) fail(ErrorKind::device, "{}", dlerror());
}

}  // namespace gridstride::cuda
