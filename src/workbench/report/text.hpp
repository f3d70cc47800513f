#pragma once

#include <string>
#include <string_view>

#include "gridstride/explain.hpp"

namespace gridstride::workbench {

/// One line of a source, shortened, with nothing in it that a terminal would act on.
std::string source_line(std::string_view source, int line);

/// A finding as a compiler would print it, with the lines that it names.
Message describe(const Finding& finding, const std::string& file, std::string_view source);

}  // namespace gridstride::workbench
