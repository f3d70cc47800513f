#include "streamed.hpp"

#include "bindings.hpp"

namespace gridstride::python {
namespace {

bool is_described(nb::handle value) {
  return nb::isinstance(value, nb::module_::import_("gridstride._streaming").attr("Streamed"));
}

}  // namespace

nb::object array_behind(nb::handle value) {
  return is_described(value) ? nb::getattr(value, "array") : nb::borrow(value);
}

StreamedArray take_streamed(Call& call, const char* name, nb::handle value, bool writes) {
  const auto take = [&](nb::handle array) { return writes ? call.take_output(name, array) : call.take(name, array); };
  if (!is_described(value)) return take(value);

  // The functions are borrowed, since the library copies and drops them without the GIL.
  const nb::handle read = nb::getattr(value, "read").ptr();
  const nb::handle release = nb::getattr(value, "release").ptr();
  const Array array = take(value.attr("array"));
  if (read.is_none()) {
    return StreamedArray::mapped(array, [release] {
      const nb::gil_scoped_acquire held;
      release();
    });
  }
  const auto read_slab = [read](const Slab& slab) {
    const nb::gil_scoped_acquire held;
    return nb::cast<View>(read(slab.start, slab.shape)).array;
  };
  return StreamedArray(SlabSource{array.dtype(), array.shape(), read_slab, nb::cast<Strides>(value.attr("strides"))});
}

SlabOptions slab_options(std::int64_t slab_bytes) {
  // The system already reads a mapped file ahead.
  return {.slab_bytes = slab_bytes, .read_ahead = false, .progress = [](const SlabProgress&) { heed_signals(); }};
}

}  // namespace gridstride::python
