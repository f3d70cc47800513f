#pragma once

#include <cstdint>
#include <string>

#include "io/input.hpp"

namespace gridstride::io {

/// Decodes UTF-16, and passes over a byte-order mark and then `lines` lines.
void skip_preamble(Input& input, std::int64_t lines);

/// The whole lines from which a table's form is worked out: 256 KiB of them, or more if that would be only a few rows,
/// or mostly comments. They stay to be read.
std::string first_lines(Input& input);

}  // namespace gridstride::io
