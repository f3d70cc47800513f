#include "workbench/compile/opencl_standards.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <exception>
#include <string_view>

#include "gridstride/error.hpp"
#include "workbench/parse/tokens.hpp"

namespace gridstride::workbench {
namespace {

/// Only those that follow a line number count: a device that lacks a standard says so with none.
int errors_in_the_code(std::string_view message) {
  int count = 0;
  for (std::size_t at = 0; (at = message.find(": error", at + 1)) != std::string_view::npos;)
    count += std::isdigit(message[at - 1] & 0xff) != 0 ? 1 : 0;
  return count;
}

bool is_newer_name(const Token& token) {
  constexpr std::array prefixes{"work_group_", "sub_group_", "get_sub_group_", "memory_order_", "atomic_fetch_"};
  return token.text.ends_with("_linear_id") ||
         (token != "work_group_size_hint" &&
          std::ranges::any_of(prefixes, [&](const char* prefix) { return token.text.starts_with(prefix); }));
}

}  // namespace

void try_opencl_standards(const std::string& text, const std::function<void(const std::string& option)>& compile) {
  std::exception_ptr closest;
  int fewest = 0;
  // A failed attempt takes time, and PoCL prints its count of errors.
  std::array<std::string, 3> options{"-cl-std=CL1.2", "-cl-std=CL3.0", "-cl-std=CL2.0"};
  if (std::ranges::any_of(tokenize(text), is_newer_name)) std::ranges::rotate(options, options.begin() + 1);
  for (const std::string& option : options) {
    try {
      return compile(option);
    } catch (const Error& error) {
      const int errors = error.kind() == ErrorKind::compile ? errors_in_the_code(error.what()) : 0;
      if (errors == 0 && !closest && option.ends_with("1.2")) throw;
      if (errors == 0 || (closest && errors >= fewest)) continue;
      closest = std::current_exception();
      fewest = errors;
    }
  }
  std::rethrow_exception(closest);
}

}  // namespace gridstride::workbench
