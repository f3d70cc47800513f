#include "backends/plans/matmul.hpp"

namespace gridstride {

bool MatmulPlan::is_symmetric() const {
  const MatmulGeometry& g = geometry;
  if (g.m != g.n || g.m == 1 || g.k == 0 || beta != 0 || g.a != g.b || a.size() == 0) return false;
  // Two views of one array may each have been wrapped by itself, so their buffers need not be the same object.
  return start_address(a) == start_address(b) &&
         (a.device().backend() != Backend::opencl || a.buffer()->handle() == b.buffer()->handle());
}

}  // namespace gridstride
