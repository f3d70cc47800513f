#include "sim/device/fat_binary.hpp"

#include <lz4.h>
#include <zstd.h>

#include <cstdint>
#include <cstring>

#include "core/numbers.hpp"
#include "sim/device/status.hpp"

namespace gridstride::sim {
namespace {

constexpr std::uint32_t wrapper_magic = 0x466243b1;
constexpr std::uint32_t container_magic = 0xba55ed50;
constexpr std::uint32_t elf_magic = 0x464c457f;

struct Wrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const char* container;
  const char* const* linked;  // in version 2: the containers that were linked, up to a null
};

struct Container {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t bytes;
};

struct Image {
  static constexpr int ptx = 1;
  static constexpr std::uint64_t lz4 = 0x2000;
  static constexpr std::uint64_t zstd = 0x8000;

  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t bytes;
  std::uint32_t compressed_bytes;
  std::uint32_t options;
  std::uint32_t ptx_version;
  std::uint32_t capability;
  std::uint64_t name;
  std::uint64_t flags;
  std::uint64_t unused;
  std::uint64_t whole_bytes;
};

template <class T>
T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

[[noreturn]] void reject_damage() { reject(Status::invalid_ptx, "the fat binary is damaged"); }

std::string text_of(const char* start) {
  const auto entry = read<Image>(start);
  const char* const payload = start + entry.header_bytes;
  if ((entry.flags & (Image::lz4 | Image::zstd)) == 0) return {payload, strnlen(payload, entry.bytes)};
  if (entry.whole_bytes > gib || entry.compressed_bytes > entry.bytes) reject_damage();
  std::string text(entry.whole_bytes, '\0');
  const std::size_t bytes = (entry.flags & Image::zstd) != 0
                                ? ZSTD_decompress(text.data(), text.size(), payload, entry.compressed_bytes)
                                : LZ4_decompress_safe(payload, text.data(), entry.compressed_bytes, text.size());
  if (bytes > text.size()) reject_damage();
  text.resize(strnlen(text.data(), bytes));
  return text;
}

void add_ptx(const char* start, int capability, std::vector<std::string>& texts) {
  const auto container = read<Container>(start);
  if (container.magic != container_magic) reject_damage();
  const char* best = nullptr;
  for (std::uint64_t at = 0; at + sizeof(Image) <= container.bytes;) {
    const char* const here = start + container.header_bytes + at;
    const auto entry = read<Image>(here);
    if (entry.header_bytes < sizeof(Image) || entry.bytes > container.bytes ||
        at + entry.header_bytes + entry.bytes > container.bytes)
      reject_damage();
    if (entry.kind == Image::ptx && static_cast<int>(entry.capability) <= capability &&
        (best == nullptr || entry.capability > read<Image>(best).capability)) {
      best = here;
    }
    at += entry.header_bytes + entry.bytes;
  }
  if (best != nullptr) texts.push_back(text_of(best));
}

}  // namespace

std::vector<std::string> ptx_in_image(const void* image, int capability) {
  const auto* const start = static_cast<const char*>(image);
  const std::uint32_t magic = strnlen(start, 4) < 4 ? 0 : read<std::uint32_t>(image);
  std::vector<std::string> texts;
  if (magic == wrapper_magic) {
    const auto wrapper = read<Wrapper>(image);
    if (wrapper.version != 2) add_ptx(wrapper.container, capability, texts);
    for (const char* const* linked = wrapper.linked; wrapper.version == 2 && *linked != nullptr; ++linked)
      add_ptx(*linked, capability, texts);
  } else if (magic == container_magic) {
    add_ptx(start, capability, texts);
  } else if (magic != elf_magic) {
    texts.emplace_back(start);
  }
  return texts;
}

}  // namespace gridstride::sim
