#include "gridstride/kernel.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/variant.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "bindings.hpp"
#include "errors.hpp"
#include "spelling.hpp"

namespace gridstride::python {
namespace {

using Triple = std::array<std::int64_t, 3>;
using Argument = std::pair<std::string, std::variant<View, std::int64_t, std::uint64_t, double, std::string>>;

/// Everything about one launch. A kernel's run waits for the device anyway, so it first waits for the caller's stream.
struct Launch {
  KernelLaunch shape;
  std::vector<KernelArgument> arguments;
  Device home;
  Stream stream;

  Launch(const Call& call, const Triple& grid, const Triple& block, std::int64_t shared_bytes,
         const std::vector<Argument>& given)
      : shape{{grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, shared_bytes},
        home(call.home()),
        stream(call.stream()) {
    for (const auto& [name, value] : given) {
      const auto add = [&, &parameter = name]<class T>(const T& each) {
        if constexpr (std::is_same_v<T, View>) {
          arguments.emplace_back(parameter, KernelArgument(each.array));
        } else {
          arguments.emplace_back(parameter, each);
        }
      };
      std::visit(add, value);
    }
  }
};

/// Python runs its signal handlers only on the main thread, so that one waits and looks while another simulates.
template <class Work>
auto interruptibly(const Work& work) {
  constexpr std::chrono::milliseconds between_looks(50);
  if (gettid() != getpid()) return work(std::stop_token());
  std::packaged_task<decltype(work(std::stop_token()))(std::stop_token)> task(work);
  auto result = task.get_future();
  // However this function is left, the thread is asked to stop and is joined.
  const std::jthread worker(std::move(task));
  while (result.wait_for(between_looks) != std::future_status::ready) {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  return result.get();
}

nb::list parameters_of(const Kernel& kernel) {
  constexpr std::array kinds{"array", "value", "local", "variable"};
  nb::list all;
  for (const Parameter& parameter : kernel.signature().parameters) {
    all.append(nb::make_tuple(decoded(parameter.name), decoded(parameter.type), kinds[static_cast<int>(parameter.kind)],
                              parameter.dtype ? name_of(*parameter.dtype) : nb::handle(Py_None), parameter.read_only));
  }
  return all;
}

nb::dict describe(const RunReport& report, const std::string& printed) {
  nb::dict facts;
  facts["device"] = report.device;
  facts["device_name"] = decoded(report.device_name);
  facts["seconds"] = report.timing ? nb::cast(report.timing->median) : nb::none();
  facts["compile_seconds"] = report.compile_seconds;
  facts["registers"] = report.resources.registers;
  facts["shared_bytes"] = report.resources.shared_bytes;
  facts["local_bytes"] = report.resources.local_bytes;
  facts["occupancy"] = report.resources.occupancy;
  facts["warnings"] = decoded(report.warnings);
  facts["printed"] = decoded(printed);
  return facts;
}

nb::dict run(const Kernel& kernel, const Launch& launch, const std::string& device, bool guard, bool time,
             std::optional<double> timeout) {
  std::string printed;
  const RunReport report = [&] {
    const nb::gil_scoped_release released;
    const bool is_simulated = !naming_absent_devices([&] { return kernel.device_for(device); });
    launch.home.synchronize(launch.stream);
    const auto work = [&](const std::stop_token& stop) {
      return kernel.run(launch.shape, launch.arguments,
                        {.device = device,
                         .guard = guard,
                         .time = time,
                         .timeout_seconds = timeout,
                         .print = [&](std::string_view text) { printed += text; },
                         .stop = stop});
    };
    return is_simulated ? interruptibly(work) : work({});
  }();
  return describe(report, printed);
}

nb::tuple explain(const Kernel& kernel, const Launch& launch, const std::vector<std::string>& ignore,
                  std::optional<double> timeout, const std::optional<std::pair<Triple, Triple>>& trace,
                  const std::string& who) {
  ExplainOptions options{.timeout_seconds = timeout, .who = who};
  for (const std::string& text : ignore) options.ignore.push_back(Ignore::parse(text));
  if (trace) options.trace = ThreadId{trace->first, trace->second};
  Explanation found = [&] {
    const nb::gil_scoped_release released;
    launch.home.synchronize(launch.stream);
    return interruptibly([&](const std::stop_token& stop) {
      options.stop = stop;
      return kernel.explain(launch.shape, launch.arguments, options);
    });
  }();
  found.respell(keyword_spelling());
  return nb::make_tuple(decoded(found.json()), decoded(found.text()), decoded(found.html()), decoded(found.warnings));
}

Kernel open_kernel(const nb::bytes& path, std::optional<std::string_view> source, std::string name, Definitions defines,
                   const std::vector<nb::bytes>& include_dirs) {
  KernelOptions options{std::move(name), std::move(defines)};
  for (const nb::bytes& folder : include_dirs) options.include_dirs.push_back(path_of(folder));
  return source ? Kernel::from_source(*source, path_of(path), options) : Kernel(path_of(path), options);
}

}  // namespace

void bind_kernel(nb::module_& module) {
  nb::class_<Launch>(module, "Launch")
      .def(nb::init<const Call&, const Triple&, const Triple&, std::int64_t, const std::vector<Argument>&>());
  nb::class_<Kernel>(module, "Kernel")
      .def_static("open", open_kernel, nb::arg("path"), nullable("source"), nb::arg("name"), nb::arg("defines"),
                  nb::arg("include_dirs"))
      .def_prop_ro("name", [](const Kernel& self) { return decoded(self.signature().name); })
      .def_prop_ro("signature", [](const Kernel& self) { return decoded(self.signature().text); })
      .def("parameters", parameters_of)
      .def("match",
           [](const Kernel& self, const std::vector<std::string>& names) { return self.signature().match(names); })
      .def("extents", [](const Kernel& self, std::string_view text) { return self.evaluate_extents(text); })
      .def("run", run, nb::arg("launch"), nb::arg("device"), nb::arg("guard"), nb::arg("time"), nullable("timeout"))
      .def("explain", explain, nb::arg("launch"), nb::arg("ignore"), nullable("timeout"), nullable("trace"),
           nb::arg("who"));
}

}  // namespace gridstride::python
