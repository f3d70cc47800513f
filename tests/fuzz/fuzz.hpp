#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>

#include "gridstride/plot.hpp"
#include "io/formats.hpp"

namespace gridstride::testing {

inline void require(bool promise_kept) {
  if (!promise_kept) std::abort();
}

/// Calls `read(input)`, which may only return, or throw an Error. Each message must name the file and be printable.
template <class Read>
int read_or_refuse(const std::uint8_t* data, std::size_t size, const Read& read) {
  const auto check_message = [](const std::string& message) {
    require(message.starts_with("fuzz: ") && printable(message) == message);
  };
  try {
    read(io::Input::of_bytes("fuzz", std::string(data, data + size), io::spelled(check_message, cpp_spelling())));
  } catch (const Error& error) {
    check_message(error.what());
  }
  return 0;
}

}  // namespace gridstride::testing
