#include "core/fail.hpp"
#include "ops/stream/walk.hpp"

namespace gridstride {

void matmul_in_slabs(const StreamedArray& a, const Array& b, const StreamedArray& out, const SlabMatmulOptions& options,
                     const SlabOptions& slabs) {
  const Array& result = memory_to_write(out, "matmul: ");
  if (!a.shape()) a.whole();
  const Shape shape = matmul_shape(*a.shape(), b.shape());
  if (result.shape() != shape) {
    fail(ErrorKind::argument, "matmul: the product is {}, and out is {}", to_string(shape), to_string(result.shape()));
  }

  Walk walk{.feeds = {{a, 1}, {out, b.ndim() == 1 ? 0 : 1}}, .operation = "matmul: "};
  walk.shape = walk.feeds.front().outer_shape();
  walk.may_cut = b.ndim() <= 2 && !b.overlaps(result) && !(a.is_in_memory() && a.whole().overlaps(result));

  const Device device = options.device.value_or(b.device());
  const Array right = b.to(device, options.stream);
  const bool writes_in_place = result.device() == device && is_inexact(result.dtype());
  walk_slabs(walk, slabs, device, [&](const Slab& /*slab*/, const std::vector<Array>& parts) {
    MatmulOptions each{.dtype = options.dtype, .precision = options.precision, .stream = options.stream};
    if (writes_in_place) each.out = parts[1];
    const Array product = matmul(parts[0].to(device, options.stream), right, each);
    if (!writes_in_place) copy(product, parts[1], options.stream);
  });
}

}  // namespace gridstride
