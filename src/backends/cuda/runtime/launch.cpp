#include "backends/cuda/runtime/launch.hpp"

#include "backends/cuda/runtime/capture.hpp"
#include "backends/cuda/runtime/compiler.hpp"
#include "backends/cuda/runtime/runtime.hpp"
#include "core/attempt.hpp"
#include "core/trace.hpp"

namespace gridstride::cuda {
namespace {

CUdeviceptr address_in(Buffer* buffer, std::int64_t offset, const Stream& stream) {
  if (buffer == nullptr) return 0;
  buffer->note_use(stream);
  return reinterpret_cast<CUdeviceptr>(buffer->handle()) + offset;
}

}  // namespace

ContextScope::ContextScope(Device device) {
  auto* const wanted = static_cast<CUcontext>(device.native_context());
  CUcontext current = nullptr;
  driver().cuCtxGetCurrent(&current);
  if (current == wanted) return;
  driver().cuCtxPushCurrent_v2(wanted);
  pushed_ = true;
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_) driver().cuCtxPopCurrent_v2.unchecked(&popped);
}

CUmodule Gpu::load(const Program& program) {
  return modules_.get(program.key(), [&] {
    CUmodule module = nullptr;
    driver().cuModuleLoadData(&module, build(program, properties_.arch).c_str());
    return module;
  });
}

Function Gpu::function(const Program& program, std::string_view name) {
  return functions_.get(program.key().append(1, '\0').append(name), [&] {
    const Stopwatch watch;
    const ContextScope scope(device());
    const RelaxedCapture relaxed;
    Function found;
    driver().cuModuleGetFunction(&found.handle, load(program), std::string(name).c_str());
    int fixed = 0;
    driver().cuFuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, found.handle);
    driver().cuFuncSetAttribute(found.handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                static_cast<int>(properties_.shared_per_block) - fixed);
    TraceWriter::compiled(watch.seconds());
    return found;
  });
}

const Properties& properties(Device device) { return Gpu::of(device).properties(); }

Function function(Device device, const Program& program, std::string_view name) {
  return Gpu::of(device).function(program, name);
}

CUdeviceptr address(const Queue& queue, const Array& array) {
  return address_in(array.buffer().get(), array.byte_offset(), queue.stream);
}

void launch(const Queue& queue, Function function, const Launch& shape, const Arguments& arguments) {
  check_launch(shape.grid, shape.block, queue.device.info().limits);
  const ContextScope scope(queue.device);

  const auto& entries = arguments.entries();
  std::vector<CUdeviceptr> addresses(entries.size());
  std::vector<void*> values(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].kind == Arguments::Entry::Kind::array) {
      addresses[i] = address_in(entries[i].buffer, entries[i].offset, queue.stream);
      values[i] = &addresses[i];
    } else {
      values[i] = const_cast<void*>(arguments.value(entries[i]));
    }
  }

  const auto narrow = [](std::int64_t checked) { return static_cast<unsigned>(checked); };
  std::array<CUlaunchAttribute, 3> attributes{};
  CUlaunchConfig config{narrow(shape.grid.x),       narrow(shape.grid.y),
                        narrow(shape.grid.z),       narrow(shape.block.x),
                        narrow(shape.block.y),      narrow(shape.block.z),
                        narrow(shape.shared_bytes), queue.stream.native(),
                        attributes.data(),          0};
  if (shape.cluster > 1)
    attributes[config.numAttrs++] = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {narrow(shape.cluster), 1, 1}};
  if (shape.programmatic_dependent_launch && properties(queue.device).arch >= 90) {
    attributes[config.numAttrs++] = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
  }
  if (shape.cooperative) attributes[config.numAttrs++] = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {1}};
  driver().cuLaunchKernelEx(&config, function.handle, values.data(), nullptr);
  Attempt::note_launch();
}

int blocks_per_multiprocessor(Device device, Function function, std::int64_t threads, std::int64_t shared_bytes) {
  const ContextScope scope(device);
  int blocks = 0;
  driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function.handle, static_cast<int>(threads),
                                                       shared_bytes);
  return blocks;
}

}  // namespace gridstride::cuda
