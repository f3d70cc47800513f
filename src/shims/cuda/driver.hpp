#pragma once

#include "shims/session/cuda.hpp"

// CUDA 13's driver, declared here so that building takes no toolkit. A handle is a pointer, and an enumeration an int.
namespace gridstride::shims {

/// `call`, with the driver's code for a failure.
inline int driver_call(const char* name, Body body) {
  const auto status = static_cast<int>(call(name, body));
  return status == 0 || words_for(status)->driver_name != nullptr ? status : static_cast<int>(Status::invalid_value);
}

}  // namespace gridstride::shims

/// The body of a function of the driver, with the device as `d`.
#define GRIDSTRIDE_DRIVER(...) return driver_call(__func__, [&]([[maybe_unused]] sim::Device& d) { __VA_ARGS__; })
