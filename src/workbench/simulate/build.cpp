#include "workbench/simulate/build.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <fstream>

#include "core/disk_cache.hpp"
#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/process.hpp"
#include "gridstride/io.hpp"

namespace gridstride::workbench {
namespace {

using Words = std::vector<std::string>;

/// A header, and the library that a program which includes it is linked to without being told.
constexpr std::pair<std::string_view, const char*> implied_libraries[] = {
    {"/CL/cl.h", "-lOpenCL"}, {"/cublas_api.h", "-lcublas"},       {"/include/cuda.h", "-lcuda"},
    {"/nvrtc.h", "-lnvrtc"},  {"/cuda_runtime_api.h", "-lcudart"}, {"/omp.h", "-lgomp"}};

struct Object {
  fs::path path;
  Words inputs;
  std::string log;
  bool failed = false;
};

std::string joined(const Words& words) {
  std::string text;
  for (const std::string& word : words) text += word + '\n';
  return text;
}

bool is_cuda(const std::string& source) { return source.ends_with(".cu"); }

bool is_for_linker(const std::string& flag) {
  return (flag.starts_with("-l") && flag != "-lineinfo") || flag.starts_with("-L") || flag.ends_with(".a") ||
         flag.ends_with(".o") || flag.ends_with(".so");
}

/// The files after the colon in a rule for make.
Words prerequisites(std::string_view rule) {
  Words files{""};
  for (std::size_t at = rule.find(": ") + 1; at != 0 && at < rule.size(); ++at) {
    const bool is_escaped = rule[at] == '\\' || rule.substr(at).starts_with("$$");
    if (is_escaped && ++at == rule.size()) break;
    if (rule[at] != '\n' && (is_escaped || std::isspace(static_cast<unsigned char>(rule[at])) == 0)) {
      files.back() += rule[at];
    } else if (!files.back().empty()) {
      files.emplace_back();
    }
  }
  std::erase(files, "");
  return files;
}

/// What the host's compiler makes of nvcc's flags.
Words host_flags(const Words& flags, bool is_c) {
  Words kept;
  for (const std::string& flag : flags) {
    if (flag.starts_with("-Xcompiler=")) kept.push_back(flag.substr(flag.find('=') + 1));
    const bool is_other_language = flag.starts_with("-std=") && (flag.find("++") == std::string::npos) != is_c;
    const bool is_shared = flag.size() > 2 && flag[0] == '-' &&
                           std::string_view("DIUOWfm").find(flag[1]) != std::string_view::npos &&
                           !flag.starts_with("-fmad") && !flag.starts_with("-ftz") && !flag.starts_with("-maxr");
    if (is_shared || flag == "-pthread" || (flag.starts_with("-std=") && !is_other_language)) kept.push_back(flag);
  }
  return kept;
}

/// `subject` is what a message calls the input. All that the compiler printed is in the result's `errors`.
ProgramResult run_compiler(const Words& words, std::string_view subject) {
  ProgramResult result = run_program(words, "", compile_time_limit());
  if (result.timed_out) fail_compile_time_limit(subject);
  if (result.start_error != 0) {
    fail(ErrorKind::device,
         "cannot run {}: {}; on Debian or Ubuntu, `sudo apt install g++` installs the host's compilers", words[0],
         std::strerror(result.start_error));
  }
  result.errors.insert(0, result.output);
  return result;
}

/// A first entry lists the files that the source included. Their contents then name the entry that holds the object.
Object compile(const Words& command, const fs::path& output) {
  const std::string key = fs::current_path().string() + '\n' + joined(command);
  const auto entry_for = [&](const Words& inputs, std::string_view part) {
    std::string digests;
    for (const std::string& input : inputs) digests += digest_of(contents_of(input));
    return CacheEntry({key, digests, part});
  };
  const CacheEntry rule({key, "rule"});
  Object object{output, prerequisites(rule.read().value_or(""))};
  if (const auto stored = object.inputs.empty() ? std::nullopt : entry_for(object.inputs, "object").read()) {
    const std::size_t end_of_log = stored->find('\0');
    object.log = stored->substr(0, end_of_log);
    std::ofstream(output, std::ios::binary) << std::string_view(*stored).substr(end_of_log + 1);
    return object;
  }

  Words words = command;
  words.insert(words.end(), {"-MD", "-MF", output.string() + ".d", "-o", output});
  const auto started = fs::file_time_type::clock::now();
  ProgramResult compiled = run_compiler(words, command.back());
  object.failed = compiled.status != 0;
  object.log = std::move(compiled.errors);
  std::erase(object.log, '\0');
  object.inputs = prerequisites(contents_of(output.string() + ".d"));
  // A file that was saved during the build may not be the one that was compiled.
  const auto is_newer = [&](const std::string& input) {
    std::error_code absent;
    return fs::last_write_time(input, absent) > started || absent;
  };
  if (object.failed || std::ranges::any_of(object.inputs, is_newer)) return object;
  rule.write(contents_of(output.string() + ".d"));
  entry_for(object.inputs, "object").write(object.log + '\0' + contents_of(output));
  return object;
}

void check_source(const std::string& source) {
  const std::string extension = fs::path(source).extension();
  std::error_code absent;
  if (!fs::is_regular_file(source, absent))
    fail(ErrorKind::file, "cannot read {}: there is no such file; a command to run goes after --", source);
  if (extension == ".cu" || extension == ".c" || extension == ".cpp" || extension == ".cc" || extension == ".cxx")
    return;
  fail(ErrorKind::argument, "{} is not a .cu, .c or .cpp file; {}", source,
       extension == ".py"   ? "run a script as `gridstride simulate -- python SCRIPT`"
       : extension == ".cl" ? "name the host program that loads it, or check the kernel alone with `gridstride explain`"
                            : "a program that is built already goes after --");
}

[[noreturn]] void fail_to_build(std::string log) {
  log.erase(log.find_last_not_of('\n') + 1);
  if (log.find("undefined reference to `main'") != std::string::npos) {
    fail(ErrorKind::compile,
         "the program has no main function; `gridstride explain` checks a kernel that has no host code");
  }
  const bool lacks_library = log.find("undefined reference to `cu") != std::string::npos;
  fail(ErrorKind::compile, "the program does not build:\n{}{}", log,
       lacks_library ? "\nnote: of NVIDIA's libraries, only the runtime, the driver and cuBLAS's products are "
                       "simulated; other calls need a GPU"
                     : "");
}

}  // namespace

fs::path build_program(const SimulateOptions& options, const sim::GpuModel& gpu, const fs::path& folder) {
  std::ranges::for_each(options.sources, check_source);
  const auto cuda_sources = std::ranges::count_if(options.sources, is_cuda);
  const std::optional<Toolkit> toolkit = cuda_sources > 0 ? Toolkit::required() : Toolkit::find();
  Words flags;
  Words link_flags;
  for (const std::string& flag : options.compiler_flags) (is_for_linker(flag) ? link_flags : flags).push_back(flag);
  Words cuda_flags = flags;
  // Several files may call each other's device functions. Extended lambdas only allow more.
  if (cuda_sources > 1) cuda_flags.emplace_back("-rdc=true");
  cuda_flags.emplace_back("--extended-lambda");

  std::vector<Object> objects(options.sources.size());
  parallel_for(std::ssize(objects), [&](std::int64_t index, int) {
    const std::string& source = options.sources[index];
    Words command = is_cuda(source) ? toolkit->command(cuda_flags, gpu) : host_flags(flags, source.ends_with(".c"));
    if (!is_cuda(source)) command.insert(command.begin(), {source.ends_with(".c") ? "gcc" : "g++", "-g1"});
    if (!is_cuda(source) && toolkit) std::ranges::copy(toolkit->host_flags(), std::back_inserter(command));
    command.insert(command.end(), {"-c", source.starts_with('-') ? "./" + source : source});
    objects[index] = compile(command, folder / fmt::format("{}.o", index));
  });

  std::string log;
  std::string digests;
  Words inputs;
  // A library of the user's may change without a trace here.
  const bool can_be_cached = link_flags.empty();
  for (const Object& object : objects) {
    if (object.failed) fail_to_build(object.log);
    log += object.log;
    digests += digest_of(contents_of(object.path));
    inputs.push_back(object.path);
    for (const auto& [header, library] : implied_libraries) {
      if (std::ranges::any_of(object.inputs,
                              [&, name = header](const std::string& input) { return input.ends_with(name); }))
        link_flags.emplace_back(library);
    }
  }
  if (!log.empty() && options.show_compiler_output != nullptr) options.show_compiler_output(log);

  Words link = cuda_sources > 0 ? toolkit->command(cuda_flags, gpu) : host_flags(flags, false);
  if (cuda_sources == 0) link.insert(link.begin(), "g++");
  if (cuda_sources == 0 && toolkit)
    link.insert(link.end(), {"-L", toolkit->folder / "lib64", "-Wl,-rpath=" + (toolkit->folder / "lib64").string()});
  const CacheEntry entry({joined(link), joined(link_flags), digests});
  fs::path program = folder / fs::path(options.sources[0]).stem().concat(".bin");
  if (const auto stored = can_be_cached ? entry.read() : std::nullopt) {
    write_file(program, *stored);
    fs::permissions(program, fs::perms::owner_all);
    return program;
  }
  link.insert(link.end(), inputs.begin(), inputs.end());
  link.insert(link.end(), link_flags.begin(), link_flags.end());
  link.insert(link.end(), {"-o", program});
  if (const ProgramResult linked = run_compiler(link, "the program"); linked.status != 0) fail_to_build(linked.errors);
  if (can_be_cached) entry.write(contents_of(program));
  return program;
}

}  // namespace gridstride::workbench
