/* The fields that CUDA 13 dropped from cudaDeviceProp follow the last one that CUDA 13.0 has. */
#define hostNumaMultinodeIpcSupported                                                                             \
  hostNumaMultinodeIpcSupported, clockRate, memoryClockRate, deviceOverlap, kernelExecTimeoutEnabled, computeMode, \
      maxTexture1DLinear, singleToDoublePrecisionPerfRatio, cooperativeMultiDeviceLaunch
