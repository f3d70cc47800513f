#pragma once

#include <string>

#include "gridstride/io.hpp"

namespace gridstride::cli {

/// Whether `word` is numbers written out, as 1,2,3 or [[1,2],[3,4]], and not the name of a file.
bool is_list(const std::string& word);

/// Reads such a word as f64. A list of integers keeps its digits if `options` would keep a table's.
Array parse_list(const std::string& text, const TableOptions& options);

}  // namespace gridstride::cli
