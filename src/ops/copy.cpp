// Array's copying members live here, above the core, because a strided or casting copy is a `map`.

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/runtime.hpp"
#include "core/trace.hpp"
#include "gridstride/map.hpp"

namespace gridstride {
namespace {

/// Both are contiguous, and alike in type and shape.
void copy_bytes(const Array& from, const Array& into, const Stream& stream) {
  if (from.device() == into.device()) {
    from.device().runtime().copy(from, into, stream);
  } else if (from.device().is_cpu()) {
    into.device().runtime().upload(from.data(), into, stream);
  } else if (into.device().is_cpu()) {
    from.device().runtime().download(from, into.data(), stream);
  } else {
    copy_bytes(from.to(Device::cpu()), into, stream);
  }
}

/// The stream of a copy belongs to its destination, unless that is the CPU.
Stream stream_at_source(Device from, Device into, const Stream& stream) {
  return into.is_cpu() || from == into ? stream : Stream();
}

}  // namespace

void copy(const Array& from, const Array& into, const Stream& stream) {
  const Array source = from.broadcast_to(into.shape());
  if (!is_complex(into.dtype()) && is_complex(from.dtype())) {
    require_real(from.dtype(), fmt::format("a cast to {}", to_string(into.dtype())));
  }
  if (into.size() == 0) return;
  if (source.dtype() == into.dtype() && source.is_contiguous() && into.is_contiguous() && !source.overlaps(into)) {
    copy_bytes(source, into, stream);
    return;
  }
  const HiddenPath hidden;
  map("x", {{"x", from.to(into.device(), stream)}}, {.out = into, .stream = stream});
}

Array Array::to(Device device, const Stream& stream) const {
  if (device == device_) return *this;

  // The bytes travel in the order in which they lie, so a transposed array arrives transposed, with no extra pass.
  std::vector<int> order(ndim());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int a, int b) { return strides_[a] > strides_[b]; });
  const Array in_order = permute(order);
  const bool is_dense = in_order.is_contiguous();
  const Array source = is_dense ? in_order : contiguous(stream_at_source(device_, device, stream));
  Array moved = empty(source.shape(), dtype_, device, stream);
  if (size_ > 0) copy_bytes(source, moved, stream);
  return is_dense ? moved.as_strided(shape_, strides_) : moved;
}

Array Array::contiguous(const Stream& stream) const {
  if (is_contiguous()) return *this;
  Array result = empty(shape_, dtype_, device_, stream);
  copy(*this, result, stream);
  return result;
}

Array Array::astype(DType dtype, const Stream& stream) const {
  if (dtype == dtype_) return *this;
  Array result = empty(shape_, dtype, device_, stream);
  copy(*this, result, stream);
  return result;
}

Array Array::reshape(Shape shape, const Stream& stream) const {
  const std::string asked = to_string(shape);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = size_ / std::max<std::int64_t>(element_count(shape), 1);
  }
  if (element_count(shape) != size_) {
    fail(ErrorKind::argument, "reshape: the {} elements of {} do not fill {}", size_, to_string(shape_), asked);
  }
  Strides strides = contiguous_strides(shape);
  return contiguous(stream).as_strided(std::move(shape), std::move(strides));
}

}  // namespace gridstride
