#include "gridstride/array.hpp"

#include <cstring>

#include "core/fail.hpp"
#include "core/runtime.hpp"
#include "gridstride/interop.hpp"

namespace gridstride {
namespace {

/// The caller's own memory.
class WrappedBuffer final : public Buffer {
 public:
  WrappedBuffer(void* data, std::int64_t begin, std::int64_t end, std::shared_ptr<void> owner)
      : Buffer(data, begin, end), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<void> owner_;
};

/// As element_count, whose limit keeps the bytes of every narrower type within 63 bits.
std::int64_t checked_count(const Shape& shape, DType dtype) {
  const std::int64_t count = element_count(shape);
  if (std::int64_t bytes = 0; __builtin_mul_overflow(count, size_of(dtype), &bytes)) {
    fail(ErrorKind::argument, "{} {} has more elements than any memory holds", to_string(dtype), to_string(shape));
  }
  return count;
}

/// The bytes that a view touches, counted from its first element.
struct Reach {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

Reach reach_of(const Shape& shape, const Strides& strides, DType dtype) {
  if (strides.size() != shape.size()) {
    fail(ErrorKind::argument, "the shape {} needs {} strides, not {}", to_string(shape), shape.size(), strides.size());
  }
  if (checked_count(shape, dtype) == 0) return {};
  Reach reach{0, size_of(dtype)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t span = 0;
    std::int64_t& side = strides[axis] < 0 ? reach.begin : reach.end;
    if (__builtin_mul_overflow((shape[axis] - 1) * size_of(dtype), strides[axis], &span) ||
        __builtin_add_overflow(side, span, &side)) {
      fail(ErrorKind::argument, "a stride of {} reaches past the end of any memory", strides[axis]);
    }
  }
  return reach;
}

}  // namespace

Array::Array() : Array(nullptr, Device::cpu(), DType::f32, {0}, {1}, 0) {}

Array::Array(std::shared_ptr<Buffer> buffer, Device device, DType dtype, Shape shape, Strides strides,
             std::int64_t byte_offset)
    : buffer_(std::move(buffer)),
      device_(device),
      dtype_(dtype),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      size_(checked_count(shape_, dtype)),
      byte_offset_(size_ == 0 ? 0 : byte_offset) {}

Array Array::empty(Shape shape, DType dtype, Device device, const Stream& stream) {
  if (const auto* allocate = ScopedAllocator::find(device); allocate != nullptr && element_count(shape) > 0) {
    Array given = (*allocate)(shape, dtype);
    if (given.shape() != shape || given.dtype() != dtype || given.device() != device || !given.is_contiguous()) {
      fail(ErrorKind::argument, "the allocator was asked for a contiguous {} {} on {}, and gave {} on {}",
           to_string(dtype), to_string(shape), device.id(), describe(given), given.device().id());
    }
    return given;
  }
  Strides strides = contiguous_strides(shape);
  Array array(nullptr, device, dtype, std::move(shape), std::move(strides), 0);
  if (array.size_ > 0) array.buffer_ = device.runtime().allocate(array.bytes(), stream);
  return array;
}

Array Array::zeros(Shape shape, DType dtype, Device device, const Stream& stream) {
  Array array = empty(std::move(shape), dtype, device, stream);
  if (array.size_ > 0) device.runtime().zero(array, stream);
  return array;
}

Array Array::wrap(void* data, Shape shape, DType dtype, Device device, Strides strides, std::shared_ptr<void> owner) {
  if (strides.empty()) strides = contiguous_strides(shape);
  const Reach reach = reach_of(shape, strides, dtype);
  if (data == nullptr && reach.end > 0) {
    fail(ErrorKind::argument, "a null pointer cannot hold an array of shape {}", to_string(shape));
  }
  if (reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) != 0 && reach.end > 0) {
    fail(ErrorKind::argument, "the address of {} values must be a multiple of {}", to_string(dtype), size_of(dtype));
  }
  return {std::make_shared<WrappedBuffer>(data, reach.begin, reach.end, std::move(owner)),
          device,
          dtype,
          std::move(shape),
          std::move(strides),
          0};
}

Array Array::copy_of(const void* values, std::int64_t count, DType dtype) {
  Array array = empty({count}, dtype);
  if (count > 0) std::memcpy(array.data(), values, array.bytes());
  return array;
}

Array Array::as_strided(Shape shape, Strides strides, std::int64_t offset) const {
  const Reach reach = reach_of(shape, strides, dtype_);
  const __int128_t first = byte_offset_ + static_cast<__int128_t>(offset) * size_of(dtype_);
  if (reach.end > 0 && (!buffer_ || first + reach.begin < buffer_->begin() || first + reach.end > buffer_->end())) {
    fail(ErrorKind::argument, "a view of shape {} at offset {} reaches outside the memory of the {} array",
         to_string(shape), offset, describe(*this));
  }
  Array view(buffer_, device_, dtype_, std::move(shape), std::move(strides), static_cast<std::int64_t>(first));
  view.is_conjugated_ = is_conjugated_;
  return view;
}

bool Array::is_contiguous() const {
  std::int64_t step = 1;
  for (std::size_t axis = shape_.size(); axis-- > 0 && size_ > 0; step *= shape_[axis]) {
    if (shape_[axis] != 1 && strides_[axis] != step) return false;
  }
  return !is_conjugated_;
}

bool Array::overlaps(const Array& other) const {
  if (size_ == 0 || other.size_ == 0 || device_ != other.device_) return false;
  if (device_.backend() == Backend::opencl && native() != other.native()) return false;
  const std::int64_t distance = start_address(other) - start_address(*this);
  const Reach mine = reach_of(shape_, strides_, dtype_);
  const Reach theirs = reach_of(other.shape_, other.strides_, other.dtype_);
  return mine.begin < distance + theirs.end && distance + theirs.begin < mine.end;
}

void* Array::native() const { return buffer_ ? buffer_->handle() : nullptr; }

void* Array::data() const {
  if (device_.backend() == Backend::opencl) {
    fail(ErrorKind::argument, "an array on {} has no address; copy it to the CPU, or use its cl_mem", device_.id());
  }
  return static_cast<char*>(native()) + byte_offset_;
}

std::size_t Array::axis_index(int axis) const {
  if (axis < -ndim() || axis >= ndim()) {
    fail(ErrorKind::argument, "an array of shape {} has no axis {}", to_string(shape_), axis);
  }
  return axis < 0 ? axis + ndim() : axis;
}

void Array::require_dtype(DType wanted) const {
  if (wanted != dtype_) fail(ErrorKind::type, "the array holds {}, not {}", to_string(dtype_), to_string(wanted));
  if (is_conjugated_) fail(ErrorKind::argument, "the array is a conjugated view; call contiguous() to read it");
}

void Array::require_host_values() const {
  if (!device_.is_cpu()) fail(ErrorKind::argument, "the array is on {}; copy it to the CPU to read it", device_.id());
  if (!is_contiguous()) {
    fail(ErrorKind::argument, "the array is a {} view; call contiguous() to read it as a span",
         is_conjugated_ ? "conjugated" : "strided");
  }
}

std::int64_t start_address(const Array& array) {
  const bool has_address = array.device().backend() != Backend::opencl;
  return (has_address ? reinterpret_cast<std::intptr_t>(array.native()) : 0) + array.byte_offset();
}

std::string describe(const Array& array) {
  return fmt::format("{} {}", to_string(array.dtype()), to_string(array.shape()));
}

}  // namespace gridstride
