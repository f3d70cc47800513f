#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "workbench/parse/tokens.hpp"

namespace gridstride::workbench {

struct Number {
  long double value = 0;   ///< wide enough for every 64-bit integer
  bool is_integer = true;  ///< by its type, so that 7/2 is 3 and 7.0/2 is not
};

/// What an expression's names mean. Each throws over a name that it does not know.
struct Names {
  std::function<Number(const Token& name)> value;
  /// A type's size and whether it is an integer; nothing if the tokens are no type.
  std::function<std::optional<Number>(TokenSpan tokens)> type;
};

/// Works out a constant expression of C, with `sizeof`, casts, `min`, `max`, `ceil`, `floor`, and `**` for a power.
/// Integers do not wrap. Throws ErrorKind::argument.
Number evaluate(TokenSpan tokens, const Names& names);

}  // namespace gridstride::workbench
