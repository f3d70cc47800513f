// A TIFF is a chain of pages, each cut into strips or tiles. One row of those, a band, is decoded at a time.

#include <algorithm>
#include <cstring>

#include "core/numbers.hpp"
#include "io/formats.hpp"
#include "io/image.hpp"
#include "io/memory.hpp"
#include "io/tiff_file.hpp"

namespace gridstride::io {
namespace {

struct Page {
  ImageSize size;
  DType dtype = DType::u8;
  int bits = 8;     ///< of a stored sample
  int samples = 1;  ///< stored for a pixel
  bool palette = false;

  bool operator==(const Page&) const = default;
};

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

Page describe_page(const TiffFile& file) {
  const auto compression = file.field<std::uint16_t>(TIFFTAG_COMPRESSION);
  const auto colors = file.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC);
  if (colors == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG) {
    TIFFSetField(file.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  }
  Page page{.bits = file.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE),
            .samples = file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL)};
  page.dtype = sample_type(file, page.bits);
  page.palette = colors == PHOTOMETRIC_PALETTE && page.samples == 1 && page.dtype == DType::u8;
  page.size = {file.field<std::uint32_t>(TIFFTAG_IMAGELENGTH), file.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
               page.palette ? 3 : page.samples};

  const Input& input = file.input();
  const auto pixels = static_cast<double>(page.size.rows) * static_cast<double>(page.size.columns);
  require_possible(input, page.size.shape(), page.dtype);
  const double ratio = best_ratio(compression);
  if (ratio > 0 && pixels * page.samples * page.bits / 8 > ratio * static_cast<double>(*input.size())) {
    input.fail("it is cut short: {} bytes cannot hold a TIFF of {} {}", *input.size(), to_string(page.dtype),
               to_string(page.size.shape()));
  }
  return page;
}

/// Sample `index` of a row whose samples are not whole bytes. The highest bits come first.
std::uint16_t packed_sample(const std::uint8_t* row, std::int64_t index, int bits) {
  unsigned sample = 0;
  for (std::int64_t bit = index * bits; bit < (index + 1) * bits; ++bit) {
    sample = sample << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
  }
  return sample;
}

class TiffSource final : public Source {
 public:
  explicit TiffSource(Input input) : file_(std::move(input)) {
    format = "TIFF";
    list_pages();
    dtype = page_.dtype;
    shape = page_.size.shape();
    if (offsets_.size() > 1) shape->insert(shape->begin(), std::ssize(offsets_));
    require_possible(file_.input(), *shape, dtype);
  }

  std::int64_t read(void* into, std::int64_t count) override {
    const std::int64_t wanted = count * size_of(dtype);
    std::int64_t done = 0;
    while (done < wanted && (!unread_.empty() || decode_band())) {
      const std::int64_t step = std::min(wanted - done, std::ssize(unread_));
      std::memcpy(static_cast<char*>(into) + done, unread_.data(), step);
      unread_ = unread_.subspan(step);
      done += step;
    }
    return done / size_of(dtype);
  }

  Array read_all() override {
    Array array = allocate(file_.input(), *shape, dtype);
    read(array.data(), array.size());
    return array;
  }

  void rewind() override {
    next_page_ = 0;
    next_row_ = 0;
    unread_ = {};
  }

 private:
  void list_pages() {
    const Input& input = file_.input();
    page_ = describe_page(file_);
    warn_of_oddities();
    offsets_.push_back(TIFFCurrentDirOffset(file_.get()));
    for (int number = 2; TIFFLastDirectory(file_.get()) == 0; ++number) {
      file_.check(TIFFReadDirectory(file_.get()) != 0);
      if ((file_.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0) continue;
      if (const Page page = describe_page(file_); page != page_) {
        input.fail("page {} is {} {}, but page 1 is {} {}; the pages of one array must be alike", number,
                   to_string(page.dtype), to_string(page.size.shape()), to_string(page_.dtype),
                   to_string(page_.size.shape()));
      }
      offsets_.push_back(TIFFCurrentDirOffset(file_.get()));
    }
  }

  void warn_of_oddities() const {
    if (const auto orientation = file_.field<std::uint16_t>(TIFFTAG_ORIENTATION); orientation > ORIENTATION_TOPLEFT) {
      file_.input().warn("its orientation tag ({}) asks for a flip or a turn; the rows are as stored", orientation);
    }
    // Past 4 GiB, ImageJ lists only the first page of a stack, and stores the rest straight after it.
    const char* description = "";
    TIFFGetField(file_.get(), TIFFTAG_IMAGEDESCRIPTION, &description);
    const char* images = std::strstr(description, "\nimages=");
    const std::int64_t count = images != nullptr ? std::strtoll(images + std::strlen("\nimages="), nullptr, 10) : 0;
    if (count > 1 && TIFFLastDirectory(file_.get()) != 0) {
      file_.input().warn(fmt::format("it lists only the first of its {} images; for all, read ", count) +
                         Advice{Option::raw, std::string(to_string(page_.dtype))} +
                         fmt::format(" with {} byte order, offset={} and shape={}x{}",
                                     TIFFIsBigEndian(file_.get()) != 0 ? "big" : "little",
                                     TIFFGetStrileOffset(file_.get(), 0), count, to_string(page_.size.shape())));
    }
  }

  void start_page() {
    file_.check(TIFFSetSubDirectory(file_.get(), offsets_[next_page_]) != 0);
    file_.check(describe_page(file_) == page_);
    tiled_ = TIFFIsTiled(file_.get()) != 0;
    planes_ = file_.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? page_.samples : 1;
    block_rows_ = file_.field<std::uint32_t>(tiled_ ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
    block_columns_ = tiled_ ? file_.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : page_.size.columns;
    file_.check(block_rows_ > 0 && block_columns_ > 0);
    block_rows_ = std::min(block_rows_, page_.size.rows);
    block_row_bytes_ = ceil_div(block_columns_ * (page_.samples / planes_) * page_.bits, 8);
    block_ = allocate(file_.input(), {block_rows_, block_row_bytes_}, DType::u8);
    band_ = allocate(file_.input(), {block_rows_, page_.size.columns, page_.size.channels, size_of(dtype)}, DType::u8);
    if (page_.palette) load_palette();
  }

  void load_palette() {
    std::array<const std::uint16_t*, 3> ramps{};
    file_.check(TIFFGetField(file_.get(), TIFFTAG_COLORMAP, ramps.data(), &ramps[1], &ramps[2]) != 0);
    for (int index = 0; index < 1 << page_.bits; ++index) {
      for (int channel = 0; channel < 3; ++channel) palette_[index][channel] = ramps[channel][index] >> 8;
    }
  }

  bool decode_band() {
    if (next_page_ == std::ssize(offsets_)) return false;
    if (next_row_ == 0) start_page();
    TIFF* const tiff = file_.get();
    const std::int64_t rows = std::min(block_rows_, page_.size.rows - next_row_);
    const std::int64_t bytes = rows * block_row_bytes_;
    for (int plane = 0; plane < planes_; ++plane) {
      for (std::int64_t column = 0; column < page_.size.columns; column += block_columns_) {
        const tmsize_t got =
            tiled_ ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, column, next_row_, 0, plane), block_.data(), bytes)
                   : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, next_row_, plane), block_.data(), bytes);
        if (got >= 0 && got < bytes) file_.input().fail("the TIFF has subsampled colour, which cannot be read");
        file_.check(got == bytes);
        for (std::int64_t row = 0; row < rows; ++row) place_row(row, column, plane);
      }
    }
    unread_ = band_.values<std::uint8_t>().first(rows * band_.stride(0));
    next_row_ = (next_row_ + rows) % page_.size.rows;
    if (next_row_ == 0) ++next_page_;
    return true;
  }

  /// Moves one row of the decoded block into the band.
  void place_row(std::int64_t row, std::int64_t column, int plane) {
    const std::int64_t size = size_of(dtype);
    const std::uint8_t* from = block_.data<std::uint8_t>() + row * block_row_bytes_;
    std::uint8_t* to = band_.data<std::uint8_t>() + row * band_.stride(0) + column * band_.stride(1) + plane * size;
    const std::int64_t count = std::min(block_columns_, page_.size.columns - column) * (page_.samples / planes_);
    const bool whole_bytes = page_.bits == 8 * size;
    if (whole_bytes && planes_ == 1 && !page_.palette) {
      std::memcpy(to, from, count * size);
      return;
    }
    for (std::int64_t i = 0; i < count; ++i) {
      const std::uint16_t unpacked = whole_bytes ? from[i] : packed_sample(from, i, page_.bits);
      if (page_.palette) {
        std::memcpy(to + 3 * i, palette_[unpacked].data(), 3);
      } else {
        std::memcpy(to + i * planes_ * size, whole_bytes ? static_cast<const void*>(from + i * size) : &unpacked, size);
      }
    }
  }

  TiffFile file_;
  Page page_;
  std::vector<std::uint64_t> offsets_;  ///< of the pages, without thumbnails and masks
  std::int64_t next_page_ = 0;
  std::int64_t next_row_ = 0;

  // How the current page is stored. A block is a strip or a tile.
  bool tiled_ = false;
  int planes_ = 1;
  std::int64_t block_rows_ = 0;
  std::int64_t block_columns_ = 0;
  std::int64_t block_row_bytes_ = 0;
  std::array<std::array<std::uint8_t, 3>, 256> palette_{};

  Array block_;
  Array band_;
  std::span<const std::uint8_t> unread_;  ///< of the band
};

}  // namespace

std::unique_ptr<Source> open_tiff(Input input) { return std::make_unique<TiffSource>(std::move(input)); }

}  // namespace gridstride::io
