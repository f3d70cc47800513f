#include "workbench/compile/cuda.hpp"

#include <algorithm>
#include <optional>

#include "backends/cuda/runtime/compiler.hpp"
#include "core/disk_cache.hpp"
#include "core/fail.hpp"
#include "core/trace.hpp"
#include "gridstride/plot.hpp"
#include "workbench/isolate/compiling.hpp"
#include "workbench/parse/ptx_source.hpp"
#include "workbench/parse/tokens.hpp"

namespace gridstride::workbench {
namespace {

using Fields = std::vector<std::string>;

/// Each field follows its length and a colon.
std::string pack(const Fields& fields) {
  std::string bytes;
  for (const std::string& field : fields) bytes += fmt::format("{}:{}", field.size(), field);
  return bytes;
}

Fields unpack(const std::string& bytes) {
  Fields fields;
  for (std::size_t at = 0; at < bytes.size(); at += fields.back().size()) {
    const std::size_t length = std::strtoull(&bytes[at], nullptr, 10);
    at = bytes.find(':', at) + 1;
    fields.push_back(bytes.substr(at, length));
  }
  return fields;
}

/// nvcc's default, since C++20 warns of the `volatile` arithmetic in many older kernels.
std::string standard_of(const std::string& text) {
  const Tokens code = tokenize(text);
  return holds(code, "concept") || holds(code, "requires") || holds(code, "consteval") ? "-std=c++20" : "-std=c++17";
}

/// A kernel may share its name with a function, as `max` does, so only a template is asked for by name.
/// Any other is the one that was kept.
std::string entry_of(const Source& source, const cuda::Compiled& compiled) {
  const std::string& name = source.signature.name;
  if (name.ends_with('>')) return compiled.mangled_names.back();
  const std::string bare_name = name.substr(name.rfind(':') + 1);
  const std::string& ptx = compiled.ptx;
  for (std::size_t at = ptx.find(".entry "); at != std::string::npos; at = ptx.find(".entry ", at)) {
    at = ptx.find(' ', at) + 1;
    std::string entry = ptx.substr(at, ptx.find('(', at) - at);
    if (entry.find(bare_name) != std::string::npos) return entry;
  }
  fail(ErrorKind::compile, "the compiler left out {}; is it under an #if that this device does not meet?", name);
}

cuda::CompileRequest request_for(const Source& source, const std::string& target, const Fields& options) {
  // Host code is gone by now, so what has no mark, such as a constant table, can only be meant for the device.
  // For the same reason, warning 177 would call a static kernel unused.
  cuda::CompileRequest request{
      .source = source.text,
      .file_name = printable(source.files[0].path),
      .options = {"-arch=" + target, standard_of(source.text), "-default-device", "-diag-suppress=177"}};
  if (const std::string& folder = cuda::compiler().include_dir; !folder.empty()) {
    // NVIDIA's wheels for CUDA 12 each have a folder of their own.
    for (const char* beside : {"", "/cccl", "/../../cuda_cccl/include", "/../../cuda_nvcc/include"}) {
      request.options.push_back("-I" + folder + beside);
    }
  }
  request.options.insert(request.options.end(), options.begin(), options.end());
  for (const Parameter& parameter : source.signature.parameters) {
    // NVRTC cannot take the address of a managed variable, which goes by its plain name.
    const bool is_managed = parameter.type.find("__managed__") != std::string::npos;
    if (parameter.kind == Parameter::Kind::variable && !is_managed) request.names.push_back("&" + parameter.name);
  }
  if (source.signature.name.ends_with('>')) request.names.push_back(source.signature.name);
  return request;
}

}  // namespace

CompiledCuda compile_cuda(const Source& source, const std::string& target, const Fields& options) {
  if (source.language == Language::ptx) return {.ptx = source.text, .entry = source.signature.name};

  const Stopwatch clock;
  const cuda::CompileRequest request = request_for(source, target, options);
  const cuda::CompilerInfo& compiler = cuda::compiler();
  const std::string version = fmt::format("{} {}.{}", compiler.library, compiler.major, compiler.minor);
  const CacheEntry entry({"a user's kernel", version, request.source, pack(request.options), pack(request.names)});
  const Fields fields = unpack(entry.read_or_build([&] {
    const cuda::Compiled compiled = compile_within_limit(request);
    if (!compiled.succeeded) fail_to_compile(source, compiled.log);
    Fields built{compiled.ptx, compiled.cubin, tidy_log(compiled.log), entry_of(source, compiled)};
    built.insert(built.end(), compiled.mangled_names.begin(), compiled.mangled_names.end());
    return pack(built);
  }));
  TraceWriter::compiled(clock.seconds());

  CompiledCuda result{.ptx = fields.at(0), .cubin = fields.at(1), .entry = fields.at(3), .warnings = fields.at(2)};
  for (const Parameter& parameter : source.signature.parameters) {
    if (parameter.kind == Parameter::Kind::variable) result.symbols[parameter.name] = parameter.name;
  }
  for (std::size_t i = 0; i < request.names.size(); ++i) {
    if (request.names[i].starts_with('&')) result.symbols[request.names[i].substr(1)] = fields.at(4 + i);
  }
  // The signature was read with no compiler. Launching with another layout would pass garbage.
  if (ptx_parameter_bytes(result.ptx, result.entry) != source.parameter_bytes) {
    fail(ErrorKind::type, "cannot tell how the parameters of {} are laid out; give them plainer types",
         source.signature.text);
  }
  return result;
}

}  // namespace gridstride::workbench
