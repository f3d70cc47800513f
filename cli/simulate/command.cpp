#include "common/command.hpp"

#include <memory>

#include "common/messages.hpp"
#include "gridstride/simulate.hpp"

namespace gridstride::cli {
namespace {

struct Simulate {
  SimulateOptions options;
  std::vector<std::string> defines;
  std::vector<std::string> include_dirs;
  std::vector<std::string> libraries;
  std::vector<std::string> library_dirs;
  std::vector<std::string> ignore;
  std::string standard;
  std::string host_optimisation;
  bool device_debug = false;

  Status run() {
    std::vector<std::string>& flags = options.compiler_flags;
    for (const auto& [flag, values] :
         {std::pair{"-D", &defines}, {"-I", &include_dirs}, {"-L", &library_dirs}, {"-l", &libraries}}) {
      for (const std::string& value : *values) flags.push_back(flag + value);
    }
    if (!standard.empty()) flags.push_back("-std=" + standard);
    if (!host_optimisation.empty()) flags.push_back("-O" + host_optimisation);
    if (device_debug) flags.emplace_back("-G");
    for (const std::string& text : ignore) options.ignore.push_back(Ignore::parse(text));
    options.show_compiler_output = [](const std::string& text) { tell_text(text); };

    const Simulation simulation = simulate(options);
    tell_text(simulation.report.text());
    return static_cast<Status>(simulation.exit_status);
  }
};

}  // namespace

Action define_simulate(Command& command) {
  const auto given = std::make_shared<Simulate>();
  SimulateOptions& options = given->options;
  command.option("sources", options.sources, "The .cu, .c and .cpp files of one program").shown_as("SOURCE");
  command.rest(options.arguments);
  command.option("-D", given->defines, "Define a macro").shown_as("NAME[=VALUE]");
  command.option("-I", given->include_dirs, "Look for headers in a folder").shown_as("FOLDER");
  command.option("-l", given->libraries, "Link a library").shown_as("NAME");
  command.option("-L", given->library_dirs, "Look for libraries in a folder").shown_as("FOLDER");
  command.option("--std", given->standard, "The language's version, as in -std=c++20").shown_as("VERSION");
  command.option("-O", given->host_optimisation, "Optimise the host's code").one_of({"0", "1", "2", "3"});
  command.flag("-G", given->device_debug, "Do not optimise the kernels: slower, but it checks local variables too");
  command.option("--compiler-flag", options.compiler_flags, "Pass any other flag to the compiler").shown_as("FLAG");
  command.option("--gpu", options.gpu, "The GPU that the program sees; h100 by default")
      .one_of({"t4", "a100", "rtx4090", "h100"});
  command.option("--checks", options.checks, "What to look for; all by default").one_of({"all", "memory", "none"});
  command.option("--ignore", given->ignore, "Silence a kind of finding, on one line or on all").shown_as("KIND[:LINE]");
  command.option("--timeout", options.timeout_seconds, "Stop a launch that takes longer").shown_as("SECONDS");
  command.flag("--strict", options.strict, "Fail on any warning but those about speed");
  command.option("--report", options.report, "Also write the findings as .json, .sarif or .html").shown_as("FILE");
  command.examples(
      "  gridstride simulate saxpy.cu\n"
      "  gridstride simulate main.cpp kernels.cu --gpu t4 --report page.html -- its arguments\n"
      "  gridstride simulate -- python script.py\n"
      "  CUDACXX=gridstride-nvcc cmake -B build && cmake --build build && gridstride simulate -- ctest --test-dir "
      "build");
  return [given] { return given->run(); };
}

}  // namespace gridstride::cli
