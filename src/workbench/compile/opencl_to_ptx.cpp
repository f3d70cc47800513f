#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "core/disk_cache.hpp"
#include "core/fail.hpp"
#include "core/program.hpp"
#include "core/trace.hpp"
#include "gridstride/settings.hpp"
#include "workbench/compile/opencl_standards.hpp"
#include "workbench/compile/sim.hpp"

// No OpenCL driver need be present: clang compiles the kernel to PTX, and libclc supplies the built-in functions.
namespace gridstride::workbench {
namespace {

constexpr const char* how_to_install = "on Debian or Ubuntu, run `sudo apt install clang-19 libclc-19`";

// Those that kernels/builtins.cl supplies.
constexpr const char* extensions =
    "-cl-ext=+cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,+cl_khr_local_int32_base_atomics,"
    "+cl_khr_local_int32_extended_atomics,+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics,"
    "+cl_khr_subgroups,+__opencl_c_subgroups,+__opencl_c_generic_address_space,+__opencl_c_program_scope_global_"
    "variables,"
    "+__opencl_c_atomic_order_acq_rel,+__opencl_c_atomic_order_seq_cst";

// Clang's header asks for these, and no option of OpenCL C 3.0 sets them for this target.
constexpr std::array features{"-D__opencl_c_atomic_scope_device", "-D__opencl_c_atomic_scope_all_devices",
                              "-D__opencl_c_work_group_collective_functions"};

/// A file with no name, which is gone when it is closed.
class Scratch {
 public:
  explicit Scratch(std::string_view text = "") : file_(std::tmpfile()) {
    if (!file_ || std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size() ||
        std::fseek(file_.get(), 0, SEEK_SET) != 0) {
      fail(ErrorKind::file, "cannot write a temporary file for clang: {}", std::strerror(errno));
    }
  }

  int descriptor() const { return fileno(file_.get()); }

  std::string text() const {
    std::string text(std::max<off_t>(lseek(descriptor(), 0, SEEK_END), 0), '\0');
    text.resize(std::max<ssize_t>(pread(descriptor(), text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::unique_ptr<std::FILE, Close> file_;
};

std::string setting_or(std::string_view name, const char* otherwise) {
  const std::string value = setting(name);
  return value.empty() ? otherwise : value;
}

std::string run_clang(const Source& source, std::vector<std::string> words, const std::string& text) {
  const std::array streams{Scratch(text), Scratch(), Scratch()};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream)
    posix_spawn_file_actions_adddup2(&actions, streams[stream].descriptor(), stream);
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail(ErrorKind::device, "the simulator compiles OpenCL with {}, which cannot be run ({}); {}", words[0],
         std::strerror(error), how_to_install);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  std::string ptx = streams[STDOUT_FILENO].text();
  if (status != 0 || ptx.empty()) fail_to_compile(source, streams[STDERR_FILENO].text());
  return ptx;
}

}  // namespace

std::string compile_opencl_to_ptx(const Source& source, Optimised optimised) {
  const std::string library = setting_or("libclc", "/usr/lib/clc/nvptx64--nvidiacl.bc");
  struct stat facts{};
  if (stat(library.c_str(), &facts) != 0) {
    fail(ErrorKind::device, "the simulator needs libclc to compile OpenCL, and {} is missing; {}", library,
         how_to_install);
  }
  std::vector<std::string> words{setting_or("clang", "clang-19"),
                                 "-x",
                                 "cl",
                                 "-target",
                                 "nvptx64--nvidiacl",
                                 "-march=sm_80",
                                 "-Xclang",
                                 extensions,
                                 "-Xclang",
                                 "-mlink-builtin-bitcode",
                                 "-Xclang",
                                 library,
                                 "-fno-dwarf-directory-asm",
                                 "-fdebug-compilation-dir=.",
                                 "-fno-crash-diagnostics",
                                 "-w",
                                 "-S",
                                 "-o",
                                 "-",
                                 "-"};
  words.insert(words.end(), {optimised == Optimised::yes ? "-O2" : "-O0",
                             optimised == Optimised::yes ? "-gline-directives-only" : "-g"});
  // Even at -O0 the built-in functions would be inlined, and a read whose value they discard would vanish.
  if (optimised == Optimised::no) words.insert(words.end(), {"-Xclang", "-disable-llvm-passes"});
  std::string text;
  for (const char* part : {"builtins", "synchronization", "opencl_2", "opencl_2_atomics", "opencl_2_groups"})
    text += embedded_file(fmt::format("workbench/compile/kernels/{}.cl", part));
  text += source.text;

  std::string key = fmt::format("{} {}", facts.st_size, facts.st_mtime);
  for (const std::string& word : words) key += " " + word;
  const Stopwatch clock;
  std::string ptx = CacheEntry({key, text}).read_or_build([&] {
    std::string built;
    try_opencl_standards(source.text, [&](const std::string& standard) {
      std::vector<std::string> all = words;
      all.push_back(standard);
      if (standard.ends_with("3.0")) all.insert(all.end(), features.begin(), features.end());
      built = run_clang(source, all, text);
    });
    return built;
  });
  TraceWriter::compiled(clock.seconds());
  return ptx;
}

}  // namespace gridstride::workbench
