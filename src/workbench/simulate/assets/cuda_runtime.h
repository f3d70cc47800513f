/* CUDA's own header, and then what programs written for older toolkits still use. */
#ifndef GRIDSTRIDE_CUDA_RUNTIME_H
#define GRIDSTRIDE_CUDA_RUNTIME_H
#pragma GCC system_header

#include <old_properties.h>
/* CUDA still declares these three, but its assembler refuses them. */
#if defined(__CUDA_ARCH__) && defined(__NVCC__)
#define __any gridstride_refused_any
#define __all gridstride_refused_all
#define __ballot gridstride_refused_ballot
#endif
#include_next <cuda_runtime.h>
#undef __any
#undef __all
#undef __ballot
#undef hostNumaMultinodeIpcSupported

#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetLimit cudaDeviceSetLimit
#define cudaThreadGetLimit cudaDeviceGetLimit
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig

#ifdef __cplusplus
/* A launch with <<<...>>> gives its own configuration. */
inline cudaError_t cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = 0) { return cudaSuccess; }

inline cudaMemLocation gridstride_location(int device) {
  cudaMemLocation location;
  location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  location.id = device;
  return location;
}

inline cudaError_t cudaMemPrefetchAsync(const void* memory, size_t bytes, int device, cudaStream_t stream = 0) {
  return cudaMemPrefetchAsync(memory, bytes, gridstride_location(device), 0, stream);
}

inline cudaError_t cudaMemAdvise(const void* memory, size_t bytes, cudaMemoryAdvise advice, int device) {
  return cudaMemAdvise(memory, bytes, advice, gridstride_location(device));
}
#endif

/* The warp functions that took no mask. */
#if defined(__CUDA_ARCH__) && defined(__NVCC__)
#define GRIDSTRIDE_SHUFFLE(name)                                                   \
  template <class T>                                                               \
  __device__ __forceinline__ auto name(T value, int lane, int width = 32)->decltype(+value) { \
    return name##_sync(__activemask(), value, lane, width);                        \
  }
GRIDSTRIDE_SHUFFLE(__shfl)
GRIDSTRIDE_SHUFFLE(__shfl_up)
GRIDSTRIDE_SHUFFLE(__shfl_down)
GRIDSTRIDE_SHUFFLE(__shfl_xor)
#undef GRIDSTRIDE_SHUFFLE
__device__ __forceinline__ unsigned __ballot(int vote) { return __ballot_sync(__activemask(), vote); }
__device__ __forceinline__ int __any(int vote) { return __any_sync(__activemask(), vote); }
__device__ __forceinline__ int __all(int vote) { return __all_sync(__activemask(), vote); }
#endif

#endif
