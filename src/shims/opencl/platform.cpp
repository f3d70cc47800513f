#include "shims/opencl/objects.hpp"

// The platform, its device and contexts, and the table that the loader calls through.
namespace gridstride::shims {
namespace {

// clang-format off
#define GRIDSTRIDE_SIMULATED(X) \
  X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) \
  X(clCreateContextFromType) X(clRetainContext) X(clReleaseContext) X(clGetContextInfo) X(clCreateCommandQueue) \
  X(clCreateCommandQueueWithProperties) X(clRetainCommandQueue) X(clReleaseCommandQueue) X(clGetCommandQueueInfo) \
  X(clCreateBuffer) X(clRetainMemObject) X(clReleaseMemObject) X(clGetSupportedImageFormats) X(clGetMemObjectInfo) \
  X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clRetainProgram) X(clReleaseProgram) X(clBuildProgram) \
  X(clUnloadCompiler) X(clGetProgramInfo) X(clGetProgramBuildInfo) X(clCreateKernel) X(clCreateKernelsInProgram) \
  X(clRetainKernel) X(clReleaseKernel) X(clSetKernelArg) X(clGetKernelInfo) X(clGetKernelWorkGroupInfo) \
  X(clWaitForEvents) X(clGetEventInfo) X(clRetainEvent) X(clReleaseEvent) X(clGetEventProfilingInfo) X(clFlush) \
  X(clFinish) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clEnqueueCopyBuffer) X(clEnqueueMapBuffer) \
  X(clEnqueueUnmapMemObject) X(clEnqueueNDRangeKernel) X(clEnqueueTask) X(clEnqueueMarker) X(clEnqueueWaitForEvents) \
  X(clEnqueueBarrier) X(clGetExtensionFunctionAddress) X(clSetEventCallback) X(clCreateSubBuffer) \
  X(clSetMemObjectDestructorCallback) X(clEnqueueReadBufferRect) X(clEnqueueWriteBufferRect) \
  X(clEnqueueCopyBufferRect) X(clRetainDevice) X(clReleaseDevice) X(clUnloadPlatformCompiler) X(clGetKernelArgInfo) \
  X(clEnqueueFillBuffer) X(clEnqueueMigrateMemObjects) X(clEnqueueMarkerWithWaitList) \
  X(clEnqueueBarrierWithWaitList) X(clGetExtensionFunctionAddressForPlatform) X(clCreateImage) X(clCreateImage2D) \
  X(clCreateImage3D) X(clGetImageInfo) X(clEnqueueReadImage) X(clEnqueueWriteImage) X(clEnqueueCopyImage) \
  X(clEnqueueCopyImageToBuffer) X(clEnqueueCopyBufferToImage) X(clEnqueueFillImage) X(clEnqueueMapImage) \
  X(clCreateSampler) X(clCreateSamplerWithProperties) X(clRetainSampler) X(clReleaseSampler) X(clGetSamplerInfo)

#define GRIDSTRIDE_NAMED_IN_REFUSAL(X) \
  X(clCreateUserEvent) X(clGetKernelSubGroupInfo) \
  X(clCreateSubDevices) X(clCompileProgram) X(clLinkProgram) X(clEnqueueNativeKernel) X(clCreateProgramWithIL) \
  X(clCreatePipe) X(clSVMAlloc) X(clCloneKernel) X(clCreateBufferWithProperties) X(clCreateImageWithProperties)
// clang-format on

constexpr const char* extensions =
    "cl_khr_fp64 cl_khr_byte_addressable_store cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics "
    "cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics cl_khr_int64_base_atomics "
    "cl_khr_int64_extended_atomics cl_khr_3d_image_writes";

cl_icd_dispatch make_table() {
  std::array<void (*)(), sizeof(cl_icd_dispatch) / sizeof(void*)> refusals;
  refusals.fill([] { refuse_function("an OpenCL function for graphics or a version after 1.2"); });
  auto table = std::bit_cast<cl_icd_dispatch>(refusals);
#define GRIDSTRIDE_FILL(name) table.name = name;
  GRIDSTRIDE_SIMULATED(GRIDSTRIDE_FILL)
#define GRIDSTRIDE_REFUSE(name) table.name = reinterpret_cast<decltype(table.name)>(+[] { refuse_function(#name); });
  GRIDSTRIDE_NAMED_IN_REFUSAL(GRIDSTRIDE_REFUSE)
  return table;
}

/// Programs insist on a GPU or on a CPU, so the device answers to both.
bool is_wanted(cl_device_type type) {
  return (type & (CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) != 0;
}

cl_int describe(const sim::GpuModel& gpu, cl_device_info what, const Answer& answer) {
  constexpr cl_device_fp_config arithmetic =
      CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF | CL_FP_FMA;
  if (what >= CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR && what <= CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE)
    return answer.of<cl_uint>(1);
  if (what >= CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR && what <= CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE)
    return answer.of<cl_uint>(1);
  if (what >= CL_DEVICE_IMAGE2D_MAX_WIDTH && what <= CL_DEVICE_IMAGE3D_MAX_HEIGHT)
    return answer.of<std::size_t>(most_image_extent);
  switch (what) {
    case CL_DEVICE_TYPE: return answer.of<cl_device_type>(CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_NAME: return answer.text(std::string(gpu.name));
    case CL_DEVICE_VENDOR: return answer.text("gridstride");
    case CL_DRIVER_VERSION: return answer.text("1.0");
    case CL_DEVICE_PROFILE: return answer.text("FULL_PROFILE");
    case CL_DEVICE_VERSION: return answer.text("OpenCL 1.2 gridstride");
    case CL_DEVICE_OPENCL_C_VERSION: return answer.text("OpenCL C 1.2 ");
    case CL_DEVICE_EXTENSIONS: return answer.text(extensions);
    case CL_DEVICE_BUILT_IN_KERNELS: return answer.text("");
    case CL_DEVICE_PLATFORM: return answer.of<cl_platform_id>(the_platform());
    case CL_DEVICE_MAX_COMPUTE_UNITS: return answer.of<cl_uint>(gpu.multiprocessors);
    case CL_DEVICE_MAX_CLOCK_FREQUENCY: return answer.of<cl_uint>(gpu.clock_khz / 1000);
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: return answer.of<cl_uint>(3);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return answer.of<std::size_t>(1024);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return answer.of<std::array<std::size_t, 3>>({1024, 1024, 64});
    case CL_DEVICE_ADDRESS_BITS: return answer.of<cl_uint>(64);
    case CL_DEVICE_GLOBAL_MEM_SIZE: return answer.of<cl_ulong>(gpu.memory);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return answer.of<cl_ulong>(gpu.memory / 4);
    case CL_DEVICE_GLOBAL_MEM_CACHE_TYPE: return answer.of<cl_uint>(CL_READ_WRITE_CACHE);
    case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE: return answer.of<cl_ulong>(gpu.l2_bytes);
    case CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE:
    case CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE: return answer.of<cl_uint>(128);
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN: return answer.of<cl_uint>(1024);
    case CL_DEVICE_LOCAL_MEM_SIZE: return answer.of<cl_ulong>(48 * kib);
    case CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE: return answer.of<cl_ulong>(64 * kib);
    case CL_DEVICE_MAX_CONSTANT_ARGS: return answer.of<cl_uint>(9);
    case CL_DEVICE_MAX_PARAMETER_SIZE: return answer.of<std::size_t>(4 * kib);
    case CL_DEVICE_PRINTF_BUFFER_SIZE: return answer.of<std::size_t>(mib);
    case CL_DEVICE_PROFILING_TIMER_RESOLUTION: return answer.of<std::size_t>(1);
    case CL_DEVICE_SINGLE_FP_CONFIG:
    case CL_DEVICE_DOUBLE_FP_CONFIG: return answer.of<cl_device_fp_config>(arithmetic);
    case CL_DEVICE_EXECUTION_CAPABILITIES: return answer.of<cl_ulong>(CL_EXEC_KERNEL);
    case CL_DEVICE_QUEUE_PROPERTIES:
      return answer.of<cl_ulong>(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    case CL_DEVICE_MAX_READ_IMAGE_ARGS: return answer.of<cl_uint>(256);
    case CL_DEVICE_MAX_WRITE_IMAGE_ARGS:
    case CL_DEVICE_MAX_SAMPLERS: return answer.of<cl_uint>(32);
    case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE: return answer.of<std::size_t>(most_image_texels);
    case CL_DEVICE_IMAGE3D_MAX_DEPTH:
    case CL_DEVICE_IMAGE_MAX_ARRAY_SIZE: return answer.of<std::size_t>(most_image_layers);
    case CL_DEVICE_IMAGE_SUPPORT:
    case CL_DEVICE_LOCAL_MEM_TYPE:
    case CL_DEVICE_ENDIAN_LITTLE:
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_REFERENCE_COUNT: return answer.of<cl_uint>(1);
    case CL_DEVICE_VENDOR_ID:
    case CL_DEVICE_ERROR_CORRECTION_SUPPORT:
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
    case CL_DEVICE_LINKER_AVAILABLE:
    case CL_DEVICE_PREFERRED_INTEROP_USER_SYNC:
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF: return answer.of<cl_uint>(0);
    case CL_DEVICE_PARENT_DEVICE:
    case CL_DEVICE_PARTITION_PROPERTIES:
    case CL_DEVICE_PARTITION_AFFINITY_DOMAIN:
    case CL_DEVICE_PARTITION_TYPE: return answer.of<cl_ulong>(0);
    default: return CL_INVALID_VALUE;
  }
}

cl_context new_context(const cl_context_properties* properties) {
  auto* const context = new _cl_context;
  for (; properties != nullptr && *properties != 0; properties += 2)
    context->properties.insert(context->properties.end(), properties, properties + 2);
  if (properties != nullptr) context->properties.push_back(0);
  return context;
}

}  // namespace

const cl_icd_dispatch* dispatch_table() {
  static const cl_icd_dispatch table = make_table();
  return &table;
}

cl_platform_id the_platform() {
  static _cl_platform_id platform;
  return &platform;
}

cl_device_id the_device() {
  static _cl_device_id device;
  return &device;
}

cl_int opencl_call(const char* name, Body body) {
  const Status status = call(name, body);
  if (status <= Status::success) return static_cast<cl_int>(status);
  if (status == Status::out_of_memory) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return status < Status::illegal_address ? CL_INVALID_VALUE : CL_OUT_OF_RESOURCES;
}

}  // namespace gridstride::shims

using namespace gridstride;
using namespace gridstride::shims;

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  if (platforms != nullptr && room > 0) *platforms = the_platform();
  if (count != nullptr) *count = 1;
  return CL_SUCCESS;
}

cl_int clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  return clGetPlatformIDs(room, platforms, count);
}

void* clGetExtensionFunctionAddress(const char* name) {
  if (std::string_view(name) == "clGetPlatformInfo") return reinterpret_cast<void*>(clGetPlatformInfo);
  return std::string_view(name) == "clIcdGetPlatformIDsKHR" ? reinterpret_cast<void*>(clIcdGetPlatformIDsKHR) : nullptr;
}

void* clGetExtensionFunctionAddressForPlatform(cl_platform_id /*platform*/, const char* name) {
  return clGetExtensionFunctionAddress(name);
}

cl_int clGetPlatformInfo(cl_platform_id /*platform*/, cl_platform_info what, size_t room, void* value, size_t* size) {
  const Answer answer{room, value, size};
  switch (what) {
    case CL_PLATFORM_PROFILE: return answer.text("FULL_PROFILE");
    case CL_PLATFORM_VERSION: return answer.text("OpenCL 1.2 gridstride");
    case CL_PLATFORM_NAME: return answer.text("gridstride simulator");
    case CL_PLATFORM_VENDOR:
    case CL_PLATFORM_ICD_SUFFIX_KHR: return answer.text("gridstride");
    case CL_PLATFORM_EXTENSIONS: return answer.text("cl_khr_icd");
    default: return CL_INVALID_VALUE;
  }
}

cl_int clGetDeviceIDs(cl_platform_id /*platform*/, cl_device_type type, cl_uint room, cl_device_id* devices,
                      cl_uint* count) {
  if (count != nullptr) *count = is_wanted(type) ? 1 : 0;
  if (!is_wanted(type)) return CL_DEVICE_NOT_FOUND;
  if (devices != nullptr && room > 0) *devices = the_device();
  return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id /*device*/, cl_device_info what, size_t room, void* value, size_t* size) {
  cl_int status = CL_SUCCESS;
  with_device([&](sim::Device& device) { status = describe(device.gpu, what, {room, value, size}); });
  return status;
}

cl_int clRetainDevice(cl_device_id /*device*/) { return CL_SUCCESS; }
cl_int clReleaseDevice(cl_device_id /*device*/) { return CL_SUCCESS; }
cl_int clUnloadCompiler() { return CL_SUCCESS; }
cl_int clUnloadPlatformCompiler(cl_platform_id /*platform*/) { return CL_SUCCESS; }

cl_context clCreateContext(const cl_context_properties* properties, cl_uint /*count*/, const cl_device_id* /*devices*/,
                           void (* /*notify*/)(const char*, const void*, size_t, void*), void* /*data*/,
                           cl_int* status) {
  return create(__func__, status, [&](sim::Device&) { return new_context(properties); });
}

cl_context clCreateContextFromType(const cl_context_properties* properties, cl_device_type type,
                                   void (*notify)(const char*, const void*, size_t, void*), void* data,
                                   cl_int* status) {
  if (status != nullptr) *status = CL_DEVICE_NOT_FOUND;
  return is_wanted(type) ? clCreateContext(properties, 1, nullptr, notify, data, status) : nullptr;
}

// Other objects keep their context alive, and it holds nothing, so it is never released.
cl_int clRetainContext(cl_context /*context*/) { return CL_SUCCESS; }
cl_int clReleaseContext(cl_context /*context*/) { return CL_SUCCESS; }

cl_int clGetContextInfo(cl_context context, cl_context_info what, size_t room, void* value, size_t* size) {
  const Answer answer{room, value, size};
  switch (what) {
    case CL_CONTEXT_REFERENCE_COUNT:
    case CL_CONTEXT_NUM_DEVICES: return answer.of<cl_uint>(1);
    case CL_CONTEXT_DEVICES: return answer.of<cl_device_id>(the_device());
    case CL_CONTEXT_PROPERTIES:
      return answer.bytes(context->properties.data(), context->properties.size() * sizeof(cl_context_properties));
    default: return CL_INVALID_VALUE;
  }
}
