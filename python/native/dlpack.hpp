#pragma once

#include <nanobind/nanobind.h>

#include <optional>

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

/// Nothing unless `value` is a plain NumPy array that DLPack can describe, and whose elements are aligned.
std::optional<View> import_plain_numpy(nb::handle value);

struct ExchangeTable;

/// The table of C functions that an array class offers, which cost a tenth of what `__dlpack__` does.
class Exchange {
 public:
  explicit Exchange(nb::handle array_class);

  View view(nb::handle array) const;
  /// Memory from the library's allocator, with no Python object and no need for the GIL. Nothing if it refuses.
  std::optional<Array> allocate(Shape shape, DType dtype, Device device) const;
  /// The stream on which the library is now queueing work.
  Stream current_stream(Device device) const;

 private:
  const ExchangeTable* table_;
};

/// A capsule that keeps the memory alive. It can be released on any thread, without the GIL.
nb::object export_capsule(const Array& array, bool versioned);

/// The device as `__dlpack_device__` gives it.
std::pair<int, int> dlpack_device(Device device);

Device cuda_device(int index);

}  // namespace gridstride::python
