#pragma once

#include <optional>

#include "gridstride/plot.hpp"

namespace gridstride::cli {

/// The terminal on standard output; nothing when that is a pipe or a file. NO_COLOR and TERM=dumb turn colour off.
std::optional<Screen> terminal();

}  // namespace gridstride::cli
