#include "io/tiff/pages.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>

#include "core/numbers.hpp"
#include "io/memory.hpp"

namespace gridstride::io {
namespace {

constexpr std::uint32_t gdal_nodata_tag = 42113;
constexpr std::uint32_t metamorph_planes_tag = 33629;

DType sample_type(const TiffFile& file, int bits) {
  const auto format = file.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
  if (is_unsigned && bits >= 1 && bits <= 16) return bits <= 8 ? DType::u8 : DType::u16;
  for (const DType dtype : real_dtypes) {
    if (8 * size_of(dtype) != bits) continue;
    if (is_unsigned && is_unsigned_integer(dtype)) return dtype;
    if (format == SAMPLEFORMAT_INT && is_signed_integer(dtype)) return dtype;
    if (format == SAMPLEFORMAT_IEEEFP && is_float(dtype)) return dtype;
  }
  file.input().fail("the TIFF has {}-bit {}samples, which cannot be read", bits,
                    format >= SAMPLEFORMAT_COMPLEXINT ? "complex " : "");
}

/// The most that a scheme can shrink data by; 0 where there is no useful bound.
double best_ratio(int compression) {
  switch (compression) {
    case COMPRESSION_NONE: return 1;
    case COMPRESSION_PACKBITS: return 64;
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE: return 1032;
    case COMPRESSION_LZW: return 4096;
    default: return 0;
  }
}

std::uint32_t block_count(const TiffFile& file) {
  return TIFFIsTiled(file.get()) != 0 ? TIFFNumberOfTiles(file.get()) : TIFFNumberOfStrips(file.get());
}

bool is_sparse(const TiffFile& file) {
  for (std::uint32_t block = 0, count = block_count(file); block < count; ++block) {
    if (is_absent(file, block)) return true;
  }
  return false;
}

bool is_thumbnail_or_mask(const TiffFile& file) {
  return (file.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
}

std::string_view after(std::string_view text, std::string_view lead) {
  const std::size_t at = text.find(lead);
  return at == std::string_view::npos ? "" : text.substr(at + lead.size());
}

/// How many images the writer's own notes say that there are, or 0.
std::int64_t images_claimed(const TiffFile& file, const Page& page) {
  const std::string_view description = file.text(TIFFTAG_IMAGEDESCRIPTION);
  std::int64_t count = 0;
  if (const std::string_view imagej = after(description, "\nimages="); !imagej.empty()) {
    std::from_chars(imagej.begin(), imagej.end(), count);
    return count;
  }
  if (description.find(R"("truncated": true)") == std::string_view::npos)
    return file.private_count(metamorph_planes_tag);
  // tifffile's notes give the whole array's shape.
  double elements = 1;
  for (std::string_view rest = after(description, R"("shape": [)"); !rest.empty(); rest = after(rest, ",")) {
    rest = rest.substr(0, rest.find(']'));
    rest.remove_prefix(rest.starts_with(' ') ? 1 : 0);
    std::from_chars(rest.begin(), rest.end(), count);
    elements *= static_cast<double>(count);
  }
  elements /= static_cast<double>(page.size.rows) * static_cast<double>(page.size.columns) * page.samples;
  return elements > 0 && elements < 0x1p62 ? static_cast<std::int64_t>(elements) : 0;
}

/// The bytes of the current page's first slice, if they lie in one run as they are; otherwise 0.
std::int64_t plain_slice_bytes(const TiffFile& file, const Page& page) {
  TIFF* const tiff = file.get();
  if (TIFFIsTiled(tiff) != 0 || file.field<std::uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE ||
      page.bits != 8 * size_of(page.dtype) ||
      TIFFGetStrileOffset(tiff, 0) > static_cast<std::uint64_t>(*file.input().size())) {
    return 0;
  }
  const bool has_planes = file.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE && page.samples > 1;
  if (is_sparse(file) || (has_planes && page.depth > 1)) return 0;
  for (std::uint32_t strip = 1, count = block_count(file); strip < count; ++strip) {
    const std::uint64_t end = TIFFGetStrileOffset(tiff, strip - 1) + TIFFGetStrileByteCount(tiff, strip - 1);
    if (TIFFGetStrileOffset(tiff, strip) != end) return 0;
  }
  return page.size.rows * page.size.columns * page.samples * size_of(page.dtype);
}

/// ImageJ past 4 GiB, MetaMorph and tifffile list only the first image of a stack, and store the rest straight after.
/// So does tifffile with a volume in strips, of which libtiff keeps only the first slice's list.
void find_slices(const TiffFile& file, Pages& pages) {
  const Input& input = file.input();
  const Page& page = pages.page;
  const std::int64_t listed = std::ssize(pages.offsets);
  const std::int64_t bytes = plain_slice_bytes(file, page);
  const std::int64_t room =
      bytes == 0 ? 0 : (*input.size() - static_cast<std::int64_t>(TIFFGetStrileOffset(file.get(), 0))) / bytes;
  pages.slices = page.depth;
  if (page.depth > 1) {
    if (TIFFIsTiled(file.get()) != 0) return;
    if (bytes == 0 || !file.text(TIFFTAG_SOFTWARE).starts_with("tifffile")) {
      input.fail("its volume of {} slices is stored in strips that cannot be read; save it in tiles, or as pages",
                 page.depth);
    }
    pages.slice_bytes = bytes;
    return;
  }
  const std::int64_t claimed = images_claimed(file, page);
  if (claimed <= listed) return;
  if (listed == 1 && room >= claimed) {
    pages.slices = claimed;
    pages.slice_bytes = bytes;
  } else if (listed == 1 && room > 1 && TIFFGetStrileOffset(file.get(), 0) > pages.offsets[0]) {
    input.fail("it is cut short: it has the data of only {} of its {} images", room, claimed);
  } else {
    // A program that takes pages out of a stack may keep the stack's notes.
    input.warn("its notes speak of {} images, but it lists only {}, and no more were read", claimed, listed);
  }
}

/// The pages to read, of the chain that the file is at the start of, each with its number from 1.
std::vector<std::pair<std::uint64_t, int>> full_images(TiffFile& file) {
  TIFF* const tiff = file.get();
  const std::uint64_t first = TIFFCurrentDirOffset(tiff);
  // TIFF/EP and DNG hang the full image below its thumbnail.
  std::uint16_t count = 0;
  const std::uint64_t* listed = nullptr;
  TIFFGetField(tiff, TIFFTAG_SUBIFD, &count, &listed);
  const std::vector<std::uint64_t> children(listed, listed + (listed == nullptr ? 0 : count));

  std::vector<std::pair<std::uint64_t, int>> found;
  for (int number = 1;; ++number) {
    if (!is_thumbnail_or_mask(file)) found.emplace_back(TIFFCurrentDirOffset(tiff), number);
    if (TIFFLastDirectory(tiff) != 0) break;
    file.check(TIFFReadDirectory(tiff) != 0);
  }
  if (!found.empty()) return found;
  for (const std::uint64_t child : children) {
    file.check(child != 0 && TIFFSetSubDirectory(tiff, child) != 0);
    if (!is_thumbnail_or_mask(file)) return {{child, 1}};
  }
  file.input().warn("each of its pages is marked as a thumbnail or a mask, and only the first was read");
  return {{first, 1}};
}

void warn_of_oddities(TiffFile& file, const Page& page, std::optional<Palette> palette) {
  if (const auto orientation = file.field<std::uint16_t>(TIFFTAG_ORIENTATION); orientation > ORIENTATION_TOPLEFT) {
    file.input().warn("its orientation tag ({}) asks for a flip or a turn; the rows are as stored", orientation);
  }
  const bool is_imagej = file.text(TIFFTAG_IMAGEDESCRIPTION).starts_with("ImageJ=");
  if (page.palette && !palette && (is_imagej || is_ramp(read_palette(file, page.bits)))) {
    warn_of_display_palette(file.input());
  }
}

}  // namespace

Shape Page::shape() const {
  Shape extents = size.shape();
  if (depth != 1) extents.insert(extents.begin(), depth);
  return extents;
}

Shape Pages::shape() const {
  Shape extents = page.size.shape();
  if (slices > 1) extents.insert(extents.begin(), slices);
  if (offsets.size() > 1) extents.insert(extents.begin(), std::ssize(offsets));
  return extents;
}

Page describe_page(const TiffFile& file, std::optional<Palette> palette) {
  const auto compression = file.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  const auto colors = file.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC);
  if (colors == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG) {
    TIFFSetField(file.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  }
  Page page{.bits = file.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE),
            .samples = file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL),
            .depth = std::max(file.field<std::uint32_t>(TIFFTAG_IMAGEDEPTH), 1U)};
  page.dtype = sample_type(file, page.bits);
  page.palette =
      colors == PHOTOMETRIC_PALETTE && page.samples == 1 && page.dtype == DType::u8 && palette != Palette::indices;
  page.size = {file.field<std::uint32_t>(TIFFTAG_IMAGELENGTH), file.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
               page.palette ? 3 : page.samples};

  const Input& input = file.input();
  require_possible(input, page.shape(), page.dtype);
  const auto pixels = static_cast<double>(page.depth * page.size.rows * page.size.columns);
  const double most_bytes = best_ratio(compression) * static_cast<double>(*input.size());
  // A sparse file may be far smaller than its image, but it still lists every block.
  if (most_bytes > 0 && pixels * page.samples * page.bits / 8 > most_bytes &&
      (block_count(file) > *input.size() / 4 || !is_sparse(file))) {
    input.fail("it is cut short: {} bytes cannot hold a TIFF of {} {}", *input.size(), to_string(page.dtype),
               to_string(page.shape()));
  }
  return page;
}

std::vector<Color> read_palette(TiffFile& file, int bits) {
  std::array<const std::uint16_t*, 3> ramps{};
  file.check(TIFFGetField(file.get(), TIFFTAG_COLORMAP, ramps.data(), &ramps[1], &ramps[2]) != 0);
  std::vector<Color> colors(std::size_t{1} << bits);
  for (std::size_t index = 0; index < colors.size(); ++index) {
    for (int channel = 0; channel < 3; ++channel) colors[index][channel] = ramps[channel][index] >> 8;
  }
  return colors;
}

bool is_absent(const TiffFile& file, std::uint32_t block) {
  int offset_error = 0;
  int count_error = 0;
  return TIFFGetStrileOffsetWithErr(file.get(), block, &offset_error) == 0 &&
         TIFFGetStrileByteCountWithErr(file.get(), block, &count_error) == 0 && offset_error == 0 && count_error == 0;
}

double absent_value(const TiffFile& file) {
  const std::string_view text = file.text(gdal_nodata_tag);
  double value = 0;
  if (!text.empty()) fast_float::from_chars(text.begin(), text.end(), value);
  return value;
}

Pages list_pages(TiffFile& file, std::optional<Palette> palette) {
  const std::vector<std::pair<std::uint64_t, int>> images = full_images(file);
  const auto go_to = [&](std::uint64_t offset) { file.check(TIFFSetSubDirectory(file.get(), offset) != 0); };
  Pages pages;
  for (const auto& [offset, number] : images) {
    go_to(offset);
    const Page page = describe_page(file, palette);
    if (pages.offsets.empty()) pages.page = page;
    if (page != pages.page) {
      file.input().fail("page {} is {} {}, but page {} is {} {}; the pages of one array must be alike", number,
                        to_string(page.dtype), to_string(page.shape()), images[0].second, to_string(pages.page.dtype),
                        to_string(pages.page.shape()));
    }
    pages.offsets.push_back(offset);
  }
  go_to(pages.offsets[0]);
  warn_of_oddities(file, pages.page, palette);
  find_slices(file, pages);
  return pages;
}

}  // namespace gridstride::io
