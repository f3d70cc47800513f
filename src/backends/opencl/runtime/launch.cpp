#include "backends/opencl/runtime/launch.hpp"

#include "backends/opencl/runtime/runtime.hpp"
#include "core/disk_cache.hpp"
#include "core/fail.hpp"
#include "core/trace.hpp"

namespace gridstride::opencl {
namespace {

void set_arguments(cl::Kernel& kernel, const Arguments& arguments, const Stream& stream) {
  using Kind = Arguments::Entry::Kind;
  cl_uint next = 0;
  for (const Arguments::Entry& entry : arguments.entries()) {
    if (entry.kind != Kind::array) {
      kernel.setArg(next++, entry.bytes, entry.kind == Kind::local ? nullptr : arguments.value(entry));
      continue;
    }
    if (entry.buffer != nullptr) entry.buffer->note_use(stream);
    void* const memory = entry.buffer != nullptr ? entry.buffer->handle() : nullptr;
    kernel.setArg(next++, sizeof(cl_mem), static_cast<const void*>(&memory));
    kernel.setArg(next++, cl_long{entry.offset});
  }
}

cl::NDRange range_of(const Dim3& size) {
  return {static_cast<std::size_t>(size.x), static_cast<std::size_t>(size.y), static_cast<std::size_t>(size.z)};
}

}  // namespace

cl::Program Accelerator::build(const std::string& source, const std::string& options, const std::string& file_name) {
  // PoCL has a disk cache of its own, and asking it for a binary makes it compile every kernel a second time.
  const bool cached = !info().version.starts_with("Portable Computing Language");
  const CacheEntry entry({source, options, info().name, info().version});
  if (const auto binary = cached ? entry.read() : std::nullopt) {
    try {
      cl::Program program(context(), {handle_}, cl::Program::Binaries{{binary->begin(), binary->end()}});
      program.build(options.c_str());
      return program;
    } catch (const cl::Error&) {  // NOLINT(bugprone-empty-catch): a binary that the driver refuses is built anew.
    }
  }
  return checked([&] {
    cl::Program program(context(), source);
    const int result = clBuildProgram(program(), 1, &handle_(), options.c_str(), nullptr, nullptr);
    if (result != CL_SUCCESS) {
      fail(ErrorKind::compile, "clBuildProgram failed on {} ({}):\n{}", file_name, error_name(result),
           program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(handle_));
    }
    if (cached) {
      const auto binary = program.getInfo<CL_PROGRAM_BINARIES>().at(0);
      entry.write({reinterpret_cast<const char*>(binary.data()), binary.size()});
    }
    return program;
  });
}

Function Accelerator::function(const Program& program, std::string_view name) {
  return functions_.get(program.key().append(1, '\0').append(name), [&] {
    const Stopwatch watch;
    const cl::Program& built = programs_.get(program.key(), [&] {
      // Some drivers print a count of the warnings to standard error, and the library must not print.
      const std::string options =
          fmt::format("-cl-std=CL1.2 -w -DNVIDIA_ARCH={}{}", properties_.nvidia_arch,
                      properties_.rounds_divide_and_sqrt ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
      return build(program.source(), options, program.file);
    });
    const Function found = checked([&] {
      const cl::Kernel kernel(built, std::string(name).c_str());
      const auto threads = static_cast<std::int64_t>(kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(handle_));
      return Function{new LoadedKernel(kernel), threads};
    });
    TraceWriter::compiled(watch.seconds());
    return found;
  });
}

const Properties& properties(Device device) { return Accelerator::of(device).properties(); }

Function function(Device device, const Program& program, std::string_view name) {
  return Accelerator::of(device).function(program, name);
}

void launch(const Queue& queue, Function function, const Launch& shape, const Arguments& arguments) {
  check_launch(shape.grid, shape.block, queue.device.info().limits);
  const Dim3 threads{shape.grid.x * shape.block.x, shape.grid.y * shape.block.y, shape.grid.z * shape.block.z};
  const std::scoped_lock lock(function.kernel->mutex);
  checked([&] {
    set_arguments(function.kernel->kernel, arguments, queue.stream);
    Accelerator::of(queue.device)
        .queue(queue.stream)
        .enqueueNDRangeKernel(function.kernel->kernel, cl::NullRange, range_of(threads), range_of(shape.block));
  });
}

void* native_device(Device device) { return Accelerator::of(device).handle()(); }

void* native_queue(const Queue& queue) { return Accelerator::of(queue.device).queue(queue.stream)(); }

}  // namespace gridstride::opencl
