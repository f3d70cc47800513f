#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <memory>

#include "core/fail.hpp"
#include "core/numbers.hpp"

namespace gridstride::sim {

/// An array of zeros whose pages take no memory until they are written, unlike a vector's.
template <class T>
class Zeroed {
 public:
  Zeroed() = default;
  explicit Zeroed(std::int64_t count) : items_(nullptr, Free{(count + 1) * sizeof(T)}) {
    const std::size_t bytes = items_.get_deleter().bytes;
    // calloc would be refused more than the machine has, however little of it is used.
    void* items = bytes < least_mapped ? std::calloc(bytes, 1)
                                       : mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (items == nullptr || items == MAP_FAILED) {
      fail(ErrorKind::memory, "the simulator needs {} more memory; use a smaller input",
           format_bytes(count * sizeof(T)));
    }
    items_.reset(static_cast<T*>(items));
  }

  explicit operator bool() const { return items_ != nullptr; }
  T& operator[](std::int64_t index) const { return items_.get()[index]; }

 private:
  static constexpr std::size_t least_mapped = mib;

  struct Free {
    std::size_t bytes;

    void operator()(T* items) const {
      bytes < least_mapped ? std::free(items) : static_cast<void>(munmap(items, bytes));
    }
  };

  std::unique_ptr<T, Free> items_;
};

}  // namespace gridstride::sim
