#pragma once

#include <cstdint>
#include <vector>

#include "io/image.hpp"
#include "io/palette.hpp"
#include "io/tiff/file.hpp"

// Which images a TIFF holds. A page is one directory, and may hold several slices.
namespace gridstride::io {

struct Page {
  ImageSize size;
  DType dtype = DType::u8;
  int bits = 8;     ///< of a stored sample
  int samples = 1;  ///< stored for a pixel
  bool palette = false;
  std::int64_t depth = 1;  ///< slices, by the ImageDepth tag

  Shape shape() const;
  bool operator==(const Page&) const = default;
};

/// The current page. With Palette::indices, it has no palette.
Page describe_page(const TiffFile& file, std::optional<Palette> palette);

/// The current page's palette.
std::vector<Color> read_palette(TiffFile& file, int bits);

/// Whether the writer left out a strip or tile of the current page, as it may where all the values are alike.
bool is_absent(const TiffFile& file, std::uint32_t block);

/// The value of an absent block.
double absent_value(const TiffFile& file);

struct Pages {
  Page page;                           ///< they are all alike
  std::vector<std::uint64_t> offsets;  ///< of their directories, without thumbnails and masks
  std::int64_t slices = 1;             ///< in each
  /// If not 0, the directory lists only the first slice, and the others follow it at this distance in bytes.
  std::int64_t slice_bytes = 0;

  Shape shape() const;
};

Pages list_pages(TiffFile& file, std::optional<Palette> palette);

}  // namespace gridstride::io
