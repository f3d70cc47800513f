// The entry point of range.h.

#include "backends/opencl/histogram/kernels/dialect.cl"

#include "backends/gpu/histogram/kernels/range.h"

kernel __attribute__((reqd_work_group_size(TEAM, 1, 1))) void range(EACH_ARRAY(ARRAY_PARAMETER) Walk walk, Rules rules,
                                                                    ARRAY(partials), local REAL* scratch) {
  const Cursor start = {EACH_ARRAY(ARRAY_ARGUMENT){0}};
  find_range(start, &walk, &rules, ELEMENTS(REAL, partials), scratch);
}
