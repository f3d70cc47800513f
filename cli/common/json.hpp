#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "gridstride/array.hpp"

namespace gridstride::cli {

using Json = nlohmann::ordered_json;

/// A stand-in for an array's values, which `print_json` writes straight from the array.
Json values_to_json(const Array& array);

/// Prints one line of JSON to standard output. Bytes that are not UTF-8 become U+FFFD. `more` is the text of another
/// object, whose members are added.
void print_json(const Json& object, std::string_view more = "{}");

}  // namespace gridstride::cli
