#include "gridstride/kernel.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/variant.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "bindings.hpp"
#include "errors.hpp"
#include "gridstride/sweep.hpp"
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

/// Python runs its signal handlers only on the main thread, so that one waits and looks while another works.
template <class Work>
auto interruptibly(const Work& work) {
  constexpr std::chrono::milliseconds between_looks(50);
  if (gettid() != getpid()) return work(std::stop_token());
  std::packaged_task<decltype(work(std::stop_token()))(std::stop_token)> task([&](const std::stop_token& stop) {
    const ScopedInterruptCheck on_request([&] {
      if (stop.stop_requested()) throw Error(ErrorKind::device, "the work was stopped on request");
    });
    return work(stop);
  });
  auto result = task.get_future();
  // However this function is left, the thread is asked to stop and is joined.
  const std::jthread worker(std::move(task));
  while (result.wait_for(between_looks) != std::future_status::ready) heed_signals();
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

nb::object describe(const std::optional<WrongElement>& element) {
  if (!element) return nb::none();
  nb::list index;
  for (const std::int64_t coordinate : element->index) index.append(coordinate);
  return nb::make_tuple(nb::tuple(index), element->got, element->expected);
}

nb::dict describe(const RunReport& report) {
  nb::dict facts;
  facts["device"] = report.device;
  facts["device_name"] = decoded(report.device_name);
  facts["seconds"] = report.timing ? nb::cast(report.timing->median) : nb::none();
  facts["compile_seconds"] = report.compile_seconds;
  facts["registers"] = report.resources.registers;
  facts["shared_bytes"] = report.resources.shared_bytes;
  facts["local_bytes"] = report.resources.local_bytes;
  facts["occupancy"] = report.resources.occupancy;
  facts["warnings"] = shown(report.warnings);
  nb::list checks;
  for (const CheckResult& check : report.checks) {
    checks.append(nb::make_tuple(decoded(check.subject), check.elements, check.wrong, describe(check.first),
                                 describe(check.worst), check.allowed.relative, check.allowed.absolute,
                                 text_of(check.message)));
  }
  facts["checks"] = checks;
  return facts;
}

/// How to run, and what the run printed and warned of while the GIL was released.
struct Running {
  using Expectation = std::pair<std::string, std::variant<View, std::string>>;

  RunOptions options;
  std::string printed;
  std::vector<Message> warnings;

  Running(std::string device, bool guard, bool time, double timeout, bool isolated,
          const std::vector<Expectation>& expectations, std::optional<double> rtol, std::optional<double> atol)
      : options{.device = std::move(device),
                .guard = guard,
                .time = time,
                .timeout_seconds = timeout,
                .isolated = isolated} {
    for (const auto& [subject, expected] : expectations) {
      Check& check = options.checks.emplace_back(subject, "", Tolerance{rtol, atol});
      if (const View* view = std::get_if<View>(&expected)) {
        check.expected = view->array;
      } else {
        check.expected = std::get<std::string>(expected);
      }
    }
  }

  /// Calls `work` with the options, and with the GIL released.
  template <class Work>
  auto with_options(const Kernel& kernel, const Launch& launch, const Work& work) {
    const InterruptibleWork released;
    const bool is_simulated = !naming_absent_devices([&] { return kernel.device_for(options.device); });
    launch.home.synchronize(launch.stream);
    options.print = [this](std::string_view text) { printed += text; };
    options.warn = [this](const Message& message) { warnings.push_back(message); };
    if (!is_simulated && !options.isolated) return work(options);
    return interruptibly([&](const std::stop_token& stop) {
      options.stop = stop;
      return work(options);
    });
  }
};

nb::dict run(const Kernel& kernel, const Launch& launch, Running& running) {
  return describe(running.with_options(
      kernel, launch, [&](const RunOptions& options) { return kernel.run(launch.shape, launch.arguments, options); }));
}

nb::tuple sweep_kernel(const Kernel& kernel, const Launch& launch, Running& running,
                       const std::array<std::string, 4>& formula,
                       const std::vector<std::pair<std::string, std::vector<std::string>>>& values) {
  std::vector<SweepAxis> axes;
  axes.reserve(values.size());
  for (const auto& [name, each] : values) axes.push_back({name, each});
  const SweepResult result = running.with_options(kernel, launch, [&](const RunOptions& options) {
    return sweep(kernel, {formula[0], formula[1], formula[2], formula[3]}, launch.arguments, axes, options);
  });
  nb::list rows;
  for (const TrialResult& row : result.rows) {
    const nb::object none = nb::none();
    rows.append(nb::make_tuple(row.has_finished() ? describe(row.report) : none,
                               row.fault ? exception_for(*row.fault) : none,
                               row.error ? exception_for(*row.error) : none));
  }
  return nb::make_tuple(rows, result.best, shown(result.table(keyword_spelling())));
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
  return nb::make_tuple(decoded(found.json()), shown(found.text()), decoded(found.html()), shown(found.warnings),
                        found.has_faults());
}

Kernel open_kernel(const nb::bytes& path, std::optional<std::string_view> source, std::string name, Definitions defines,
                   const std::vector<nb::bytes>& include_dirs, std::string architecture) {
  KernelOptions options{std::move(name), std::move(defines), {}, std::move(architecture)};
  for (const nb::bytes& folder : include_dirs) options.include_dirs.push_back(path_of(folder));
  return source ? Kernel::from_source(*source, path_of(path), options) : Kernel(path_of(path), options);
}

}  // namespace

void bind_kernel(nb::module_& module) {
  nb::class_<Launch>(module, "Launch")
      .def(nb::init<const Call&, const Triple&, const Triple&, std::int64_t, const std::vector<Argument>&>());
  nb::class_<Running>(module, "Running")
      .def(nb::init<std::string, bool, bool, double, bool, const std::vector<Running::Expectation>&,
                    std::optional<double>, std::optional<double>>(),
           nb::arg("device"), nb::arg("guard"), nb::arg("time"), nb::arg("timeout"), nb::arg("isolated"),
           nb::arg("expect"), nullable("rtol"), nullable("atol"))
      .def_prop_ro("printed", [](const Running& self) { return decoded(self.printed); })
      .def_prop_ro("warnings", [](const Running& self) {
        nb::list texts;
        for (const Message& message : self.warnings) texts.append(text_of(message));
        return texts;
      });

  nb::class_<Kernel>(module, "Kernel")
      .def_static("open", open_kernel, nb::arg("path"), nullable("source"), nb::arg("name"), nb::arg("defines"),
                  nb::arg("include_dirs"), nb::arg("architecture"))
      .def_prop_ro("name", [](const Kernel& self) { return decoded(self.signature().name); })
      .def_prop_ro("signature", [](const Kernel& self) { return decoded(self.signature().text); })
      .def("files",
           [](const Kernel& self) {
             nb::list paths;
             for (const std::string& path : self.files()) paths.append(nb::bytes(path.data(), path.size()));
             return paths;
           })
      .def("parameters", parameters_of)
      .def("match",
           [](const Kernel& self, const std::vector<std::string>& names) { return self.signature().match(names); })
      .def("extents", [](const Kernel& self, std::string_view text) { return self.evaluate_extents(text); })
      .def("run", run)
      .def("sweep", sweep_kernel)
      .def("explain", explain, nb::arg("launch"), nb::arg("ignore"), nullable("timeout"), nullable("trace"),
           nb::arg("who"));
}

}  // namespace gridstride::python
