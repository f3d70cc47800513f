#include "backends/cuda/runtime/compiler.hpp"

#include <algorithm>
#include <memory>

#include "backends/cuda/runtime/api.hpp"
#include "core/attempt.hpp"
#include "core/disk_cache.hpp"
#include "core/fail.hpp"

namespace gridstride::cuda {
namespace {

template <class SizeCall, class ReadCall>
std::string read_output(nvrtcProgram program, const SizeCall& ask_size, const ReadCall& read) {
  std::size_t size = 0;
  ask_size(program, &size);
  std::string bytes(size, '\0');
  if (size > 0) read(program, bytes.data());
  return bytes;
}

std::string without_terminator(std::string text) {
  if (text.ends_with('\0')) text.pop_back();
  return text;
}

}  // namespace

Compiled compile(const CompileRequest& request) {
  const Nvrtc& api = nvrtc();
  std::vector<const char*> header_names;
  std::vector<const char*> header_texts;
  for (const auto& [name, text] : request.headers) {
    header_names.push_back(name.c_str());
    header_texts.push_back(text.c_str());
  }
  nvrtcProgram program = nullptr;
  api.nvrtcCreateProgram(&program, request.source.c_str(), request.file_name.c_str(),
                         static_cast<int>(header_names.size()), header_texts.data(), header_names.data());
  const std::unique_ptr<nvrtcProgram, int (*)(nvrtcProgram*)> owner(&program, api.nvrtcDestroyProgram.unchecked);
  for (const std::string& name : request.names) api.nvrtcAddNameExpression(program, name.c_str());

  std::vector<const char*> options(request.options.size());
  std::ranges::transform(request.options, options.begin(), &std::string::c_str);
  const int result = api.nvrtcCompileProgram.unchecked(program, static_cast<int>(options.size()), options.data());

  Compiled compiled{
      .succeeded = result == 0,
      .log = without_terminator(read_output(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog))};
  if (!compiled.succeeded) {
    if (compiled.log.empty()) api.nvrtcCompileProgram.check(result);
    return compiled;
  }
  compiled.ptx = without_terminator(read_output(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX));
  compiled.cubin = read_output(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  for (const std::string& name : request.names) {
    const char* mangled = nullptr;
    api.nvrtcGetLoweredName(program, name.c_str(), &mangled);
    compiled.mangled_names.emplace_back(mangled);
  }
  return compiled;
}

std::vector<int> compiled_architectures() {
  int count = 0;
  nvrtc().nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtc().nvrtcGetSupportedArchs(known.data());
  return known;
}

std::string target_for(int arch) {
  const std::vector<int> known = compiled_architectures();
  const auto newer = std::ranges::upper_bound(known, arch);
  if (newer == known.begin()) {
    fail(ErrorKind::device, "NVRTC {}.{} no longer compiles for sm_{}; name a libnvrtc.so.12 in GRIDSTRIDE_NVRTC",
         compiler().major, compiler().minor, arch);
  }
  if (newer[-1] != arch) return fmt::format("compute_{}", newer[-1]);
  return fmt::format("{}_{}{}", driver_is_simulated() ? "compute" : "sm", arch, arch == 90 ? "a" : "");
}

std::string build(const Program& program, int arch) {
  // Each step must round as NumPy's does, so a kernel that wants a fused multiply-add calls fma.
  CompileRequest request{.source = program.source(),
                         .file_name = program.file,
                         .options = {"-arch=" + target_for(arch), "-std=c++20", "--fmad=false", "-default-device"}};
  if (driver_is_simulated()) request.options.emplace_back("-lineinfo");
  std::string settings = fmt::format("{} {}.{}", compiler().library, compiler().major, compiler().minor);
  for (const std::string& option : request.options) settings += " " + option;
  const Attempt::Compile run = [&] {
    Compiled compiled = compile(request);
    if (!compiled.succeeded) {
      fail(ErrorKind::compile, "nvrtcCompileProgram failed on {} for sm_{}:\n{}", program.file, arch, compiled.log);
    }
    return std::move(compiled.cubin.empty() ? compiled.ptx : compiled.cubin);
  };
  return CacheEntry({request.source, settings}).read_or_build([&] { return Attempt::compile(run); });
}

}  // namespace gridstride::cuda
