#include "io/memory.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "gridstride/memory.hpp"

namespace gridstride::io {

void require_memory(const Input& input, std::int64_t bytes) {
  if (bytes <= Device::cpu().info().memory_bytes) return;
  fail(ErrorKind::memory, "{}: reading it takes {}, but {}", input.name(), format_bytes(bytes),
       to_string(memory_limit()));
}

void require_possible(const Input& input, const Shape& shape, DType dtype) {
  if (shape.size() > max_dimensions) input.fail("it has {} dimensions; the limit is {}", shape.size(), max_dimensions);
  // Extents beside a zero count too, since strides are made from them.
  std::int64_t bytes = size_of(dtype);
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes) || bytes > gib * gib) {
      input.fail("it claims to hold {} {}, which no memory could", to_string(dtype), to_string(shape));
    }
  }
}

std::int64_t claimed_bytes(const Input& input, const Shape& shape, DType dtype) {
  require_possible(input, shape, dtype);
  return element_count(shape) * size_of(dtype);
}

void fail_cut_short(const Input& input, const Shape& shape, DType dtype, std::int64_t bytes_found) {
  input.fail("it is cut short: {} {} takes {} bytes, but the data ends after {}", to_string(dtype), to_string(shape),
             claimed_bytes(input, shape, dtype), bytes_found);
}

void require_data(const Input& input, const Shape& shape, DType dtype) {
  const std::int64_t bytes = claimed_bytes(input, shape, dtype);
  if (input.remaining().value_or(bytes) < bytes) fail_cut_short(input, shape, dtype, *input.remaining());
}

Array allocate(const Input& input, const Shape& shape, DType dtype) {
  require_memory(input, claimed_bytes(input, shape, dtype));
  try {
    return Array::empty(shape, dtype);
  } catch (const Error& error) {
    fail(error.kind(), input.name() + ": " + error.message());
  }
}

void GrowingBuffer::grow(std::int64_t least) {
  const std::int64_t capacity = std::max(least, capacity_ + capacity_ / 4 + 64 * kib);
  require_memory(input_, capacity);
  char* const old = data_.release();
  char* const moved = static_cast<char*>(std::realloc(old, capacity));
  data_.reset(moved != nullptr ? moved : old);
  if (moved == nullptr) {
    fail(ErrorKind::memory, "{}: out of memory after {}: {}", input_.name(), format_bytes(size_),
         to_string(memory_limit()));
  }
  capacity_ = capacity;
}

Array GrowingBuffer::release(Shape shape, DType dtype) {
  if (size_ == 0) return Array::empty(std::move(shape), dtype);
  const std::shared_ptr<void> owner = std::move(data_);
  size_ = capacity_ = 0;
  return Array::wrap(owner.get(), std::move(shape), dtype, Device::cpu(), {}, owner);
}

}  // namespace gridstride::io
