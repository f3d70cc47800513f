#pragma once

#include <fmt/core.h>

#include "gridstride/error.hpp"

namespace gridstride {

using Option = Advice::Option;

[[noreturn]] void fail(ErrorKind kind, const Message& message);

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args values);

template <class... Values>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Values...> format, Values&&... values) {
  throw_error(kind, format, fmt::make_format_args(values...));
}

}  // namespace gridstride
