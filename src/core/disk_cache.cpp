#include "core/disk_cache.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "gridstride/settings.hpp"

// An entry is the digest of its name and contents, then the contents. So one under another's name is damaged too.
namespace gridstride {
namespace {

constexpr std::size_t digest_length = 32;

std::string seal(std::string_view path, std::string_view bytes) {
  return digest_of(digest_of(bytes).append(path.substr(path.size() - digest_length)));
}

}  // namespace

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string cache_folder() {
  if (const std::string chosen = setting("cache_dir"); !chosen.empty()) return chosen == "off" ? "" : chosen;
  if (const char* root = std::getenv("XDG_CACHE_HOME"); root != nullptr && *root == '/') {
    return std::string(root) + "/gridstride";
  }
  const char* home = std::getenv("HOME");
  return home == nullptr ? "" : std::string(home) + "/.cache/gridstride";
}

CacheEntry::CacheEntry(std::initializer_list<std::string_view> key) : path_(cache_folder()) {
  if (path_.empty()) return;
  std::string digests = "format 2";  // Versions that share the folder must not rebuild each other's entries.
  for (const std::string_view part : key) digests += digest_of(part);
  path_ += "/" + digest_of(digests);
}

std::optional<std::string> CacheEntry::read() const {
  std::error_code missing;
  const auto size = std::filesystem::file_size(path_, missing);
  if (missing || size < digest_length) return std::nullopt;
  std::string stored(size, '\0');
  std::ifstream(path_, std::ios::binary).read(stored.data(), std::ssize(stored));
  std::string bytes = stored.substr(digest_length);
  if (!stored.starts_with(seal(path_, bytes))) return std::nullopt;
  return bytes;
}

void CacheEntry::write(std::string_view bytes) const {
  if (path_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), ignored);
  const std::string draft = fmt::format("{}.{}.draft", path_, gettid());
  std::ofstream file(draft, std::ios::binary);
  file << seal(path_, bytes) << bytes;
  file.close();
  if (file) std::filesystem::rename(draft, path_, ignored);
  std::filesystem::remove(draft, ignored);
}

std::string CacheEntry::read_or_build(const std::function<std::string()>& build) const {
  if (auto stored = read()) return std::move(*stored);
  std::string built = build();
  write(built);
  return built;
}

}  // namespace gridstride
