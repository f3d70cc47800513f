#include "io/tiff/file.hpp"

#include <array>
#include <cstdio>
#include <cstring>

#include "gridstride/plot.hpp"

namespace gridstride::io {
namespace {

int keep_complaint(TIFF* /*tiff*/, void* complaint, const char* /*module*/, const char* format, va_list values) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, values);
  if (auto& first = *static_cast<std::string*>(complaint); first.empty()) first = printable(text.data());
  return 1;
}

// Nearly every microscope adds tags of its own, each of which draws a warning.
int ignore_warning(TIFF* /*tiff*/, void* /*data*/, const char* /*module*/, const char* /*format*/, va_list /*values*/) {
  return 1;
}

struct PrivateTag {
  std::uint32_t count = 0;
  const char* values = nullptr;
};

/// libtiff keeps a tag that it does not know as a count and a pointer.
PrivateTag private_tag(TIFF* tiff, const TIFFField* field) {
  PrivateTag found;
  if (field != nullptr && TIFFFieldPassCount(field) != 0 && TIFFFieldReadCount(field) == TIFF_VARIABLE2) {
    TIFFGetField(tiff, TIFFFieldTag(field), &found.count, &found.values);
  }
  return found;
}

}  // namespace

tmsize_t TiffFile::read_bytes(thandle_t handle, void* into, tmsize_t bytes) {
  TiffFile& file = *static_cast<TiffFile*>(handle);
  try {
    return file.input_.read(into, bytes);
  } catch (...) {
    file.failed_read_ = std::current_exception();  // libtiff must unwind by itself.
    return -1;
  }
}

toff_t TiffFile::size_in_bytes(thandle_t handle) { return *static_cast<TiffFile*>(handle)->input_.size(); }

toff_t TiffFile::seek_to(thandle_t handle, toff_t offset, int whence) {
  Input& input = static_cast<TiffFile*>(handle)->input_;
  const toff_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? input.position() : size_in_bytes(handle);
  input.seek(static_cast<std::int64_t>(base + offset));
  return input.position();
}

TiffFile::TiffFile(Input input) : input_(std::move(input)) {
  if (!input_.size()) input_.replace(std::string(input_.peek_all()));  // libtiff seeks, and a pipe cannot.
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_complaint, &complaint_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), ignore_warning, nullptr);
  tiff_.reset(TIFFClientOpenExt(
      "TIFF", "rm", this, read_bytes, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek_to,
      [](thandle_t) { return 0; }, size_in_bytes, nullptr, nullptr, options.get()));
  check(tiff_ != nullptr);
}

std::string_view TiffFile::text(std::uint32_t tag) const {
  const TIFFField* const field = TIFFFindField(get(), tag, TIFF_ASCII);
  if (field == nullptr) return {};
  if (TIFFFieldPassCount(field) != 0) {
    const auto [count, values] = private_tag(get(), field);
    return values == nullptr ? std::string_view() : std::string_view(values, strnlen(values, count));
  }
  const char* value = nullptr;
  TIFFGetField(get(), tag, &value);
  return value == nullptr ? "" : value;
}

std::int64_t TiffFile::private_count(std::uint32_t tag) const {
  return private_tag(get(), TIFFFindField(get(), tag, TIFF_ANY)).count;
}

bool TiffFile::read_at(std::int64_t offset, void* into, std::int64_t bytes) {
  input_.seek(offset);
  return offset >= 0 && input_.read(into, bytes) == bytes;
}

void TiffFile::check(bool succeeded) {
  if (failed_read_) std::rethrow_exception(failed_read_);
  if (!succeeded) input_.fail("cannot read the TIFF: {}", complaint_.empty() ? "it is damaged" : complaint_);
  complaint_.clear();
}

}  // namespace gridstride::io
