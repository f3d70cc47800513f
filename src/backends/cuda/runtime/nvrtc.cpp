// Finds and loads NVRTC.

#include <glob.h>

#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "backends/cuda/runtime/api.hpp"
#include "backends/cuda/runtime/compiler.hpp"
#include "backends/cuda/runtime/symbols.hpp"
#include "gridstride/interop.hpp"
#include "gridstride/settings.hpp"

namespace gridstride::cuda {
namespace {

namespace fs = std::filesystem;

std::mutex named_mutex;
std::vector<std::string> named_folders;

/// A path as a pattern that matches only itself.
std::string literal(std::string_view path) {
  std::string pattern;
  for (const char letter : path) {
    if (std::string_view("*?[]{},\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

std::vector<std::string> matches(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

fs::path library_of(void* symbol) {
  Dl_info info{};
  dladdr(symbol, &info);
  return info.dli_fname;
}

/// Patterns for the folders of a toolkit, a conda environment and NVIDIA's wheels, the user's own choices first.
std::vector<std::string> likely_folders() {
  const std::string in_nvidia = "/{cu13,cuda_nvrtc}/lib";
  const std::string wheels = "/nvidia" + in_nvidia;
  const std::string packages = "/lib/python3*/{site,dist}-packages" + wheels;
  std::vector<std::string> folders;
  for (const std::string& folder : nvidia_folders()) folders.push_back(literal(folder) + in_nvidia);
  for (const auto& [variable, below] : {std::pair<const char*, std::string>{"CUDA_HOME", "/{lib64,lib}"},
                                        {"CUDA_PATH", "/{lib64,lib}"},
                                        {"VIRTUAL_ENV", packages},
                                        {"CONDA_PREFIX", "/lib"},
                                        {"CONDA_PREFIX", packages},
                                        {"HOME", "/.local" + packages}}) {
    if (const char* root = std::getenv(variable)) folders.push_back(literal(root) + below);
  }
  // Installed from a wheel, this library lies one or two folders below NVIDIA's.
  folders.push_back(literal(library_of(reinterpret_cast<void*>(&compiler)).parent_path().string()) + "/{..,../..}" +
                    wheels);
  folders.insert(folders.end(), {"/{usr/local,opt}/cuda*/lib64", "/usr/local" + packages});
  return folders;
}

void* open_library() {
  if (const std::string chosen = setting("nvrtc"); !chosen.empty()) {
    if (void* library = dlopen(chosen.c_str(), RTLD_NOW)) return library;
    fail(ErrorKind::device, "GRIDSTRIDE_NVRTC does not name a usable NVRTC: {}", dlerror());
  }
  // A driver cannot load code from a newer major version.
  const int newest = driver_version() / 1000 == 12 ? 12 : 13;
  for (int major = newest; major >= 12; --major) {
    const std::string name = fmt::format("libnvrtc.so.{}", major);
    if (void* library = dlopen(name.c_str(), RTLD_NOW)) return library;
    for (const std::string& folder : likely_folders()) {
      for (const std::string& path : matches(fmt::format("{}/{}", folder, name))) {
        if (void* library = dlopen(path.c_str(), RTLD_NOW)) return library;
      }
    }
  }
  fail(ErrorKind::device,
       "NVRTC, the CUDA compiler library, was not found; install the CUDA toolkit, or run `pip install {}`",
       newest == 12 ? "nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12 nvidia-cuda-nvcc-cu12 nvidia-cuda-cccl-cu12"
                    : "nvidia-cuda-nvrtc nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl");
}

struct Loaded {
  Nvrtc calls;
  const char* (*error_text)(int) = nullptr;
  CompilerInfo info;
};

Loaded load() {
  void* library = open_library();
  Loaded loaded;
#define GRIDSTRIDE_BIND(name, ...) bind(loaded.calls.name, library);
  GRIDSTRIDE_NVRTC_CALLS(GRIDSTRIDE_BIND)
#undef GRIDSTRIDE_BIND
  loaded.error_text = reinterpret_cast<const char* (*)(int)>(dlsym(library, "nvrtcGetErrorString"));
  loaded.calls.nvrtcVersion.unchecked(&loaded.info.major, &loaded.info.minor);

  // The real name holds the patch level, which nvrtcVersion leaves out.
  const fs::path path = fs::weakly_canonical(library_of(reinterpret_cast<void*>(loaded.error_text)));
  loaded.info.library = path;
  // NVRTC opens its built-ins by bare name, which fails outside the loader's path unless they are already open.
  const std::string folder = path.parent_path();
  dlopen(fmt::format("{}/libnvrtc-builtins.so.{}.{}", folder, loaded.info.major, loaded.info.minor).c_str(), RTLD_NOW);

  const auto headers = matches(literal(folder) + "/{..,../targets/*,../../cuda_runtime,../..}/include/cuda_fp16.h");
  if (!headers.empty()) loaded.info.include_dir = fs::path(headers.front()).parent_path().lexically_normal();
  return loaded;
}

const Loaded& loaded() {
  static const Loaded once = load();
  return once;
}

}  // namespace

std::vector<std::string> nvidia_folders() {
  const std::scoped_lock lock(named_mutex);
  return named_folders;
}

const Nvrtc& nvrtc() { return loaded().calls; }

const CompilerInfo& compiler() { return loaded().info; }

void report_nvrtc_failure(const char* call, int result) {
  fail(ErrorKind::compile, "{} failed: {}", call, loaded().error_text(result));
}

}  // namespace gridstride::cuda

void gridstride::add_nvidia_folder(const std::string& path) {
  const std::scoped_lock lock(cuda::named_mutex);
  cuda::named_folders.push_back(path);
}
