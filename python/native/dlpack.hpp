#pragma once

#include <nanobind/nanobind.h>

#include "gridstride/array.hpp"

// Arrays from and to other libraries, with no copy.
namespace gridstride::python {

namespace nb = nanobind;

/// An array as Python sees it.
struct View {
  Array array;
  bool writable = true;
  Stream stream;  ///< on which its values are being computed, for a result
};

/// Consumes a capsule of either DLPack version.
View import_capsule(nb::handle capsule);

/// Through the table of C functions that the object's type offers, which costs a tenth of what `__dlpack__` does.
View import_exchanged(nb::handle object);

/// The stream on which the library behind such an object is now queueing work.
Stream exchanged_stream(nb::handle object, Device device);

/// A capsule that keeps the memory alive. It can be released on any thread, without the GIL.
nb::object export_capsule(const Array& array, bool versioned);

/// The device as `__dlpack_device__` gives it.
std::pair<int, int> dlpack_device(Device device);

Device cuda_device(int index);

}  // namespace gridstride::python
