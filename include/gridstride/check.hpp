#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "gridstride/array.hpp"
#include "gridstride/message.hpp"

// Checks of what a kernel leaves in its arrays. Give them to Kernel::run or Kernel::sweep in RunOptions::checks.
namespace gridstride {

/// Floats agree within `absolute + relative * |expected|`, and NaN agrees with NaN. A limit that is left out allows for
/// rounding, as docs/run.md describes. Integers must be equal unless a limit is given.
struct Tolerance {
  std::optional<double> relative{};
  std::optional<double> absolute{};
};

struct Check {
  /// An array's name, or a call such as "sum(out)" over the arrays as they are after the launch.
  std::string subject;
  /// The values, or an expression over the file's constants and the arguments as they were before the launch.
  std::variant<std::string, Array> expected;
  Tolerance tolerance{};
  std::string label{};  ///< what an error calls this check, in place of "the check of SUBJECT"

  /// Reads "x=x+100" or "sum(out) == sum(in)". Gives nothing if the text is not of that form.
  static std::optional<Check> parse(const std::string& text);
};

struct WrongElement {
  Shape index;
  double got = 0;
  double expected = 0;
};

struct CheckResult {
  std::string subject;
  std::int64_t elements = 0;
  std::int64_t wrong = 0;
  std::optional<WrongElement> first;
  std::optional<WrongElement> worst;  ///< the one that is furthest off
  Tolerance allowed;                  ///< both limits, with the defaults filled in
  Message message;                    ///< all of this in words

  bool ok() const { return wrong == 0; }
};

}  // namespace gridstride
