#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/input.hpp"

namespace gridstride::io {

/// The rows that may name a table's columns, the likeliest first. Each is as wide as the table.
using Headers = std::vector<std::vector<std::string>>;

/// The positions, from 0, of the columns that `wanted` names or numbers; all of them if it is empty.
std::vector<std::int64_t> pick_columns(const Input& input, const std::vector<std::string>& wanted,
                                       const Headers& headers, std::int64_t width);

/// "column 2 'height'", or "column 2".
Message describe_column(const Headers& headers, std::int64_t position);

}  // namespace gridstride::io
