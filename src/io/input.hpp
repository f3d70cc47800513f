#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/named_file.hpp"

namespace gridstride::io {

/// The bytes of a file, a pipe or a string, with look-ahead.
class Input : public NamedFile {
 public:
  Input(const std::string& path, MessageHandler warn);
  static Input of_bytes(std::string name, std::string bytes, MessageHandler warn = {});

  std::int64_t position() const { return fetched_ - std::ssize(ahead()); }
  /// Unknown for a pipe, which cannot seek either.
  std::optional<std::int64_t> size() const { return size_; }
  std::optional<std::int64_t> remaining() const;
  void seek(std::int64_t position);

  /// At least `least` bytes, unless the input ends first. They last until the next call that is not `skip`.
  std::string_view peek(std::size_t least) { return ahead().size() >= least ? ahead() : fetch(least); }
  /// Passes over bytes that `peek` has shown.
  void skip(std::size_t bytes) { begin_ += bytes; }

  /// Returns less than `bytes` only at the end.
  std::int64_t read(void* into, std::int64_t bytes);
  /// The same on several threads, which share the cost of touching fresh memory.
  std::int64_t read_in_parallel(void* into, std::int64_t bytes);
  std::string_view peek_all();

  /// Goes on with `bytes` in place of whatever was left.
  void replace(std::string bytes);

 private:
  struct Close {
    void operator()(const int* descriptor) const;
  };

  explicit Input(NamedFile file) : NamedFile(std::move(file)) {}
  std::string_view ahead() const { return {buffer_.data() + begin_, buffer_.size() - begin_}; }
  std::string_view fetch(std::size_t least);
  std::int64_t read_at(std::int64_t position, char* into, std::int64_t bytes) const;
  /// At a file's end: refuses it if it has shrunk since it was opened, and warns if it has changed in another way.
  void check_unchanged(bool fell_short);

  std::unique_ptr<const int, Close> descriptor_;  ///< null when `buffer_` holds everything
  std::optional<std::int64_t> size_;
  std::int64_t origin_ = 0;    ///< standard input may start part of the way into a file
  std::int64_t fetched_ = 0;   ///< the position of the buffer's end
  std::int64_t modified_ = 0;  ///< in nanoseconds
  std::string buffer_;
  std::size_t begin_ = 0;
};

}  // namespace gridstride::io
