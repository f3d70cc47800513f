#include <chrono>
#include <thread>

#include "backends/opencl/runtime/runtime.hpp"
#include "core/fail.hpp"
#include "core/trace.hpp"
#include "workbench/compile/opencl_standards.hpp"
#include "workbench/execute/executor.hpp"
#include "workbench/execute/opencl_image.hpp"

namespace gridstride::workbench {
namespace {

using opencl::Accelerator;
using opencl::checked;

cl::Program build(const Source& source, Accelerator& accelerator) {
  cl::Program program;
  try_opencl_standards(source.text, [&](const std::string& standard) {
    try {
      program = accelerator.build(source.text, standard + " -w", source.files[0].path);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::compile) throw;
      const std::string_view message = error.what();
      fail_to_compile(source, message.substr(message.find('\n') + 1));
    }
  });
  return program;
}

/// OpenCL passes whole buffers, so an array that starts further in becomes a buffer within a buffer.
cl::Buffer sub_buffer_of(const Array& array, const Stream& stream) {
  if (array.buffer() == nullptr) return {};
  cl::Buffer whole = opencl::buffer_of(array, stream);
  if (array.byte_offset() == 0) return whole;
  const cl_buffer_region region{static_cast<std::size_t>(array.byte_offset()),
                                static_cast<std::size_t>(array.buffer()->end() - array.byte_offset())};
  return whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);
}

/// What a launch's arguments refer to, which must live until it is queued.
struct Objects {
  std::vector<cl::Buffer> buffers;
  std::vector<cl::Sampler> samplers;
  std::vector<OpenclImage> read_images;
  std::vector<OpenclImage> written_images;
};

class OpenclExecutor final : public Executor {
 public:
  OpenclExecutor(const Source& source, Device device) : device_(device), accelerator_(Accelerator::of(device)) {
    const Stopwatch clock;
    checked([&] {
      std::vector<cl::Kernel> kernels;
      build(source, accelerator_).createKernels(&kernels);
      for (const cl::Kernel& kernel : kernels) {
        // PoCL renames a kernel that shares a name with a built-in function, such as `step`.
        const std::string name = kernel.getInfo<CL_KERNEL_FUNCTION_NAME>();
        if (name == source.signature.name || name == "_cl_" + source.signature.name) kernel_ = kernel;
      }
      if (kernel_() == nullptr) {
        fail(ErrorKind::compile, "the compiler left out {}; is it under an #if that this device does not meet?",
             source.signature.name);
      }
      static_local_ = static_cast<std::int64_t>(info<CL_KERNEL_LOCAL_MEM_SIZE, cl_ulong>());
    });
    TraceWriter::compiled(clock.seconds());
  }

  std::optional<Device> device() const override { return device_; }

  void check(const KernelLaunch& launch, const Binding& binding) const override {
    const LaunchLimits& limits = device_.info().limits;
    check_launch(launch.grid, launch.block, limits);
    const auto fixed = info<CL_KERNEL_COMPILE_WORK_GROUP_SIZE, std::array<std::int64_t, 3>>();
    if (fixed[0] != 0) check_required_block({fixed[0], fixed[1], fixed[2]}, launch);
    // NVIDIA's driver answers 256 for every kernel, and refuses the launch itself when registers run short.
    const auto most = info<CL_KERNEL_WORK_GROUP_SIZE, std::int64_t>();
    if (launch.block.count() > most && !accelerator_.properties().is_nvidia) {
      fail(ErrorKind::argument, "a block of {} threads is over this kernel's limit of {}", launch.block.count(), most);
    }
    if (const std::int64_t bytes = resources(launch, binding).shared_bytes; bytes > limits.shared_bytes) {
      fail(ErrorKind::argument, "{} bytes of local memory are over this device's limit of {}", bytes,
           limits.shared_bytes);
    }
  }

  void run(const KernelLaunch& launch, const Binding& binding, const RunOptions& options) override {
    const Objects objects = set_arguments(binding, options.stream);
    const cl::Event event = enqueue(launch, options.stream);
    if (options.watch) {
      wait_for_start(event);
      options.watch(true);
    }
    const int result = clWaitForEvents(1, &event());
    if (options.watch) options.watch(false);
    if (result != CL_SUCCESS) {
      throw KernelFault("crash", fmt::format("the kernel failed ({}), most likely at an address outside its arrays",
                                             opencl::error_name(result)));
    }
    for (const OpenclImage& image : objects.written_images) image.deliver(options.stream);
  }

  std::optional<Timing> time(const KernelLaunch& launch, const Binding& binding, const TimingOptions& timing) override {
    const Objects objects = set_arguments(binding, timing.stream);
    return measure(device_, [&] { enqueue(launch, timing.stream); }, timing);
  }

  KernelResources resources(const KernelLaunch& /*launch*/, const Binding& binding) const override {
    KernelResources used{.shared_bytes = static_local_};
    for (const PackedArgument& packed : binding.packed) used.shared_bytes += packed.local_bytes;
    return used;
  }

 private:
  template <cl_kernel_work_group_info Which, class Value>
  Value info() const {
    Value value{};
    checked([&] { kernel_.getWorkGroupInfo(accelerator_.handle(), Which, &value); });
    return value;
  }

  Objects set_arguments(const Binding& binding, const Stream& stream) {
    return checked([&] {
      Objects made;
      cl_uint index = 0;
      for (const PackedArgument& packed : binding.packed) {
        if (packed.local_bytes > 0) {
          kernel_.setArg(index++, cl::Local(packed.local_bytes));
        } else if (packed.sampler) {
          kernel_.setArg(index++, made.samplers.emplace_back(opencl_sampler(*packed.sampler, accelerator_.context())));
        } else if (packed.addresses.empty()) {
          kernel_.setArg(index++, packed.bytes.size(), packed.bytes.data());
        } else if (const BoundArray& given = binding.arrays[packed.addresses[0].array]; packed.addresses[0].texture) {
          std::vector<OpenclImage>& images = given.parameter.read_only ? made.read_images : made.written_images;
          kernel_.setArg(index++,
                         images.emplace_back(packed.addresses[0].texture->image, given.array, stream).handle());
        } else {
          kernel_.setArg(index++, made.buffers.emplace_back(sub_buffer_of(given.array, stream)));
        }
      }
      return made;
    });
  }

  cl::Event enqueue(const KernelLaunch& launch, const Stream& stream) {
    const auto range = [](std::size_t x, std::size_t y, std::size_t z, int axes) {
      return axes == 3 ? cl::NDRange(x, y, z) : axes == 2 ? cl::NDRange(x, y) : cl::NDRange(x);
    };
    const auto& [grid, block, shared] = launch;
    const int axes = grid.z * block.z > 1 ? 3 : grid.y * block.y > 1 ? 2 : 1;
    cl::Event event;
    try {
      const cl::CommandQueue queue = accelerator_.queue(stream);
      queue.enqueueNDRangeKernel(kernel_, cl::NullRange,
                                 range(grid.x * block.x, grid.y * block.y, grid.z * block.z, axes),
                                 range(block.x, block.y, block.z, axes), nullptr, &event);
    } catch (const cl::Error& error) {
      if (error.err() != CL_OUT_OF_RESOURCES && error.err() != CL_INVALID_WORK_GROUP_SIZE) {
        opencl::report_failure(error.what(), error.err());
      }
      fail(ErrorKind::argument, "a block of {} threads needs more registers or memory than this device has ({})",
           block.count(), opencl::error_name(error.err()));
    }
    return event;
  }

  /// A CPU's driver compiles for the block's shape after the launch is queued, which is not the kernel's time.
  void wait_for_start(const cl::Event& event) const {
    checked([&] {
      event.getInfo<CL_EVENT_COMMAND_QUEUE>().flush();
      while (!device_.info().is_gpu && event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_RUNNING) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    });
  }

  Device device_;
  Accelerator& accelerator_;
  cl::Kernel kernel_;
  std::int64_t static_local_ = 0;
};

}  // namespace

std::unique_ptr<Executor> opencl_executor(const Source& source, Device device) {
  return std::make_unique<OpenclExecutor>(source, device);
}

}  // namespace gridstride::workbench
