#pragma once

#include "call.hpp"
#include "gridstride/stream.hpp"

// The library's streaming, over what `gridstride._streaming` describes.
namespace gridstride::python {

/// `value` is a host array, or a `Streamed` tuple, which the caller keeps alive.
StreamedArray take_streamed(Call& call, const char* name, nb::handle value, bool writes = false);

/// The caller's own array behind an `out` that `take_streamed` took.
nb::object array_behind(nb::handle value);

/// Ctrl-C ends the call between two slabs.
SlabOptions slab_options(std::int64_t slab_bytes);

}  // namespace gridstride::python
