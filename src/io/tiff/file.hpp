#pragma once

#include <tiffio.h>

#include <exception>
#include <memory>
#include <string>
#include <string_view>

#include "io/input.hpp"

namespace gridstride::io {

/// libtiff on an Input, with its errors kept for an exception rather than printed.
class TiffFile {
 public:
  explicit TiffFile(Input input);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }
  const Input& input() const { return input_; }

  /// A tag of the current page, or its default.
  template <class T>
  T field(std::uint32_t tag) const {
    T value{};
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  /// A tag of text, or nothing. libtiff need not know the tag.
  std::string_view text(std::uint32_t tag) const;

  /// How many values the current page has in a tag that libtiff does not know.
  std::int64_t private_count(std::uint32_t tag) const;

  /// Reads bytes that no directory lists. Returns whether they were all there.
  bool read_at(std::int64_t offset, void* into, std::int64_t bytes);

  /// Throws libtiff's complaint unless `succeeded`.
  void check(bool succeeded);

 private:
  static tmsize_t read_bytes(thandle_t handle, void* into, tmsize_t bytes);
  static toff_t size_in_bytes(thandle_t handle);
  static toff_t seek_to(thandle_t handle, toff_t offset, int whence);

  Input input_;
  std::exception_ptr failed_read_;
  std::string complaint_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

}  // namespace gridstride::io
