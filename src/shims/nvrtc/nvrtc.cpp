#include <dlfcn.h>

#include <string>
#include <vector>

// gridstride-nvcc links this in front of the real NVRTC. A program that asks for machine code then gets PTX, with
// lines.
namespace {

template <class... Parameters>
int call_real(const char* name, Parameters... values) {
  return reinterpret_cast<int (*)(Parameters...)>(dlsym(RTLD_NEXT, name))(values...);
}

}  // namespace

extern "C" {

int nvrtcCompileProgram(void* program, int count, const char* const* given) {
  std::vector<std::string> options(given, given + count);
  bool has_lines = false;
  for (std::string& option : options) {
    const bool names_target =
        option.starts_with("-arch") || option.starts_with("--gpu-architecture") || option.starts_with("sm_");
    if (const std::size_t at = option.find("sm_"); names_target && at != std::string::npos)
      option.replace(at, 2, "compute");
    has_lines |=
        option == "-G" || option == "--device-debug" || option == "-lineinfo" || option == "--generate-line-info";
  }
  if (!has_lines) options.emplace_back("-lineinfo");
  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  return call_real(__func__, program, static_cast<int>(words.size()), words.data());
}

int nvrtcGetCUBINSize(void* program, std::size_t* bytes) { return call_real("nvrtcGetPTXSize", program, bytes); }
int nvrtcGetCUBIN(void* program, char* code) { return call_real("nvrtcGetPTX", program, code); }

}  // extern "C"
