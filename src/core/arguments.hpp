#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "core/runtime.hpp"

namespace gridstride {

/// Bytes of local memory, for an OpenCL kernel's `local` pointer.
struct LocalBytes {
  std::int64_t bytes = 0;
};

/// A kernel's arguments. An array becomes a pointer on CUDA, and on OpenCL a buffer followed by a `long` byte
/// offset. The arrays must outlive the launch call. Anything else is passed by value.
class Arguments {
 public:
  struct Entry {
    enum class Kind : std::uint8_t { value, array, local } kind;
    Buffer* buffer;       ///< null for an array with no elements
    std::int64_t offset;  ///< into the buffer, or into the values
    std::int64_t bytes;
  };

  template <class... Values>
  static Arguments of(const Values&... values) {
    Arguments arguments;
    arguments.reserve(sizeof...(values));
    (arguments.add(values), ...);
    return arguments;
  }

  void reserve(std::size_t count) { entries_.reserve(count); }

  void add(const Array& array) {
    entries_.push_back({Entry::Kind::array, array.buffer().get(), array.byte_offset(), 0});
  }
  void add(LocalBytes local) { entries_.push_back({Entry::Kind::local, nullptr, 0, local.bytes}); }
  template <class T>
    requires std::is_trivially_copyable_v<T>
  void add(const T& value) {
    add_bytes(&value, sizeof value);
  }
  void add_bytes(const void* value, std::int64_t bytes);

  const std::vector<Entry>& entries() const { return entries_; }
  const void* value(const Entry& entry) const { return values_.data() + entry.offset; }

 private:
  std::vector<Entry> entries_;
  std::vector<std::byte> values_;
};

}  // namespace gridstride
