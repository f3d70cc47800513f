#pragma once

#include <string>

#include "workbench/parse/macros.hpp"

namespace gridstride::workbench {

/// NVRTC ignores the attribute in `struct S { ... } __attribute__((packed))`, which nvcc obeys. This moves each such
/// attribute to just after its `struct`, where both obey it. No line moves.
std::string with_leading_attributes(std::string text, const Macros& macros);

}  // namespace gridstride::workbench
