#include "core/fail.hpp"
#include "core/runtime.hpp"
#include "gridstride/array.hpp"

namespace gridstride {

Array Array::transpose() const {
  if (ndim() < 2) return *this;
  Array view = *this;
  std::swap(view.shape_[ndim() - 1], view.shape_[ndim() - 2]);
  std::swap(view.strides_[ndim() - 1], view.strides_[ndim() - 2]);
  return view;
}

Array Array::permute(const std::vector<int>& axes) const {
  if (axes.size() != shape_.size()) {
    fail(ErrorKind::argument, "permute: the shape {} needs {} axes, not {}", to_string(shape_), ndim(), axes.size());
  }
  Array view = *this;
  std::vector<bool> taken(axes.size());
  for (std::size_t to = 0; to < axes.size(); ++to) {
    const std::size_t from = axis_index(axes[to]);
    if (taken[from]) fail(ErrorKind::argument, "permute: axis {} is named twice", from);
    taken[from] = true;
    view.shape_[to] = shape_[from];
    view.strides_[to] = strides_[from];
  }
  return view;
}

Array Array::slice(int axis, std::int64_t start, std::int64_t stop, std::int64_t step) const {
  const std::size_t index = axis_index(axis);
  if (start < 0 || stop < start || stop > shape_[index] || step < 1) {
    fail(ErrorKind::argument, "slice: {}:{}:{} does not run forwards within axis {} of {}", start, stop, step, index,
         to_string(shape_));
  }
  Shape shape = shape_;
  Strides strides = strides_;
  shape[index] = stop == start ? 0 : (stop - start - 1) / step + 1;
  if (shape[index] > 1) strides[index] *= step;
  return as_strided(std::move(shape), std::move(strides), start * strides_[index]);
}

Array Array::select(int axis, std::int64_t index) const {
  const auto dropped = static_cast<std::ptrdiff_t>(axis_index(axis));
  if (index < 0 || index >= shape_[dropped]) {
    fail(ErrorKind::argument, "select: {} is outside axis {} of {}", index, dropped, to_string(shape_));
  }
  Array view = slice(axis, index, index + 1);
  view.shape_.erase(view.shape_.begin() + dropped);
  view.strides_.erase(view.strides_.begin() + dropped);
  return view;
}

Array Array::flip(int axis) const {
  const std::size_t index = axis_index(axis);
  Strides strides = strides_;
  strides[index] = -strides[index];
  return as_strided(shape_, std::move(strides), (shape_[index] - 1) * strides_[index]);
}

Array Array::broadcast_to(const Shape& shape) const {
  if (shape == shape_) return *this;
  if (broadcast_shapes(shape_, shape) != shape) {
    fail(ErrorKind::argument, "the shape {} does not broadcast to {}", to_string(shape_), to_string(shape));
  }
  Strides strides(shape.size(), 0);
  const std::size_t added = shape.size() - shape_.size();
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if (shape_[axis] != 1) strides[added + axis] = strides_[axis];
  }
  return as_strided(shape, std::move(strides));
}

Array Array::conj() const {
  Array view = *this;
  view.is_conjugated_ = is_complex(dtype_) && !is_conjugated_;
  return view;
}

Array Array::view_as_real() const {
  if (!is_complex(dtype_))
    fail(ErrorKind::type, "view_as_real: the array holds {}, not c64 or c128", to_string(dtype_));
  require_dtype(dtype_);
  Shape shape = shape_;
  Strides strides = strides_;
  for (int axis = 0; axis < ndim(); ++axis) strides[axis] = shape[axis] > 1 && size_ > 0 ? 2 * strides[axis] : 0;
  shape.push_back(2);
  strides.push_back(1);
  return {buffer_, device_, real_type(dtype_), std::move(shape), std::move(strides), byte_offset_};
}

Array Array::view(DType dtype) const {
  if (dtype == dtype_) return *this;
  require_dtype(dtype_);  // A conjugated view has no bytes of its own.
  const std::int64_t from = size_of(dtype_);
  const std::int64_t to = size_of(dtype);
  if (from == to) return {buffer_, device_, dtype, shape_, strides_, byte_offset_};

  const std::int64_t start = start_address(*this);
  bool fits =
      ndim() > 0 && (shape_.back() <= 1 || strides_.back() == 1) && shape_.back() * from % to == 0 && start % to == 0;
  Strides strides = strides_;
  for (int axis = 0; axis < ndim() - 1; ++axis) {
    fits &= shape_[axis] <= 1 || strides[axis] * from % to == 0;
    strides[axis] = strides[axis] * from / to;
  }
  if (!fits) {
    fail(ErrorKind::argument, "view: the rows of this {} array are not whole, aligned runs of {}", describe(*this),
         to_string(dtype));
  }
  Shape shape = shape_;
  shape.back() = shape.back() * from / to;
  strides.back() = 1;
  return {buffer_, device_, dtype, std::move(shape), std::move(strides), byte_offset_};
}

}  // namespace gridstride
