#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// PTX as it is written: names and numbers, with no meaning given to any opcode. Views point into the text.
namespace gridstride::sim::ptx {

struct Operand {
  enum class Kind : std::uint8_t { name, integer, f32, f64, address, list, pair };

  Kind kind = Kind::integer;
  bool negated = false;
  bool has_minus = false;      ///< before a name, as only vmad allows
  std::string_view name;       ///< an address with none is absolute
  std::uint64_t value = 0;     ///< a number's bits, or the offset from `name`
  std::vector<Operand> items;  ///< of `{a, b}`, `(a, b)` or `a|b`
};

struct Statement {
  std::string_view opcode;  ///< with its modifiers, as in "ld.global.f32"
  std::string_view guard;
  bool guard_negated = false;
  std::vector<Operand> operands;
  int scope = 0;
  int ptx_line = 0;
  int source_line = 0;     ///< in the function's own file, even for code inlined from another; 0 if unknown
  int file = 0;            ///< that it was written in; 0 if unknown
  bool was_moved = false;  ///< the optimiser took it from its line, and did not say which that was
  int location = 0;        ///< in the module's list
};

/// A place in any file, from a `.loc`.
struct Location {
  int file = 0;
  int line = 0;
  int inlined_at = 0;  ///< an earlier location, or 0
};

struct Variable {
  std::string_view name;
  std::string_view space;  ///< ".reg", ".param", ".shared" ...
  std::string_view type;
  std::int64_t element_bytes = 0;
  std::int64_t bytes = 0;
  std::int64_t alignment = 1;
  bool is_external = false;
  bool is_managed = false;
  std::vector<Operand> initial;  ///< one an element
};

/// `%r<12>`
struct RegisterFamily {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
};

/// What one pair of braces declares.
struct Scope {
  int parent = -1;
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, RegisterFamily> register_families;
  std::map<std::string_view, int> labels;  ///< the statement that follows each
};

struct Function {
  std::string_view name;
  bool is_kernel = false;
  std::vector<std::string_view> parameters;  ///< declared in the first scope
  std::vector<std::string_view> results;
  std::vector<Scope> scopes;
  std::vector<Statement> body;
  int file = 0;
  std::int64_t most_threads = 0;  ///< in a block, from __launch_bounds__; 0 for no limit
  std::array<std::int64_t, 3> cluster{1, 1, 1};
  int target = 0;  ///< the compute capability that it was compiled for, such as 90; 0 if unknown
  bool has_mapa = false;
  bool has_wgmma = false;
};

/// A DWARF section, and the symbols whose addresses belong in it.
struct Section {
  std::vector<std::uint8_t> bytes;
  std::map<std::size_t, std::string_view> symbols;
};

struct Module {
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, Function> functions;  ///< those with a body
  std::map<int, std::string_view> files;
  std::map<std::string_view, Section> sections;
  std::vector<Location> locations{Location{}};  ///< the first stands for none
};

/// Throws ErrorKind::compile, with the line.
Module parse(std::string_view text);

/// A load that was hoisted out of a loop has lost its line. It gets that of the first statement to use its result.
void place_moved_statements(std::vector<Statement>& body);

}  // namespace gridstride::sim::ptx
