// An element-wise expression over any views. The kernels are shared with CUDA; this is how OpenCL spells them.

#include "backends/opencl/runtime/kernels/prelude.cl"

#define KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
#define GLOBAL global
#define SHARED local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define BLOCK_NUMBER get_group_id(0)
#define THREAD_NUMBER (uint) get_local_id(0)
#define ARRAY_PARAMETER(T, name) ARRAY(name)
#define multiply_high mul_hi

#include "backends/gpu/map/kernels/paths.h"
