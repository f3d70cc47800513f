#pragma once

#include <fmt/core.h>

#include <string_view>

// All that the command says on standard error goes through here.
namespace gridstride::cli {

/// Gives each closed standard stream a stand-in that fails as it would, so that no file takes its descriptor.
void reserve_standard_streams();

/// Writes the bytes as they are. If nobody is listening they are dropped, and the work goes on.
void write_to_standard_error(std::string_view bytes) noexcept;

/// The same for text that may quote a file or its name, whose control characters must not reach a terminal.
void tell_text(std::string_view text);

template <class... Values>
void tell(fmt::format_string<Values...> format, Values&&... values) {
  tell_text(fmt::vformat(format, fmt::make_format_args(values...)));
}

}  // namespace gridstride::cli
