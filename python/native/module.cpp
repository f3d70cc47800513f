#include "bindings.hpp"
#include "errors.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::python {
namespace {

nb::dict describe(Device device) {
  const DeviceInfo& info = device.info();
  nb::dict facts;
  facts["id"] = device.id();
  facts["backend"] = to_string(info.backend);
  facts["name"] = decoded(info.name);
  facts["version"] = decoded(info.version);
  facts["is_gpu"] = info.is_gpu;
  facts["compute_units"] = info.compute_units;
  facts["memory_bytes"] = info.memory_bytes;
  return facts;
}

nb::list describe_backends() {
  const std::vector<BackendStatus> statuses = [] {
    const nb::gil_scoped_release released;
    return backends();
  }();
  nb::list described;
  for (const BackendStatus& status : statuses) {
    nb::list present;
    for (const Device device : status.devices) present.append(describe(device));
    described.append(nb::make_tuple(to_string(status.backend), present, decoded(status.why_absent)));
  }
  return described;
}

Stream stream_at(std::uintptr_t handle) { return reinterpret_cast<void*>(handle); }

void bind_devices(nb::module_& module) {
  module.def("backends", describe_backends);
  module.def("add_nvidia_folder", [](const nb::bytes& path) { add_nvidia_folder(path_of(path)); });
  module.def("without_cpu_pool", [](const nb::callable& work) {
    const ScopedSetting unpooled("cpu_pool", "off");
    return work();
  });
  module.def("gpu_memory", [](int index) { return cuda_device(index).info().memory_bytes; });
  module.def("lasting_stream", [](int index) {
    // Results that were made on it may outlive the interpreter, so it is never destroyed.
    static auto& streams = *new std::vector<Stream>;
    return reinterpret_cast<std::uintptr_t>(streams.emplace_back(cuda_device(index).create_stream()).native());
  });
  nb::class_<Event>(module, "Event")
      .def("__init__", [](Event* self, int index,
                          std::uintptr_t stream) { new (self) Event(cuda_device(index), stream_at(stream)); })
      .def("has_happened", &Event::has_happened)
      .def("wait", &Event::wait, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace
}  // namespace gridstride::python

NB_MODULE(_native, module) {
  using namespace gridstride::python;
  // Other libraries may still hold results at exit.
  nb::set_leak_warnings(false);
  translate_errors();
  import_plain_numpy(nb::none());  // Its first call imports NumPy, which two threads must not race to do.
  module.attr("version") = GRIDSTRIDE_VERSION;
  bind_devices(module);
  bind_arrays(module);
  bind_files(module);
  bind_histogram(module);
  bind_kernel(module);
  bind_map(module);
  bind_matmul(module);
}
