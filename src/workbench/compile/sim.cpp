#include "workbench/compile/sim.hpp"

#include <algorithm>
#include <cstring>

#include "core/fail.hpp"
#include "gridstride/plot.hpp"
#include "workbench/compile/cuda.hpp"
#include "workbench/compile/subscripts.hpp"

namespace gridstride::workbench {
namespace {

constexpr const char* default_target = "compute_90a";

/// "float" from "__global const float* __restrict__".
std::string element_type(std::string type) {
  std::replace(type.begin(), type.end(), '*', ' ');
  type = " " + type.substr(0, type.find('[')) + " ";
  for (const std::string word : {"const", "volatile", "restrict", "__restrict", "__restrict__", "global", "__global",
                                 "local", "__local", "constant", "__constant"}) {
    for (std::size_t at = 0; (at = type.find(" " + word + " ")) != std::string::npos;) type.erase(at, word.size() + 1);
  }
  type.erase(type.find_last_not_of(' ') + 1);
  return type.erase(0, 1);
}

sim::Layout layout_of(const Parameter& parameter, std::int64_t fallback_bytes) {
  const std::int64_t bytes = parameter.element_bytes > 0 ? parameter.element_bytes : fallback_bytes;
  return {parameter.name, element_type(parameter.type), element_kind(parameter.dtype, bytes), bytes};
}

sim::Launch::Buffer buffer_of(const BoundArray& given) {
  const Array& array = given.array;
  return {.layout = layout_of(given.parameter, size_of(array.dtype())),
          .bytes = {static_cast<std::byte*>(array.data()), static_cast<std::size_t>(array.bytes())},
          .unset = given.unwritten,
          .read_only = given.parameter.read_only};
}

SimProgram compile_and_decode(const Source& source, Optimised optimised) {
  CompiledCuda compiled;
  if (source.language == Language::opencl) {
    compiled = {.ptx = compile_opencl_to_ptx(source, optimised), .entry = source.signature.name};
  } else {
    const std::string& chosen = source.recipe.options.architecture;
    compiled = compile_cuda(source, chosen.empty() ? default_target : "compute" + chosen.substr(chosen.find('_')),
                            {optimised == Optimised::yes ? "-lineinfo" : "-G"});
  }
  const auto lines = source.language == Language::ptx ? sim::LineNumbers::of_ptx : sim::LineNumbers::of_source;
  return {sim::decode(compiled.ptx, compiled.entry, lines), compiled.symbols, compiled.warnings};
}

SimProgram compile_with_subscript_checks(const Source& source) {
  CheckedSubscripts checked = check_subscripts(source);
  if (checked.arrays.empty()) return compile_and_decode(source, Optimised::no);
  Source rewritten = source;
  rewritten.text = std::move(checked.text);
  try {
    SimProgram program = compile_and_decode(rewritten, Optimised::no);
    program.code.subscripted = std::move(checked.arrays);
    return program;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::compile) throw;
  }
  // Subscripts are found with no compiler, so a macro can make a declaration look like one.
  SimProgram program = compile_and_decode(source, Optimised::no);
  program.lacks_subscript_checks = true;
  return program;
}

}  // namespace

SimProgram compile_for_sim(const Source& source, Optimised optimised) {
  SimProgram program = optimised == Optimised::no && source.language != Language::ptx
                           ? compile_with_subscript_checks(source)
                           : compile_and_decode(source, optimised);
  if (source.language != Language::ptx) restore_shapes(program.code, source);

  // A compiler may have put its working directory in front of the name.
  const auto file = std::find_if(source.files.rbegin(), source.files.rend() - 1, [&](const SourceFile& candidate) {
    const std::string name = printable(candidate.path);
    return program.code.file == name || program.code.file.ends_with("/" + name);
  });
  program.code.file = file->path;
  return program;
}

const std::string& text_of(const Source& source, const SimProgram& program) {
  return std::find_if(source.files.begin(), source.files.end(),
                      [&](const SourceFile& file) { return file.path == program.code.file; })
      ->text;
}

void check_sim_launch(const Signature& signature, const KernelLaunch& launch) {
  check_launch(launch.grid, launch.block, sim::limits);
  if (signature.required_block) check_required_block(*signature.required_block, launch);
  if (signature.most_threads && launch.block.count() > *signature.most_threads) {
    fail(ErrorKind::argument, "a block of {} threads is over this kernel's limit of {}, set by its __launch_bounds__",
         launch.block.count(), *signature.most_threads);
  }
}

sim::Launch sim_launch(const Source& source, const SimProgram& program, const KernelLaunch& launch,
                       const Binding& binding, std::optional<double> timeout_seconds, const std::stop_token& stop) {
  sim::Launch out{.grid = launch.grid,
                  .block = launch.block,
                  .shared_bytes = launch.shared_bytes,
                  .stop = stop,
                  .is_opencl = source.language == Language::opencl};
  out.source = text_of(source, program);
  if (timeout_seconds) out.timeout_seconds = *timeout_seconds;
  for (const BoundArray& given : binding.arrays) out.buffers.push_back(buffer_of(given));
  for (const BoundArray& given : binding.variables) {
    const auto symbol = program.symbols.find(given.parameter.name);
    out.buffers.emplace_back(buffer_of(given)).symbol =
        symbol == program.symbols.end() ? given.parameter.name : symbol->second;
  }
  for (const PackedArgument& packed : binding.packed) {
    sim::Launch::Argument& argument = out.arguments.emplace_back();
    argument.bytes = packed.bytes;
    argument.shared_bytes = packed.local_bytes;
    const auto put = [&](std::int64_t offset, std::uint64_t bits) {
      std::memcpy(&argument.bytes[offset], &bits, sizeof bits);
    };
    if (packed.sampler) put(0, packed.sampler->opencl_bits());
    for (const auto& [offset, array, texture] : packed.addresses) {
      if (!texture) {
        argument.pointers.push_back({offset, array});
        continue;
      }
      out.textures.emplace_back(*texture).buffer = array;
      out.buffers[array].layout = texture->image.layout(out.buffers[array].layout.name);
      put(offset, out.textures.size());
    }
  }
  for (std::size_t index = 0; index < source.placements.size(); ++index) {
    const Parameter& parameter = source.signature.parameters[index];
    if (parameter.kind == Parameter::Kind::local)
      out.arguments[source.placements[index].position].shared = layout_of(parameter, 0);
  }
  return out;
}

}  // namespace gridstride::workbench
