#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/arguments.hpp"
#include "core/program.hpp"
#include "core/runtime.hpp"

namespace gridstride::opencl {

/// What the choice of a kernel depends on, beyond DeviceInfo.
struct Properties {
  bool is_nvidia = false;  ///< such a device takes inline PTX
  int nvidia_arch = 0;     ///< compute capability times ten
  bool has_f64 = false;
  bool has_64_bit_atomics = false;
  bool rounds_divide_and_sqrt = false;  ///< correctly; programs are built to use it
};

const Properties& properties(Device device);

class LoadedKernel;

struct Function {
  LoadedKernel* kernel = nullptr;
  std::int64_t max_threads = 0;  ///< in one work-group of this kernel
};

/// A kernel of `program`, built as OpenCL C 1.2 on first use. NVIDIA_ARCH is defined, as 0 on other devices.
Function function(Device device, const Program& program, std::string_view name);

/// As on CUDA, `grid` counts work-groups.
struct Launch {
  Dim3 grid;
  Dim3 block;
};

void launch(const Queue& queue, Function function, const Launch& shape, const Arguments& arguments);

/// The cl_device_id and the cl_command_queue, for direct calls.
void* native_device(Device device);
void* native_queue(const Queue& queue);

/// "CL_OUT_OF_RESOURCES" for -5.
std::string error_name(int code);

}  // namespace gridstride::opencl
