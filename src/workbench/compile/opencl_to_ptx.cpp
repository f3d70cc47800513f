#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "core/disk_cache.hpp"
#include "core/fail.hpp"
#include "core/process.hpp"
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
    "+__opencl_c_atomic_order_acq_rel,+__opencl_c_atomic_order_seq_cst,"
    "+__opencl_c_images,+__opencl_c_read_write_images,+__opencl_c_3d_image_writes,+cl_khr_3d_image_writes";

// Clang's header asks for these, and no option of OpenCL C 3.0 sets them for this target.
constexpr std::array features{"-D__opencl_c_atomic_scope_device", "-D__opencl_c_atomic_scope_all_devices",
                              "-D__opencl_c_work_group_collective_functions"};

std::string setting_or(std::string_view name, const char* otherwise) {
  const std::string value = setting(name);
  return value.empty() ? otherwise : value;
}

std::string run_clang(const Source& source, const std::vector<std::string>& words, const std::string& text) {
  ProgramResult clang = run_program(words, text, compile_time_limit());
  if (clang.start_error != 0) {
    fail(ErrorKind::device, "the simulator compiles OpenCL with {}, which cannot be run ({}); {}", words[0],
         std::strerror(clang.start_error), how_to_install);
  }
  if (clang.timed_out) fail_compile_time_limit(source.files[0].path);
  if (clang.status != 0 || clang.output.empty()) fail_to_compile(source, clang.errors);
  return std::move(clang.output);
}

}  // namespace

std::string compile_opencl_to_ptx(const Source& source, Optimised optimised, const std::vector<std::string>& flags) {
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
  words.insert(words.end(), flags.begin(), flags.end());
  words.insert(words.end(), {optimised == Optimised::yes ? "-O2" : "-O0",
                             optimised == Optimised::yes ? "-gline-directives-only" : "-g"});
  // Even at -O0 the built-in functions would be inlined, and a read whose value they discard would vanish.
  if (optimised == Optimised::no) words.insert(words.end(), {"-Xclang", "-disable-llvm-passes"});
  std::string text;
  for (const char* part : {"builtins", "synchronization", "opencl_2", "opencl_2_atomics", "opencl_2_groups"})
    text += embedded_file(fmt::format("workbench/compile/kernels/{}.cl", part));
  // These take a while to compile. A header might use them too.
  if (std::ranges::any_of(std::array{"image", "IMAGE", "sampler_t", "#include"},
                          [&](const char* word) { return source.text.find(word) != std::string::npos; }))
    text += embedded_file("workbench/compile/kernels/images.cl");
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
