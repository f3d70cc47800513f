#pragma once

#include <array>
#include <cstring>
#include <string>

namespace gridstride {

/// Appends the bytes of values that have no padding to a key.
template <class... Plain>
void append_bytes(std::string& key, const Plain&... plain) {
  std::array<char, (sizeof plain + ...)> bytes;
  char* next = bytes.data();
  ((std::memcpy(next, &plain, sizeof plain), next += sizeof plain), ...);
  key.append(bytes.data(), bytes.size());
}

}  // namespace gridstride
