#include "bindings.hpp"

namespace gridstride::python {
namespace {

using Pair = std::pair<int, int>;

nb::object export_view(const View& view, std::optional<std::intptr_t> stream, std::optional<Pair> max_version,
                       std::optional<Pair> device, std::optional<bool> copy) {
  const Device home = view.array.device();
  if (copy == true || (device && *device != dlpack_device(home))) {
    throw nb::buffer_error("gridstride's arrays are only lent where they lie; copy one after taking it");
  }
  constexpr std::intptr_t unordered = -1;
  // No stream means the legacy default one.
  if (stream != unordered) Event(home, view.stream).precede(reinterpret_cast<void*>(stream.value_or(1)));
  return export_capsule(view.array, max_version && max_version->first >= 1);
}

View on_host(const View& view, std::uintptr_t stream) {
  const nb::gil_scoped_release released;
  const Array host = view.array.to(Device::cpu(), reinterpret_cast<void*>(stream));
  return {host.is_conjugated() ? host.contiguous() : host};
}

}  // namespace

void bind_arrays(nb::module_& module) {
  nb::class_<View>(module, "Array", "An array that any library can take with its from_dlpack.")
      .def("__init__", [](View* self, nb::handle capsule) { new (self) View(import_capsule(capsule)); })
      .def_prop_ro("shape", [](const View& self) { return tuple_of(self.array.shape()); })
      .def_prop_ro("dtype", [](const View& self) { return nb::borrow(name_of(self.array.dtype())); })
      .def_prop_ro("nbytes", [](const View& self) { return self.array.bytes(); })
      .def_prop_ro("address", [](const View& self) { return reinterpret_cast<std::uintptr_t>(self.array.data()); })
      .def("view", [](const View& self,
                      std::string_view dtype) { return View{self.array.view(parse_dtype(dtype)), self.writable}; })
      .def("conj", [](const View& self) { return View{self.array.conj(), self.writable}; })
      .def("after",
           [](const View& self, std::uintptr_t stream) {
             return View{self.array, self.writable, reinterpret_cast<void*>(stream)};
           })
      .def("on_host", on_host)
      .def("__dlpack_device__", [](const View& self) { return dlpack_device(self.array.device()); })
      .def("__dlpack__", export_view, nb::kw_only(), nb::arg("stream") = nb::none(),
           nb::arg("max_version") = nb::none(), nb::arg("dl_device") = nb::none(), nb::arg("copy") = nb::none());

  nb::class_<Tensors>(module, "Tensors").def(nb::init<nb::handle>());

  nb::class_<Call>(module, "Call")
      .def(nb::init<nb::object, const std::optional<std::string>&>(), nb::arg("library"), nullable("device"))
      .def_prop_ro("stream", [](const Call& self) { return reinterpret_cast<std::uintptr_t>(self.stream().native()); })
      .def(
          "take", [](Call& self, const char* name, nb::handle value) { return View{self.take(name, value)}; },
          nb::arg("name"), nullable("value"))
      .def(
          "take_anywhere",
          [](Call& self, const char* name, nb::handle value, bool writes) {
            return View{self.take_anywhere(name, value, writes)};
          },
          nb::arg("name"), nullable("value"), nb::arg("writes") = false);
}

}  // namespace gridstride::python
