#include "gridstride/accelerate.hpp"

#include <fmt/core.h>

#include <memory>

#include "common/command.hpp"
#include "common/messages.hpp"

namespace gridstride::cli {

Action define_accelerate(Command& command) {
  struct Given {
    AccelerateOptions options;
    bool wants_library = false;
  };
  const auto given = std::make_shared<Given>();
  command.rest(given->options.command);
  command.flag("--report", given->options.report, "Afterwards, list the calls that were taken and left, and why");
  command.flag("--from-first-call", given->options.from_first_call, "Compile at once, so that runs repeat bit for bit");
  command.flag("--library", given->wants_library, "Only print the library's path, for LD_PRELOAD");
  command.examples(
      "  gridstride accelerate --report -- python solve.py\n"
      "  export LD_PRELOAD=$(gridstride accelerate --library)");
  return [given] {
    if (given->wants_library) {
      fmt::print("{}\n", accelerate_library());
      return Status::done;
    }
    const Accelerated ran = run_accelerated(given->options);
    tell_text(ran.report);
    return static_cast<Status>(ran.exit_status);
  };
}

}  // namespace gridstride::cli
