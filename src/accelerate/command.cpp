#include <cstdlib>

#include "core/fail.hpp"
#include "core/library_folder.hpp"
#include "gridstride/accelerate.hpp"
#include "workbench/simulate/process.hpp"

namespace gridstride {
namespace {

constexpr const char* nothing_seen =
    "accelerate: no call of cuBLAS was seen. That may mean:\n"
    "  - the program makes no float32 or complex64 gemm, syrk, herk or trsm, or uses cuBLAS 11 or older;\n"
    "  - it links cuBLAS statically;\n"
    "  - it loads cuBLAS with dlopen and looks its functions up by name, as JAX does;\n"
    "  - it ended without running its exit handlers, as after a crash, so its report was lost.\n";

std::string put_first(const std::string& entry, const char* list) {
  const char* const others = std::getenv(list);
  return others == nullptr || *others == '\0' ? entry : entry + ":" + others;
}

}  // namespace

std::string accelerate_library() {
  const std::filesystem::path library = library_folder() / "libgridstride-accelerate.so";
  if (!exists(library)) fail(ErrorKind::file, "{} is missing; build or install gridstride again", library.string());
  return library;
}

Accelerated run_accelerated(const AccelerateOptions& options) {
  if (options.command.empty()) fail(ErrorKind::argument, "accelerate: name a command to run, after --");
  const std::filesystem::path library = accelerate_library();
  if (library.string().find_first_of(":;") != std::string::npos)
    fail(ErrorKind::file, "accelerate: the loader cannot preload {}, whose path has a : or a ;", library.string());

  std::map<std::string, std::string> environment;
  // A space would cut the path in LD_PRELOAD, but not in LD_LIBRARY_PATH.
  const bool has_space = library.string().find(' ') != std::string::npos;
  environment["LD_PRELOAD"] = put_first(has_space ? library.filename() : library, "LD_PRELOAD");
  if (has_space) environment["LD_LIBRARY_PATH"] = put_first(library.parent_path(), "LD_LIBRARY_PATH");
  if (options.from_first_call) environment["GRIDSTRIDE_ACCELERATE_TAKES"] = "from-first-call";
  const auto run = [&] {
    return workbench::run_in_foreground(options.command[0], options.command, environment).status;
  };
  if (!options.report) return {run()};

  const workbench::ScratchFolder scratch;
  environment["GRIDSTRIDE_ACCELERATE_REPORT"] = scratch.path / "report";
  const int status = run();
  const std::string report = workbench::contents_of(scratch.path / "report");
  return {status, report.empty() ? nothing_seen : report};
}

}  // namespace gridstride
