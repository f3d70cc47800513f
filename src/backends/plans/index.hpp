#pragma once

#include "backends/plans/dispatch.hpp"
#include "gridstride/index.hpp"

namespace gridstride {

struct IndexPlan {
  Dim3 grid;
  Dim3 block;
  Array records;  ///< i32: one ThreadIndex for each thread, at its `global`
};

GRIDSTRIDE_DECLARE_OPERATION(IndexPlan)

}  // namespace gridstride
