// The entry point of range.h.

#include "backends/cuda/histogram/kernels/dialect.cuh"

#include "backends/gpu/histogram/kernels/range.h"

extern "C" __global__ void __launch_bounds__(TEAM)
    range(EACH_ARRAY(ARRAY_PARAMETER) Walk walk, Rules rules, REAL* partials) {
  find_range({EACH_ARRAY(ARRAY_ARGUMENT)}, &walk, &rules, partials, reinterpret_cast<REAL*>(shared_memory));
}
