#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

// The small pieces of syntax in checks, sweeps and formulas.
namespace gridstride::workbench {

/// The parts between commas that lie outside round and angle brackets, with no spaces around them.
std::vector<std::string> split_list(std::string_view text);

/// The length of the name that `text` starts with, such as "n", "a.width" or "ns::table"; 0 if there is none.
std::size_t name_length(std::string_view text);

/// Where the round bracket at `open` closes; npos if there is none there, or it never does.
std::size_t closing_bracket(const std::string& text, std::size_t open);

/// `text` with each name, but for those of functions, replaced by what `replacement` gives for it.
std::string replace_words(std::string_view text, const std::function<std::string(const std::string&)>& replacement);

}  // namespace gridstride::workbench
