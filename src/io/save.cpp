// Chooses a writer by the file's extension.

#include <algorithm>
#include <cctype>

#include "io/formats.hpp"
#include "io/printable.hpp"

namespace gridstride {
namespace {

using io::Output;

struct Writer {
  std::string_view extension;
  void (*write)(Output&, const Array&) = nullptr;
  void (*write_image)(Output&, const Array&, bool normalize) = nullptr;
};

void write_raw(Output& output, const Array& array) { output.write(array); }

template <char delimiter>
void write_text(Output& output, const Array& array) {
  io::write_table(output, array, delimiter);
}

constexpr std::array<Writer, 10> writers{{
    {"npy", io::write_npy},
    {"csv", write_text<','>},
    {"tsv", write_text<'\t'>},
    {"txt", write_text<' '>},
    {"png", nullptr, io::write_png},
    {"pfm", nullptr, io::write_pfm},
    {"pgm", nullptr, io::write_pgm},
    {"ppm", nullptr, io::write_ppm},
    {"raw", write_raw},
    {"bin", write_raw},
}};

const Writer& writer_for(const std::string& path, const SaveOptions& options) {
  std::string extension = format_asked_for(path, options);
  if (extension.empty() && (path == "-" || path == "/dev/stdout")) extension = "tsv";
  if (extension.empty() && path == "/dev/null") extension = "raw";
  std::string known;
  for (const Writer& writer : writers) {
    known += fmt::format("{}.{}", known.empty() ? "" : " ", writer.extension);
    if (writer.extension != extension) continue;
    if (options.normalize && writer.write_image == nullptr) {
      fail(ErrorKind::argument, path + ": " + Advice{Option::normalize, true} +
                                    fmt::format(" is for images, and .{} keeps values as they are", extension));
    }
    return writer;
  }
  const std::string cause =
      extension.empty() ? "it has no extension to give its format" : "cannot write the format " + io::quoted(extension);
  fail(ErrorKind::file,
       fmt::format("{}: {}; use one of {}, or name one with ", path, cause, known) + Advice{Option::format});
}

}  // namespace

std::string format_asked_for(const std::string& path, const SaveOptions& options) {
  const std::size_t dot = path.find_last_of("./");
  const bool by_extension = options.format.empty() && dot != std::string::npos && path[dot] == '.';
  std::string format = by_extension ? path.substr(dot + 1) : options.format;
  for (char& c : format) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return format;
}

void save(const std::string& path, const Array& array, const SaveOptions& options) {
  const Writer& writer = writer_for(path, options);
  if (writer.write_image != nullptr)
    require_real(array.dtype(), fmt::format("{}: a .{} image", path, writer.extension));
  Array host = array.to(Device::cpu()).contiguous();
  // Any byte but 0 is true in memory. A file holds 1.
  if (host.dtype() == DType::boolean) host = host.astype(DType::u8).view(DType::boolean);
  Output output(path, io::spelled(options.warn, options.spelling));
  if (writer.write_image != nullptr) {
    writer.write_image(output, host, options.normalize);
  } else {
    writer.write(output, host);
  }
  output.commit();
}

void check_savable(const std::string& path, const SaveOptions& options) {
  check_writable(path);
  writer_for(path, options);
}

}  // namespace gridstride
