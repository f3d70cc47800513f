/* nvcc's last step reads CUDA's structures again, through this header. */
#pragma GCC system_header
#include <old_properties.h>
#include_next <crt/host_runtime.h>
#undef hostNumaMultinodeIpcSupported
