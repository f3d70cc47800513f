#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gridstride/kernel.hpp"
#include "workbench/parse/tokens.hpp"

namespace gridstride::workbench {

/// One item at the top level of a file, of a namespace or of a class.
struct Declaration {
  enum class Kind : std::uint8_t {
    kernel,
    function,
    type,      ///< a class, an enumeration or an alias
    constant,  ///< `const` or `constexpr`
    variable,  ///< any other, a class's field included
    import,    ///< `using std::min`, `using namespace std` or `namespace cg = ...`
    bracket,   ///< opens or closes a namespace or `extern "C"`
    other,     ///< a statement or prose that damage left outside any function
  };

  Kind kind = Kind::other;
  TokenSpan tokens;
  std::vector<std::string> names;  ///< that it declares; for a member defined outside its class, the class
  std::string space;               ///< the namespaces around it, as "a::b::"
  Tokens head;                     ///< with no attributes, no `template <...>` and nothing between braces
  TokenSpan template_parameters;
  TokenSpan body;  ///< between its first braces
  bool is_template = false;
  bool has_body = false;
  bool is_host = false;      ///< a function or variable that device code cannot use
  bool is_broken = false;    ///< its braces do not balance
  std::int64_t packing = 0;  ///< the `#pragma pack` in force; 0 for none

  /// A function's.
  TokenSpan parameters() const;
};

/// Cuts code into declarations. Damage in one, such as a lost brace, does not spread to the device code after it.
/// The result points into `code`.
std::vector<Declaration> declarations_of(TokenSpan code, Language language);

/// The index of the name in a declarator such as `const float* x[4] = ...`; the span's size if it has none.
std::size_t declared_name(TokenSpan declarator);

}  // namespace gridstride::workbench
