#include <png.h>

#include "core/interrupt.hpp"
#include "io/formats.hpp"
#include "io/image.hpp"
#include "io/memory.hpp"
#include "io/palette.hpp"

// libpng needs its error handler never to return. These throw, which unwinds through it as its longjmp would.
namespace gridstride::io {
namespace {

constexpr double best_deflate_ratio = 1032;

void ignore_warning(png_structp /*png*/, png_const_charp /*about_metadata*/) {}

template <class Stream>
struct Codec {
  static constexpr bool reads = std::is_same_v<Stream, Input>;

  explicit Codec(Stream& stream) {
    const png_error_ptr on_error = [](png_structp failed, png_const_charp cause) {
      static_cast<Stream*>(png_get_error_ptr(failed))->fail("cannot {} the PNG: {}", reads ? "read" : "write", cause);
    };
    png = (reads ? png_create_read_struct : png_create_write_struct)(PNG_LIBPNG_VER_STRING, &stream, on_error,
                                                                     ignore_warning);
    info = png_create_info_struct(png);
    if (info == nullptr) throw std::bad_alloc();
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  ~Codec() { reads ? png_destroy_read_struct(&png, &info, nullptr) : png_destroy_write_struct(&png, &info); }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;

  png_structp png;
  png_infop info;
};

png_bytep row_of(const Array& image, std::int64_t row) {
  return static_cast<png_bytep>(image.data()) + row * (image.bytes() / image.shape(0));
}

std::vector<Color> palette_of(png_structp png, png_infop info) {
  png_colorp entries = nullptr;
  int count = 0;
  png_get_PLTE(png, info, &entries, &count);
  std::vector<Color> colors(count);
  for (int k = 0; k < count; ++k) colors[k] = {entries[k].red, entries[k].green, entries[k].blue};
  return colors;
}

}  // namespace

Array read_png(Input& input, std::optional<Palette> palette) {
  const std::int64_t file_bytes = input.size() ? *input.size() : std::ssize(input.peek_all());
  const Codec codec(input);
  const auto [png, info] = std::pair(codec.png, codec.info);
  png_set_read_fn(png, &input, [](png_structp reader, png_bytep into, std::size_t bytes) {
    Input& from = *static_cast<Input*>(png_get_io_ptr(reader));
    const auto wanted = static_cast<std::int64_t>(bytes);
    if (from.read(into, wanted) < wanted) from.fail("the PNG is cut short at byte {}", from.position());
  });
  png_read_info(png, info);

  ImageSize size{png_get_image_height(png, info), png_get_image_width(png, info)};
  const auto stored_bytes = static_cast<double>(png_get_rowbytes(png, info)) * static_cast<double>(size.rows);
  if (stored_bytes > best_deflate_ratio * static_cast<double>(file_bytes)) {
    input.fail("it is cut short: {} bytes cannot hold a PNG of {} pixels", file_bytes, to_string(size.shape()));
  }
  if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE && palette != Palette::indices) {
    if (!palette && is_ramp(palette_of(png, info))) warn_of_display_palette(input);
    png_set_palette_to_rgb(png);
    png_set_strip_alpha(png);
  }
  png_set_packing(png);
  png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  size.channels = png_get_channels(png, info);
  Array image = allocate(input, size.shape(), png_get_bit_depth(png, info) == 16 ? DType::u16 : DType::u8);
  for (int pass = 0; pass < passes; ++pass) {
    for (std::int64_t row = 0; row < size.rows; ++row) {
      check_interrupt();
      png_read_row(png, row_of(image, row), nullptr);
    }
  }
  png_read_end(png, nullptr);
  return image;
}

void write_png(Output& output, const Array& array, bool normalize) {
  const ImageSize size = image_size(output, array, "PNG", {1, 2, 3, 4});
  const Array samples = integer_samples(output, array, normalize);
  const Codec codec(output);
  const png_rw_ptr write = [](png_structp writer, png_bytep bytes, std::size_t count) {
    static_cast<Output*>(png_get_io_ptr(writer))->write({reinterpret_cast<const char*>(bytes), count});
  };
  png_set_write_fn(codec.png, &output, write, [](png_structp /*nothing_to_flush*/) {});

  constexpr std::array color_types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  png_set_IHDR(codec.png, codec.info, size.columns, size.rows, 8 * size_of(samples.dtype()),
               color_types[size.channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  png_write_info(codec.png, codec.info);
  png_set_swap(codec.png);
  for (std::int64_t row = 0; row < size.rows; ++row) png_write_row(codec.png, row_of(samples, row));
  png_write_end(codec.png, nullptr);
}

}  // namespace gridstride::io
