#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "gridstride/device.hpp"
#include "gridstride/dtype.hpp"
#include "gridstride/shape.hpp"

namespace gridstride {

class Buffer;

/// A typed, shaped, strided view of reference-counted memory on one device. A copy shares the memory, and
/// `const` protects the view, not the elements. Axes may count from the end, as -1.
class Array {
 public:
  /// No elements, f32, on the CPU.
  Array();

  /// Memory from the device's pool, with whatever it held.
  static Array empty(Shape shape, DType dtype, Device device = {}, const Stream& stream = {});
  static Array zeros(Shape shape, DType dtype, Device device = {}, const Stream& stream = {});

  /// A view of the caller's memory: a host pointer, a CUDA pointer or a cl_mem. `owner` is released with the
  /// last view. No strides mean row-major order.
  static Array wrap(void* data, Shape shape, DType dtype, Device device = {}, Strides strides = {},
                    std::shared_ptr<void> owner = {});

  /// A one-dimensional copy of host values, on the CPU.
  template <class T>
  static Array of(const std::vector<T>& values) {
    return copy_of(values.data(), std::ssize(values), dtype_of<T>());
  }
  template <class T>
  static Array of(std::initializer_list<T> values) {
    return copy_of(values.begin(), std::ssize(values), dtype_of<T>());
  }

  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  int ndim() const { return static_cast<int>(shape_.size()); }
  std::int64_t shape(int axis) const { return shape_[axis_index(axis)]; }
  std::int64_t stride(int axis) const { return strides_[axis_index(axis)]; }
  std::int64_t size() const { return size_; }
  std::int64_t bytes() const { return size_ * size_of(dtype_); }

  /// Whether the elements lie in row-major order with no gaps. Those of a conjugated view lie nowhere.
  bool is_contiguous() const;

  /// Whether each element is the complex conjugate of what the memory holds.
  bool is_conjugated() const { return is_conjugated_; }

  /// Whether the address ranges of the two views meet.
  bool overlaps(const Array& other) const;

  /// The address of the first element, on the CPU or CUDA. OpenCL has none: see `native` and `byte_offset`.
  void* data() const;
  template <class T>
  T* data() const {
    require_dtype(dtype_of<T>());
    return static_cast<T*>(data());
  }

  /// The elements of a contiguous array on the CPU.
  template <class T>
  std::span<T> values() const {
    require_host_values();
    return {data<T>(), static_cast<std::size_t>(size_)};
  }

  /// The base pointer or cl_mem, and where the first element lies in it.
  void* native() const;
  std::int64_t byte_offset() const { return byte_offset_; }
  const std::shared_ptr<Buffer>& buffer() const { return buffer_; }

  // Views: these share the memory.

  /// Swaps the last two axes.
  Array transpose() const;
  Array permute(const std::vector<int>& axes) const;
  /// Elements start, start + step, ... short of stop.
  Array slice(int axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1) const;
  /// Fixes one axis at `index`, and drops it.
  Array select(int axis, std::int64_t index) const;
  Array flip(int axis) const;
  Array broadcast_to(const Shape& shape) const;
  /// The same bytes as another type. Where the size differs, the last axis grows or shrinks.
  Array view(DType dtype) const;
  /// The complex conjugate. A real array is its own. `contiguous` gives one that is stored as it reads.
  Array conj() const;
  /// A complex array's real and imaginary parts, along a new last axis of two. Refuses a conjugated view.
  Array view_as_real() const;
  /// Any view of the same memory, starting `offset` elements from this one's first. Bounds are checked.
  Array as_strided(Shape shape, Strides strides, std::int64_t offset = 0) const;

  // These return the array itself where nothing needs to change, and a copy otherwise.

  /// One extent may be -1. Copies only an array that is not contiguous.
  Array reshape(Shape shape, const Stream& stream = {}) const;
  Array contiguous(const Stream& stream = {}) const;
  Array astype(DType dtype, const Stream& stream = {}) const;
  /// A copy to or from the CPU has finished on return. `stream` belongs to the device that is not the CPU.
  Array to(Device device, const Stream& stream = {}) const;

  /// The elements in row-major order, cast to T, on the host.
  template <class T>
  std::vector<T> to_vector(const Stream& stream = {}) const {
    const Array host = to(Device::cpu(), stream).astype(dtype_of<T>()).contiguous();
    return {host.data<T>(), host.data<T>() + size_};
  }

 private:
  Array(std::shared_ptr<Buffer> buffer, Device device, DType dtype, Shape shape, Strides strides,
        std::int64_t byte_offset);
  static Array copy_of(const void* values, std::int64_t count, DType dtype);
  std::size_t axis_index(int axis) const;
  void require_dtype(DType wanted) const;
  void require_host_values() const;

  std::shared_ptr<Buffer> buffer_;
  Device device_;
  DType dtype_;
  bool is_conjugated_ = false;
  Shape shape_;
  Strides strides_;
  std::int64_t size_;
  std::int64_t byte_offset_;
};

/// Copies `from` into `into`, across devices too, with broadcasting and a cast.
void copy(const Array& from, const Array& into, const Stream& stream = {});

/// "f32 100x64".
std::string describe(const Array& array);

}  // namespace gridstride
