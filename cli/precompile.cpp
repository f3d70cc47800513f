#include "gridstride/precompile.hpp"

#include <fmt/core.h>

#include <charconv>
#include <memory>

#include "common/command.hpp"
#include "gridstride/error.hpp"

namespace gridstride::cli {
namespace {

struct Options {
  std::string architecture;
  std::vector<std::string> dtypes;
};

/// 90 for "sm_90" and "sm_90a".
int capability_of(const std::string& name) {
  const std::string_view digits = std::string_view(name).substr(name.starts_with("sm_") ? 3 : 0);
  int capability = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), capability);
  if (error == std::errc() && capability >= 10 && (end == digits.end() || std::string_view(end) == "a"))
    return capability;
  throw Error(ErrorKind::argument,
              fmt::format("precompile: '{}' is not an architecture; write one such as sm_90", name));
}

Status run(const Options& options) {
  PrecompileOptions wanted;
  if (!options.architecture.empty()) wanted.architecture = capability_of(options.architecture);
  if (!options.dtypes.empty()) wanted.dtypes.clear();
  for (const std::string& dtype : options.dtypes) wanted.dtypes.push_back(parse_dtype(dtype));
  const Precompiled done = precompile_matmul(wanted);
  fmt::print("{} kernels are in {}\n", done.kernels, done.folder);
  return Status::done;
}

}  // namespace

Action define_precompile(Command& command) {
  const auto options = std::make_shared<Options>();
  command.option("--arch", options->architecture, "Compile for this GPU, such as sm_90, and not for those present")
      .shown_as("NAME");
  command.option("--dtype", options->dtypes, "The inputs' type, f32 by default; may be given several times")
      .shown_as("TYPE");
  command.examples("  GRIDSTRIDE_CACHE_DIR=/opt/kernels gridstride precompile --arch sm_90 --dtype f32 --dtype bf16");
  return [options] { return run(*options); };
}

}  // namespace gridstride::cli
