#include "backends/cpu/map/patch.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

namespace gridstride::cpu {
namespace {

/// Steps between neighbours along the two loops of a copy, in elements.
struct Steps {
  std::int64_t outer;
  std::int64_t inner;
};

template <std::int64_t size>
void copy_lines(const std::byte* from, Steps read, std::byte* into, Steps write, std::int64_t outer,
                std::int64_t inner) {
  for (std::int64_t line = 0; line < outer; ++line) {
    const std::byte* const source = from + line * read.outer * size;
    std::byte* const target = into + line * write.outer * size;
    if (read.inner == 1 && write.inner == 1) {
      std::memcpy(target, source, inner * size);
    } else if (read.inner == 0 && write.inner == 1) {
      std::byte values[32];
      for (std::int64_t k = 0; k < 32; k += size) std::memcpy(values + k, source, size);
      std::int64_t done = 0;
      for (; done + 32 <= inner * size; done += 32) std::memcpy(target + done, values, 32);
      for (; done < inner * size; done += size) std::memcpy(target + done, values, size);
    } else {
#pragma GCC unroll 4
      for (std::int64_t k = 0; k < inner; ++k) {
        std::memcpy(target + k * write.inner * size, source + k * read.inner * size, size);
      }
    }
  }
}

/// Transposes the square of T that 16-byte vectors span. Each round of interleaving moves one bit of the line's number
/// into the lane's.
template <class T, std::size_t... lane>
void transpose_square(const std::byte* from, std::int64_t read_step, std::byte* into, std::int64_t write_step,
                      std::index_sequence<lane...> /*lanes*/) {
  using Vector [[gnu::vector_size(16)]] = T;
  constexpr std::size_t side = sizeof...(lane);
  Vector lines[side];
  (std::memcpy(&lines[lane], from + static_cast<std::int64_t>(lane) * read_step, 16), ...);
#pragma GCC unroll 4
  for (std::size_t round = 1; round < side; round *= 2) {
    const Vector before[] = {lines[lane]...};
#pragma GCC unroll 8
    for (std::size_t k = 0; k < side / 2; ++k) {
      lines[2 * k] = __builtin_shufflevector(before[k], before[k + side / 2], (lane / 2 + lane % 2 * side)...);
      lines[2 * k + 1] =
          __builtin_shufflevector(before[k], before[k + side / 2], (lane / 2 + lane % 2 * side + side / 2)...);
    }
  }
  (std::memcpy(into + static_cast<std::int64_t>(lane) * write_step, &lines[lane], 16), ...);
}

template <class T>
void copy_rectangle(const std::byte* from, Steps read, std::byte* into, Steps write, std::int64_t outer,
                    std::int64_t inner) {
  constexpr std::int64_t size = sizeof(T);
  constexpr std::int64_t side = 16 / size;
  const bool is_transpose = read.inner == 1 && write.outer == 1;
  const std::int64_t square_outer = is_transpose ? outer / side * side : 0;
  const std::int64_t square_inner = inner / side * side;
  for (std::int64_t line = 0; line < square_outer; line += side) {
    for (std::int64_t k = 0; k < square_inner; k += side) {
      transpose_square<T>(from + (line * read.outer + k) * size, read.outer * size,
                          into + (k * write.inner + line) * size, write.inner * size, std::make_index_sequence<side>());
    }
  }
  const auto copy_rest = [&](std::int64_t line, std::int64_t k, std::int64_t line_end) {
    if (line == line_end || k == inner) return;
    copy_lines<size>(from + (line * read.outer + k * read.inner) * size, read,
                     into + (line * write.outer + k * write.inner) * size, write, line_end - line, inner - k);
  };
  copy_rest(0, square_inner, square_outer);
  copy_rest(square_outer, 0, outer);
}

/// Runs the inner loop down the columns where rows are too short for one, or where that is how memory lies.
bool goes_by_columns(const Patch& patch) {
  constexpr std::int64_t short_run = 8;
  if (patch.rows < short_run || patch.cols < short_run) return patch.rows > patch.cols;
  return patch.row_stride != 0 && std::abs(patch.row_stride) < std::abs(patch.col_stride);
}

/// `pitch` is the distance between rows in the block.
void copy_layer(const std::byte* from, std::byte* into, const Patch& patch, std::int64_t pitch, std::int64_t size,
                bool from_view) {
  const bool turned = goes_by_columns(patch);
  const Steps view = turned ? Steps{patch.col_stride, patch.row_stride} : Steps{patch.row_stride, patch.col_stride};
  const Steps block = turned ? Steps{1, pitch} : Steps{pitch, 1};
  const auto copy = size == 1   ? copy_rectangle<std::uint8_t>
                    : size == 2 ? copy_rectangle<std::uint16_t>
                    : size == 4 ? copy_rectangle<std::uint32_t>
                    : size == 8 ? copy_rectangle<std::uint64_t>
                                : copy_lines<16>;
  copy(from, from_view ? view : block, into, from_view ? block : view, turned ? patch.cols : patch.rows,
       turned ? patch.rows : patch.cols);
}

/// Layers are small and many, so a stack goes one row of all of them at a time.
void copy_patch(const std::byte* from, std::byte* into, const Patch& patch, std::int64_t size, bool from_view) {
  if (patch.layers == 1) return copy_layer(from, into, patch, patch.cols, size, from_view);
  const Patch across{
      .rows = patch.layers, .cols = patch.cols, .row_stride = patch.layer_stride, .col_stride = patch.col_stride};
  for (std::int64_t row = 0; row < patch.rows; ++row) {
    const std::int64_t in_view = row * patch.row_stride * size;
    const std::int64_t in_block = row * patch.cols * size;
    copy_layer(from + (from_view ? in_view : in_block), into + (from_view ? in_block : in_view), across,
               patch.rows * patch.cols, size, from_view);
  }
}

}  // namespace

void gather(const std::byte* view, const Patch& patch, std::int64_t element_size, std::byte* block) {
  copy_patch(view + patch.offset * element_size, block, patch, element_size, true);
}

void scatter(const std::byte* block, const Patch& patch, std::int64_t element_size, std::byte* view) {
  copy_patch(block, view + patch.offset * element_size, patch, element_size, false);
}

void write_offsets(const Patch& patch, std::int64_t origin, std::int64_t* block) {
  const auto [offset, rows, cols, row_stride, col_stride, layers, layer_stride] = patch;
  for (std::int64_t layer = 0; layer < layers; ++layer) {
    for (std::int64_t row = 0; row < rows; ++row) {
      std::int64_t value = origin + offset + layer * layer_stride + row * row_stride;
      for (std::int64_t col = 0; col < cols; ++col, value += col_stride) *block++ = value;
    }
  }
}

Walk::Walk(const Shape& shape, const Strides& strides) {
  Layout own = Layout{shape, {strides}}.collapsed();
  shape_ = std::move(own.shape);
  strides_ = std::move(own.strides[0]);
}

Patch Walk::patch_at(std::int64_t begin, std::int64_t count) const {
  if (shape_.size() == 1) return {.offset = begin * strides_[0], .cols = count, .col_stride = strides_[0]};
  const std::int64_t width = shape_.back();
  const std::int64_t height = shape_.end()[-2];
  const std::int64_t col = begin % width;
  Patch patch{.offset = offset_of(begin, shape_, strides_),
              .cols = std::min(count, width - col),
              .row_stride = strides_.end()[-2],
              .col_stride = strides_.back()};
  if (patch.cols < width) return patch;
  patch.rows = std::min(count / width, height - begin / width % height);
  if (patch.rows < height || shape_.size() == 2) return patch;
  const std::int64_t depth = shape_.end()[-3];
  patch.layers = std::min(count / patch.size(), depth - begin / patch.size() % depth);
  patch.layer_stride = strides_.end()[-3];
  return patch;
}

}  // namespace gridstride::cpu
