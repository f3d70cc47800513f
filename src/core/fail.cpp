#include "core/fail.hpp"

namespace gridstride {

void fail(ErrorKind kind, const Message& message) { throw Error(kind, message); }

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args values) {
  throw Error(kind, fmt::vformat(format, values));
}

}  // namespace gridstride
