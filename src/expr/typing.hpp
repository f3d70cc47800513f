#pragma once

#include <string_view>
#include <vector>

#include "expr/expression.hpp"

namespace gridstride::expr {

/// Parses `text`, and fills in an expression's typed steps and inputs. The result is cast to each of `casts` in turn.
Expression typed_expression(std::string_view text, const std::vector<NamedArray>& inputs,
                            const std::vector<NamedNumber>& numbers, const std::vector<DType>& casts);

}  // namespace gridstride::expr
