#pragma once

#include <string>
#include <string_view>

#include "gridstride/simulate.hpp"

namespace gridstride::sim {

/// A line of the program. It lives as long as the process, and equal lines have one address.
using Site = const SourceLine*;

Site site_at(std::string_view file, int line);

/// Whether a file is a header of the system or of CUDA, or part of an installed Python package.
bool is_library_file(const std::string& path);

/// The variable that a line such as `cudaMalloc(&x, n)` or `x = to_device(a)` puts memory in, or else "buffer".
std::string variable_on(std::string_view line);
const std::string& variable_at(Site site);

/// "line 12" within `file`, and otherwise "other.cu:12".
std::string name_line(const SourceLine& place, std::string_view file);

}  // namespace gridstride::sim
