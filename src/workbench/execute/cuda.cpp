#include <algorithm>
#include <cstring>
#include <list>

#include "backends/cuda/runtime/capture.hpp"
#include "backends/cuda/runtime/compiler.hpp"
#include "backends/cuda/runtime/runtime.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "sim/device/options.hpp"
#include "workbench/compile/cuda.hpp"
#include "workbench/execute/cuda_texture.hpp"
#include "workbench/execute/executor.hpp"

namespace gridstride::workbench {
namespace {

using cuda::driver;

/// Throws for the driver's codes that mean the kernel itself went wrong.
void report_fault(int result) {
  switch (result) {
    case cuda::CUDA_ERROR_ILLEGAL_ADDRESS:
    case cuda::CUDA_ERROR_INVALID_ADDRESS_SPACE:
      throw KernelFault("out-of-bounds", "the kernel used an address outside its arrays or its shared memory");
    case cuda::CUDA_ERROR_MISALIGNED_ADDRESS:
      throw KernelFault("misaligned", "the kernel used an address that is not a multiple of the size it accessed");
    case cuda::CUDA_ERROR_ASSERT: throw KernelFault("assert", "an assertion in the kernel failed");
    case cuda::CUDA_ERROR_LAUNCH_TIMEOUT:
      throw KernelFault("timeout", "the driver stopped the kernel, which ran too long for a GPU that drives a display");
    case cuda::CUDA_ERROR_HARDWARE_STACK_ERROR:
    case cuda::CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case cuda::CUDA_ERROR_INVALID_PC:
    case cuda::CUDA_ERROR_LAUNCH_FAILED:
      throw KernelFault("crash", "the kernel trapped, overflowed its stack or met an illegal instruction");
    default: driver().cuStreamSynchronize.check(result);
  }
}

std::string target_of(const Source& source, const Device& device) {
  const std::string& chosen = source.recipe.options.architecture;
  return chosen.empty() ? cuda::target_for(cuda::properties(device).arch) : chosen;
}

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(const Source& source, Device device)
      : device_(device), compiled_(compile_cuda(source, target_of(source, device))) {
    const cuda::ContextScope scope(device_);
    cuda::CUmodule module = nullptr;
    const std::string& image = compiled_.cubin.empty() ? compiled_.ptx : compiled_.cubin;
    if (const int result = driver().cuModuleLoadData.unchecked(&module, image.c_str()); result != 0) {
      const char* cause = "";
      driver().cuGetErrorString.unchecked(result, &cause);
      fail(ErrorKind::compile, "the driver cannot load {}, compiled for {}, on {}: {}", source.files[0].path,
           target_of(source, device), device.info().name, cause);
    }
    module_.reset(module, [device](cuda::CUmodule loaded) {
      try {
        const cuda::ContextScope current(device);
        const cuda::RelaxedCapture relaxed;
        driver().cuModuleUnload(loaded);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a fault has spoilt the context, module and all.
      }
    });
    driver().cuModuleGetFunction(&function_.handle, module, compiled_.entry.c_str());
    static_shared_ = attribute(cuda::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    driver().cuFuncSetAttribute(function_.handle, cuda::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                static_cast<int>(device.info().limits.shared_bytes - static_shared_));
  }

  std::optional<Device> device() const override { return device_; }
  std::string warnings() const override { return compiled_.warnings; }

  void check(const KernelLaunch& launch, const Binding& binding) const override {
    const LaunchLimits& limits = device_.info().limits;
    check_launch(launch.grid, launch.block, limits);
    if (const int most = attribute(cuda::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK); launch.block.count() > most) {
      fail(ErrorKind::argument,
           "a block of {} threads is over this kernel's limit of {}, set by its {} registers a thread or its "
           "__launch_bounds__",
           launch.block.count(), most, attribute(cuda::CU_FUNC_ATTRIBUTE_NUM_REGS));
    }
    if (launch.shared_bytes > limits.shared_bytes - static_shared_) {
      fail(ErrorKind::argument,
           "{} bytes of dynamic shared memory and the kernel's own {} are over this device's limit of {}",
           launch.shared_bytes, static_shared_, limits.shared_bytes);
    }
    const std::int64_t resident = resources(launch, binding).blocks_per_multiprocessor * device_.info().compute_units;
    if (shape_of(launch).cooperative && launch.grid.count() > resident) {
      fail(ErrorKind::argument, "the kernel synchronizes its whole grid, so its {} blocks must run at once, but {} fit",
           launch.grid.count(), resident);
    }
  }

  void run(const KernelLaunch& launch, const Binding& binding, const RunOptions& options) override {
    const cuda::ContextScope scope(device_);
    const Queue queue{device_, options.stream};
    for (const BoundArray& given : binding.variables) copy(given.array, variable(given), options.stream);
    std::list<CudaTexture> textures;
    const Arguments arguments = arguments_of(binding, queue, textures);
    device_.synchronize(options.stream);
    if (options.watch) options.watch(true);
    cuda::launch(queue, function_, shape_of(launch), arguments);
    const int result = driver().cuStreamSynchronize.unchecked(options.stream.native());
    if (options.watch) options.watch(false);
    report_fault(result);
    for (const CudaTexture& texture : textures) texture.deliver(options.stream);
    if (!textures.empty()) device_.synchronize(options.stream);
    for (const BoundArray& given : binding.variables) {
      if (!given.parameter.read_only) copy(variable(given), given.array, options.stream);
    }
  }

  std::optional<Timing> time(const KernelLaunch& launch, const Binding& binding, const TimingOptions& timing) override {
    const Queue queue{device_, timing.stream};
    const cuda::ContextScope scope(device_);
    std::list<CudaTexture> textures;
    const Arguments arguments = arguments_of(binding, queue, textures);
    const std::int64_t words = 3 * device_.info().cache_bytes / 16;
    const Array evictor = queue.zeros({words, 16}, DType::u8);
    const cuda::Function evict =
        cuda::function(device_, {"backends/cuda/runtime/kernels/read_through.cu"}, "read_through");
    TimingOptions own = timing;
    own.cold_cache = false;
    own.before = [&] {
      timing.before();
      for (const BoundArray& given : binding.variables) copy(given.array, variable(given), timing.stream);
      // This also keeps the GPU busy while the timed launch is queued.
      cuda::launch(queue, evict, {{ceil_div(words, 256)}, {256}}, Arguments::of(evictor, words));
    };
    const cuda::Launch shape = shape_of(launch);
    return measure(device_, [&] { cuda::launch(queue, function_, shape, arguments); }, own);
  }

  KernelResources resources(const KernelLaunch& launch, const Binding& /*binding*/) const override {
    const cuda::Properties& gpu = cuda::properties(device_);
    const int blocks = cuda::blocks_per_multiprocessor(device_, function_, launch.block.count(), launch.shared_bytes);
    const std::int64_t threads = round_up(launch.block.count(), device_.info().limits.warp_size);
    const double resident = std::min<double>(blocks, static_cast<double>(launch.grid.count()) / gpu.multiprocessors);
    KernelResources used{.registers = attribute(cuda::CU_FUNC_ATTRIBUTE_NUM_REGS),
                         .shared_bytes = static_shared_ + launch.shared_bytes,
                         .local_bytes = attribute(cuda::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
                         .blocks_per_multiprocessor = blocks,
                         .occupancy = resident * static_cast<double>(threads) / gpu.threads_per_multiprocessor};
    if (used.occupancy < 1) used.limited_by = resident < blocks ? "grid size" : scarcest(used, threads);
    return used;
  }

 private:
  cuda::Launch shape_of(const KernelLaunch& launch) const {
    // A barrier across the grid finds its counter through these registers.
    const bool waits_for_grid = compiled_.ptx.find("%envreg") != std::string::npos;
    return {launch.grid, launch.block, launch.shared_bytes, 1, false, waits_for_grid};
  }

  int attribute(int which) const {
    const cuda::ContextScope scope(device_);
    int value = 0;
    driver().cuFuncGetAttribute(&value, which, function_.handle);
    return value;
  }

  /// What keeps one more block off a multiprocessor.
  std::string scarcest(const KernelResources& used, std::int64_t threads) const {
    const cuda::Gpu& gpu = cuda::Gpu::of(device_);
    const std::int64_t by_size =
        std::min<std::int64_t>(gpu.properties().threads_per_multiprocessor / threads,
                               gpu.attribute(cuda::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR));
    if (used.blocks_per_multiprocessor >= by_size) return "block size";
    const int by_registers = sim::GpuModel::blocks_by_registers(threads, used.registers);
    return by_registers <= used.blocks_per_multiprocessor ? "registers" : "shared memory";
  }

  /// The start of a variable of the module, as an array like the one given for it.
  Array variable(const BoundArray& given) const {
    const cuda::ContextScope scope(device_);
    cuda::CUdeviceptr address = 0;
    std::size_t bytes = 0;
    driver().cuModuleGetGlobal_v2(&address, &bytes, module_.get(), compiled_.symbols.at(given.parameter.name).c_str());
    if (given.array.bytes() > static_cast<std::int64_t>(bytes)) {
      fail(ErrorKind::argument, "{} holds {} bytes, but was given {}", given.parameter.name, bytes,
           given.array.bytes());
    }
    return Array::wrap(reinterpret_cast<void*>(address), given.array.shape(), given.array.dtype(), device_);
  }

  static Arguments arguments_of(const Binding& binding, const Queue& queue, std::list<CudaTexture>& textures) {
    Arguments arguments;
    for (PackedArgument packed : binding.packed) {
      for (const auto& [offset, index, texture] : packed.addresses) {
        const Array& array = binding.arrays[index].array;
        const cuda::CUdeviceptr address =
            texture ? textures.emplace_back(*texture, array, queue).handle() : cuda::address(queue, array);
        std::memcpy(&packed.bytes[offset], &address, sizeof address);
      }
      arguments.add_bytes(packed.bytes.data(), std::ssize(packed.bytes));
    }
    return arguments;
  }

  Device device_;
  CompiledCuda compiled_;
  std::shared_ptr<cuda::Module> module_;
  cuda::Function function_;
  std::int64_t static_shared_ = 0;
};

}  // namespace

std::unique_ptr<Executor> cuda_executor(const Source& source, Device device) {
  return std::make_unique<CudaExecutor>(source, device);
}

}  // namespace gridstride::workbench
