/* The checks and timers that tutorials took from the SDK of CUDA 1 to 4. */
#pragma once
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef enum { CUTFalse = 0, CUTTrue = 1 } CUTBoolean;

static inline void gridstride_check(cudaError_t error, const char* what, const char* file, int line) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s:%d: %s: %s\n", file, line, what, cudaGetErrorString(error));
  exit(EXIT_FAILURE);
}

#define CUDA_SAFE_CALL(call) gridstride_check(call, #call, __FILE__, __LINE__);
#define CUDA_SAFE_CALL_NO_SYNC(call) CUDA_SAFE_CALL(call)
#define CUT_CHECK_ERROR(what) gridstride_check(cudaGetLastError(), what, __FILE__, __LINE__);
#define CUT_SAFE_CALL(call) gridstride_check((call) == CUTTrue ? cudaSuccess : cudaErrorUnknown, #call, __FILE__, __LINE__);
#define CUT_DEVICE_INIT(...) CUDA_SAFE_CALL(cudaSetDevice(0))
#define CUT_EXIT(count, words) exit(EXIT_SUCCESS);
#define cutilSafeCall(call) gridstride_check(call, #call, __FILE__, __LINE__)
#define cutilCheckMsg(what) gridstride_check(cudaGetLastError(), what, __FILE__, __LINE__)
#define cutilCheckError(call) CUT_SAFE_CALL(call)
#define cutilDeviceSynchronize cudaDeviceSynchronize
#define cutilDeviceReset cudaDeviceReset
#define cutilExit(count, words) exit(EXIT_SUCCESS)
#define cutGetMaxGflopsDeviceId() 0

static struct {
  double total, started;
} gridstride_timers[64] __attribute__((unused));

static inline double gridstride_milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e3 * now.tv_sec + 1e-6 * now.tv_nsec;
}

static inline CUTBoolean cutResetTimer(unsigned timer) {
  gridstride_timers[timer].total = 0;
  if (gridstride_timers[timer].started != 0) gridstride_timers[timer].started = gridstride_milliseconds();
  return CUTTrue;
}

static inline CUTBoolean cutCreateTimer(unsigned* timer) {
  static unsigned created = 0;
  *timer = created++ % 63 + 1;
  gridstride_timers[*timer].started = 0;
  return cutResetTimer(*timer);
}

static inline float cutGetTimerValue(unsigned timer) {
  const double started = gridstride_timers[timer].started;
  return (float)(gridstride_timers[timer].total + (started != 0 ? gridstride_milliseconds() - started : 0));
}

static inline CUTBoolean cutStartTimer(unsigned timer) {
  gridstride_timers[timer].started = gridstride_milliseconds();
  return CUTTrue;
}

static inline CUTBoolean cutStopTimer(unsigned timer) {
  gridstride_timers[timer].total = cutGetTimerValue(timer);
  gridstride_timers[timer].started = 0;
  return CUTTrue;
}

static inline CUTBoolean cutDeleteTimer(unsigned timer) { return cutStopTimer(timer); }
