#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gridstride/kernel.hpp"
#include "workbench/parse/arithmetic.hpp"
#include "workbench/parse/declarations.hpp"
#include "workbench/parse/handles.hpp"
#include "workbench/parse/macros.hpp"

namespace gridstride::workbench {

struct Field;

/// As much of a type as passing an argument needs.
struct Type {
  std::int64_t bytes = 0;  ///< 0 where the layout is unknown
  std::int64_t alignment = 1;
  std::optional<DType> dtype;  ///< when it holds numbers of one type and nothing else
  std::int64_t count = 1;      ///< of those numbers
  bool is_const = false;
  std::shared_ptr<const Type> target;  ///< of a pointer
  std::vector<Field> fields;           ///< of a structure
  Handle handle = Handle::none;
};

struct Field {
  std::string name;
  std::string spelling;
  std::int64_t offset = 0;
  Type type;
};

/// A name and its type, as in `x` and `const float* [4]`.
struct Declarator {
  std::string name;
  Tokens type;
  Tokens value;  ///< after `=`
};

/// Reads a list such as `const float a = 1, *b`. The first one's base type carries over to the rest.
std::vector<Declarator> declarators_of(TokenSpan head);

/// `tokens` with each parameter of a template replaced by its argument, or else by its default.
Tokens instantiate(TokenSpan tokens, TokenSpan parameters, const std::vector<TokenSpan>& arguments);

/// The macros, constants and types of a file. Namespaces are not told apart: the first of a name wins.
class Scope {
 public:
  Scope(Language language, Macros macros, const std::vector<const Declaration*>& declarations);

  const Macros& macros() const { return macros_; }
  bool names_type(const std::string& name) const;

  /// For tokens whose macros have been expanded. A type that cannot be worked out has no bytes.
  Type type(TokenSpan tokens) const;

  /// Likewise, the value of a size. One that cannot be worked out is 0.
  std::int64_t extent(TokenSpan tokens) const;

  /// For what a user typed, where `^` is a power. Throws ErrorKind::argument.
  Number evaluate(std::string_view text, const Definitions& names = {}) const;

 private:
  /// What a structure's or a member's attributes ask of its layout.
  struct Attributes {
    Tokens alignment;
    bool is_packed = false;
  };

  struct Definition {
    Tokens tokens;  ///< an alias's target, a structure's body, or a constant's value
    Tokens template_parameters;
    Tokens type;  ///< a constant's
    bool is_structure = false;
    Attributes attributes;
    std::int64_t packing = 0;
  };
  class Resolver;

  static Attributes attributes_of(const Declaration& item);
  void declare_members(const Declaration& item, int depth);
  void declare(const Declaration& item);
  void declare_structure(const Declaration& item);
  void declare_enumeration(const Declaration& item);

  Language language_;
  Macros macros_;
  std::map<std::string, Definition> types_;
  std::map<std::string, Definition> constants_;
};

/// A scalar or vector type of the language, such as `uint32_t` or `float4`.
std::optional<Type> built_in_type(std::string_view name, Language language);

}  // namespace gridstride::workbench
