#pragma once

#include <string>
#include <vector>

#include "workbench/source.hpp"

namespace gridstride::workbench {

struct CheckedSubscripts {
  std::string text;
  std::vector<std::string> arrays;  ///< such as "tile[row]" or "record.pair", by the number that its check carries
};

/// PTX does not know where a row or a member ends, and `tile[0][i]` compiles to the same as `(&tile[0][0])[i]`. So this
/// wraps each index into a row or a member in a macro that asks the compiler for the extent. No line moves.
CheckedSubscripts check_subscripts(const Source& source);

}  // namespace gridstride::workbench
