#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/layout.hpp"

// Moves elements between a strided view and a dense block.
namespace gridstride::cpu {

/// A rectangle of a view, or a stack of small ones. The offset and the strides count elements.
struct Patch {
  std::int64_t offset = 0;
  std::int64_t rows = 1;
  std::int64_t cols = 1;
  std::int64_t row_stride = 0;
  std::int64_t col_stride = 0;
  std::int64_t layers = 1;
  std::int64_t layer_stride = 0;

  std::int64_t size() const { return layers * rows * cols; }
  bool is_dense() const { return layers == 1 && col_stride == 1 && (rows == 1 || row_stride == cols); }
};

void gather(const std::byte* view, const Patch& patch, std::int64_t element_size, std::byte* block);
void scatter(const std::byte* block, const Patch& patch, std::int64_t element_size, std::byte* view);

/// Writes each element's offset, plus `origin`.
void write_offsets(const Patch& patch, std::int64_t origin, std::int64_t* block);

/// One view in row-major order.
class Walk {
 public:
  Walk(const Shape& shape, const Strides& strides);

  bool is_dense() const { return shape_.size() == 1 && strides_[0] == 1; }
  bool is_constant() const { return shape_.size() == 1 && strides_[0] == 0; }

  /// The largest patch that starts at element `begin` and has at most `count` elements.
  Patch patch_at(std::int64_t begin, std::int64_t count) const;

 private:
  Shape shape_;
  Strides strides_;
};

}  // namespace gridstride::cpu
