#include "workbench/simulate/toolkit.hpp"

#include <dlfcn.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/disk_cache.hpp"
#include "core/embedded.hpp"
#include "core/fail.hpp"
#include "core/library_folder.hpp"
#include "gridstride/settings.hpp"
#include "gridstride/simulate.hpp"

namespace gridstride::workbench {
namespace {

constexpr std::string_view headers_in = "workbench/simulate/assets/";
constexpr int layout_version = 1;

/// A header that is found before the toolkit's own, and includes that. The others are found only if nothing else is.
struct Wrapper {
  std::string_view asset;
  const char* header;
};

constexpr Wrapper wrappers[] = {{"cuda_runtime.h", "cuda_runtime.h"}, {"host_runtime.h", "crt/host_runtime.h"}};

/// The stand-in runtime has the structures of CUDA 13, which differ from those before.
bool is_cuda_13(const fs::path& nvcc) {
  std::error_code absent;
  const fs::path real = fs::canonical(nvcc, absent);
  if (absent || access(real.c_str(), X_OK) != 0) return false;
  std::ifstream header(real.parent_path().parent_path() / "include/cuda_runtime_api.h");
  for (std::string line; std::getline(header, line);) {
    if (line.starts_with("#define CUDART_VERSION")) return line.find(" 13") != std::string::npos;
  }
  return false;
}

/// The user's own choices come first, then the wheels that were installed with gridstride's.
std::vector<fs::path> likely_compilers() {
  const std::string in_wheels = "nvidia/cu13/bin/nvcc";
  std::vector<fs::path> paths;
  const auto add_matches = [&](const fs::path& folder, const std::string& pattern) {
    std::string literal;
    for (const char letter : folder.string())
      literal += std::string_view("*?[\\").find(letter) != std::string_view::npos ? std::string{'\\', letter}
                                                                                  : std::string{letter};
    glob_t found{};
    glob((literal + "/" + pattern).c_str(), 0, nullptr, &found);
    paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
  };
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable)) paths.push_back(fs::path(root) / "bin/nvcc");
  }
  paths.push_back(library_folder().parent_path() / in_wheels);
  const char* const search = std::getenv("PATH");
  for (std::string_view rest = search != nullptr ? search : ""; !rest.empty();) {
    const std::string_view folder = rest.substr(0, rest.find(':'));
    paths.push_back(fs::path(folder) / "nvcc");
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* root = std::getenv(variable)) add_matches(root, "lib/python3*/site-packages/" + in_wheels);
  }
  add_matches(library_folder(), "venv-simulate/lib/python3*/site-packages/" + in_wheels);
  if (const char* home = std::getenv("HOME")) add_matches(home, ".local/lib/python3*/site-packages/" + in_wheels);
  add_matches("/usr/local", "cuda*/bin/nvcc");
  add_matches("/opt", "cuda*/bin/nvcc");
  return paths;
}

void put_file(const fs::path& path, std::string_view text) {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << text << std::flush))
    fail(ErrorKind::file, "cannot write {}", path.string());
}

/// A change here needs a new `layout_version`, or the folders in users' caches would stay as they are.
void lay_out(const fs::path& folder, const fs::path& real, const fs::path& shims) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (!file.name.starts_with(headers_in) || !file.name.ends_with(".h")) continue;
    const std::string_view name = file.name.substr(headers_in.size());
    const auto* const wrapper = std::ranges::find(wrappers, name, &Wrapper::asset);
    put_file(wrapper != std::end(wrappers) ? folder / "before/include" / wrapper->header : folder / "after" / name,
             file.text);
  }
  for (const char* name : {"sm_11_atomic_functions.h", "sm_12_atomic_functions.h", "sm_13_double_functions.h"})
    put_file(folder / "after" / name, "#include <cuda_runtime.h>\n");
  for (const char* name : {"cutil_inline.h", "cutil_inline_runtime.h"})
    put_file(folder / "after" / name, "#include <cutil.h>\n");

  // The linker takes a script in place of a library.
  const auto script = [&](const char* name, const char* shim, const std::string& more = "") {
    put_file(folder / "lib64" / name, fmt::format("INPUT(\"{}\"{})\n", (shims / shim).string(), more));
  };
  script("libcudart.so", "libcudart.so.13");
  script("libcudart_static.a", "libcudart.so.13");
  script("libcuda.so", "libcuda.so.1");
  script("libcublas.so", "libcublas.so.13");
  script("libcublasLt.so", "libcublas.so.13");
  for (const char* name : {"bin", "include", "nvvm"}) fs::create_directory_symlink(real / name, folder / name);
  const fs::path libraries = real / (fs::exists(real / "lib64") ? "lib64" : "lib");
  if (fs::exists(libraries / "libnvrtc.so.13"))
    script("libnvrtc.so", "libgridstride-nvrtc.so", fmt::format(" \"{}\"", (libraries / "libnvrtc.so.13").string()));
  std::error_code absent;
  for (const fs::directory_entry& library : fs::directory_iterator(libraries, absent)) {
    const std::string name = library.path().filename();
    const bool is_nvrtc = name.starts_with("libnvrtc") && name.find(".so.") != std::string::npos;
    if (is_nvrtc || name == "libcudadevrt.a" || name == "libculibos.a")
      fs::create_symlink(library, folder / "lib64" / name);
  }
}

/// It is made once, under another name, so that the compilers of a parallel build each see all of it or nothing.
fs::path stand_in_folder(const fs::path& nvcc) {
  const fs::path real = nvcc.parent_path().parent_path();
  const fs::path shims = shims_folder();
  std::string headers;
  for (const EmbeddedFile& file : embedded_files()) headers += file.name.starts_with(headers_in) ? file.text : "";
  const std::string name =
      "toolkit-" + digest_of(fmt::format("{}\n{}\n{}\n{}", layout_version, real.string(), shims.string(), headers));
  std::error_code failed;
  fs::path parent = cache_folder();
  if (!parent.empty()) fs::create_directories(parent, failed);
  if (parent.empty() || access(parent.c_str(), W_OK) != 0) {
    parent = fs::temp_directory_path() / fmt::format("gridstride-{}", getuid());
    fs::create_directory(parent);
    // This fails if another user has made the folder, whose libraries must then not be linked.
    fs::permissions(parent, fs::perms::owner_all);
  }
  fs::path folder = fs::absolute(parent) / name;
  if (fs::exists(folder / "lib64/libcudart.so")) return folder;
  const fs::path draft = fmt::format("{}.{}.draft", folder.string(), gettid());
  fs::remove_all(draft);
  lay_out(draft, real, shims);
  // A cleaner of temporary files may have left the folders without their files.
  if (fs::exists(folder) && !fs::exists(folder / "lib64/libcudart.so")) fs::remove_all(folder, failed);
  fs::rename(draft, folder, failed);
  fs::remove_all(draft, failed);
  return folder;
}

/// The number of words that an option takes up, if the simulator makes its choice instead; or 0.
int overridden(const std::string& word) {
  for (const std::string_view name :
       {"-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code", "-cudart", "--cudart"}) {
    if (word == name) return 2;
    if (word.starts_with(name) && word[name.size()] == '=') return 1;
  }
  return word == "-dlto" || word == "--dlink-time-opt" ? 1 : 0;
}

}  // namespace

fs::path shims_folder() {
  fs::path folder = library_folder() / "gridstride-shims";
  if (!fs::exists(folder / "libcudart.so.13"))
    fail(ErrorKind::device, "the libraries that stand in for CUDA's are not in {}; build or install gridstride again",
         folder.string());
  return folder;
}

std::optional<Toolkit> Toolkit::find() {
  const std::string chosen = setting("nvcc");
  for (const fs::path& path : chosen.empty() ? likely_compilers() : std::vector<fs::path>{chosen}) {
    if (is_cuda_13(path)) return Toolkit{fs::canonical(path), stand_in_folder(fs::canonical(path))};
  }
  return std::nullopt;
}

Toolkit Toolkit::required() {
  if (std::optional<Toolkit> toolkit = find()) return std::move(*toolkit);
  if (const std::string chosen = setting("nvcc"); !chosen.empty())
    fail(ErrorKind::device, "GRIDSTRIDE_NVCC names {}, which is not the nvcc of CUDA 13", chosen);
  fail(ErrorKind::device,
       "building CUDA needs the nvcc of CUDA 13, and none was found; install the toolkit, or run `pip install "
       "'cuda-toolkit[nvcc,cccl]==13.0.*'`");
}

std::vector<std::string> Toolkit::host_flags() const {
  return {"-I" + (folder / "before/include").string(),
          "-I" + (folder / "include").string(),
          "-isystem",
          folder / "include/cccl",
          "-idirafter",
          folder / "after"};
}

std::vector<std::string> Toolkit::command(const std::vector<std::string>& arguments, const sim::GpuModel& gpu) const {
  const std::string libraries = folder / "lib64";
  std::vector<std::string> words{nvcc, "-L" + libraries, "-I" + (folder / "before/include").string()};
  std::string target = fmt::format("compute_{}{}", gpu.major, gpu.minor);
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const int dropped = overridden(arguments[index]);
    if (dropped == 0)
      words.push_back(arguments[index] == "-cubin" || arguments[index] == "--cubin" ? "-fatbin" : arguments[index]);
    if (dropped == 2 && index + 1 < arguments.size()) ++index;
    if (dropped > 0 && target == "compute_90" && arguments[index].find("_90a") != std::string::npos) target += "a";
  }
  const auto has = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find_first_of(arguments, names) != arguments.end();
  };
  words.insert(words.end(), {"-gencode", fmt::format("arch={0},code={0}", target), "-cudart", "shared", "-isystem",
                             folder / "after", "-Xlinker", "-rpath=" + libraries});
  if (!has({"-G", "--device-debug", "-lineinfo", "--generate-line-info"})) words.emplace_back("-lineinfo");
  if (!has({"-g", "--debug"})) words.emplace_back("-Xcompiler=-g1");
  return words;
}

}  // namespace gridstride::workbench

gridstride::NvccCommand gridstride::nvcc_for_simulator(const std::vector<std::string>& arguments) {
  const auto toolkit = workbench::Toolkit::required();
  return {toolkit.command(arguments, sim::GpuModel::named(setting("gpu"))), toolkit.folder};
}
