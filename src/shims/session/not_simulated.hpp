#pragma once

namespace gridstride::shims {

/// Ends the process with status 2, after saying what was found so far.
[[noreturn]] void refuse_function(const char* name);

}  // namespace gridstride::shims

/// Defines a function that says that it is not simulated. A real definition elsewhere takes its place.
#define GRIDSTRIDE_NOT_SIMULATED(name) \
  extern "C" [[gnu::weak]] void name() { gridstride::shims::refuse_function(#name); }
