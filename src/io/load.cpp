// Recognises a file by its first bytes, and opens it.

#include <algorithm>
#include <cstring>

#include "io/formats.hpp"

namespace gridstride {
namespace {

using namespace std::string_view_literals;

class ArraySource final : public Source {
 public:
  ArraySource(Array array, std::string_view from_format) : array_(std::move(array)) {
    dtype = array_.dtype();
    shape = array_.shape();
    format = from_format;
  }

  std::int64_t read(void* into, std::int64_t count) override {
    count = std::min(count, array_.size() - position_);
    if (count == 0) return 0;
    array_ = array_.contiguous();
    std::memcpy(into, static_cast<const char*>(array_.data()) + position_ * size_of(dtype), count * size_of(dtype));
    position_ += count;
    return count;
  }

  Array read_all() override { return array_; }
  void rewind() override { position_ = 0; }

 private:
  Array array_;
  std::int64_t position_ = 0;
};

/// Formats that people bring and that cannot be read, each with the way forward.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> foreign_formats{{
    {"PK\3\4", "a ZIP archive; unzip an .npz and name one of its .npy files, or save a spreadsheet as CSV"},
    {"\xd0\xcf\x11\xe0", "an old Office document; save the sheet as CSV"},
    {"\x1f\x8b", "compressed with gzip; pipe it through zcat, and name - as the file"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat, and name - as the file"},
    {"\xfd\x37zXZ", "compressed with xz; pipe it through xzcat, and name - as the file"},
    {"\x89HDF", "an HDF5 file; save the dataset as .npy"},
    {"MATLAB 5.0 MAT", "a MATLAB file; save the matrix as CSV or .npy"},
    {"PAR1\x15", "a Parquet file; save the columns as CSV or .npy"},
    {"GIF87a", "a GIF image; save it as PNG"},
    {"GIF89a", "a GIF image; save it as PNG"},
    {"\x76\x2f\x31\1", "an OpenEXR image; save it as PFM or TIFF"},
    {"version https://git-lfs", "a Git LFS pointer; fetch the file itself with git lfs pull"},
}};

void require_text(const io::Input& input, std::string_view start) {
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) return;  // UTF-16
  const auto* binary = std::find_if(start.begin(), start.end(), [](unsigned char byte) { return byte < '\t'; });
  if (binary == start.end()) return;
  input.fail(fmt::format("it is not NPY, PFM, PGM, PPM, PNG, JPEG or TIFF, and byte {} is not text; ",
                         binary - start.begin()) +
             "for bare values give their type, as in " + Advice{Option::raw, "u8"});
}

std::unique_ptr<Source> open_table(io::Input& input, const TableOptions& options) {
  io::Table table = io::read_table(input, options);
  const Array values = table.values.astype(table.dtype);
  for (const auto& [position, bits] : table.long_integers) static_cast<std::uint64_t*>(values.data())[position] = bits;
  auto source = std::make_unique<ArraySource>(values, "text");
  source->column_names = std::move(table.names);
  source->text_columns = std::move(table.text_columns);
  return source;
}

std::unique_ptr<Source> open_by_content(io::Input input, const LoadOptions& options) {
  const std::string_view start = input.peek(4096).substr(0, 4096);
  if (start.empty()) input.fail("it is empty");
  if (start.starts_with("\x93NUMPY")) return io::open_npy(std::move(input));
  if (start.starts_with("\x89PNG")) return std::make_unique<ArraySource>(io::read_png(input, options.palette), "PNG");
  if (start.starts_with("\xff\xd8\xff")) return std::make_unique<ArraySource>(io::read_jpeg(input), "JPEG");
  for (const std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (start.starts_with(magic)) return io::open_tiff(std::move(input), options.palette);
  }
  if (const std::string_view kind = io::netpbm_kind(start); !kind.empty() && !options.table.header) {
    return std::make_unique<ArraySource>(io::read_netpbm(input), kind);
  }
  for (const auto& [magic, advice] : foreign_formats) {
    if (start.starts_with(magic)) input.fail("it is {}", advice);
  }
  require_text(input, start);
  return open_table(input, options.table);
}

}  // namespace

ChunkReader::ChunkReader(const std::string& path, const LoadOptions& options, Order order) {
  io::Input input(path, io::spelled(options.warn, options.spelling));
  const std::string name = input.name();
  source_ = options.raw ? io::open_raw(std::move(input), *options.raw) : open_by_content(std::move(input), options);
  if (!options.table.columns.empty() && format() != "text" && options.warn) {
    const Message warning = name + ": " + Advice{Option::column} +
                            fmt::format(" picks from text tables, so all of this {} file was read", format());
    options.warn(warning.text(options.spelling));
  }
  if (source_->column_major && order == Order::row_major) {
    source_ = std::make_unique<ArraySource>(source_->read_all(), format());
  }
}

ChunkReader::ChunkReader(const Array& array) : source_(std::make_unique<ArraySource>(array.to(Device::cpu()), "")) {}

ChunkReader::ChunkReader(ChunkReader&&) noexcept = default;
ChunkReader& ChunkReader::operator=(ChunkReader&&) noexcept = default;
ChunkReader::~ChunkReader() = default;

DType ChunkReader::dtype() const { return source_->dtype; }
const std::optional<Shape>& ChunkReader::shape() const { return source_->shape; }
std::string_view ChunkReader::format() const { return source_->format; }
const std::vector<std::string>& ChunkReader::column_names() const { return source_->column_names; }
const std::map<std::int64_t, std::string>& ChunkReader::text_columns() const { return source_->text_columns; }
bool ChunkReader::can_rewind() const { return source_->can_rewind(); }

std::optional<std::int64_t> ChunkReader::size() const {
  return shape() ? std::optional(element_count(*shape())) : std::nullopt;
}

std::int64_t ChunkReader::read(void* into, std::int64_t count) {
  if (count < 0) fail(ErrorKind::argument, "ChunkReader: cannot read {} elements", count);
  started_ = true;
  return source_->read(into, count);
}

Array ChunkReader::read_all() {
  if (started_) fail(ErrorKind::argument, "ChunkReader: reading has begun; rewind before read_all");
  started_ = true;
  return source_->read_all();
}

void ChunkReader::rewind() {
  if (started_) source_->rewind();
  started_ = false;
}

Array load(const std::string& path, const LoadOptions& options) { return ChunkReader(path, options).read_all(); }

}  // namespace gridstride
