#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "sim/code.hpp"
#include "sim/ptx/debug_info.hpp"

namespace gridstride::sim {

/// What the kernels of a program's module have in common, so that a pointer means the same to each of them.
struct Linkage {
  std::function<std::uint64_t(const ptx::Variable&)> address_of;  ///< a global or constant variable
  std::vector<const ptx::Function*> address_taken;                ///< every kernel numbers these from 1
  std::vector<ptx::SourceVariable> source_variables;
  int library_file = 0;  ///< the `file` of each statement that is not the user's
};

/// Gives addresses to the functions and variables that a kernel uses, as its decoding comes upon them.
class Linker {
 public:
  Linker(const ptx::Module& parsed, const ptx::Function& kernel, LineNumbers lines, const Linkage* linkage = nullptr);

  /// Decodes the kernel, and then whatever it has named.
  Code link();

  Operand constant(std::uint64_t value);
  int add_region(Region region);

  /// Of a global, constant or shared variable.
  std::uint64_t address_of(const ptx::Variable& variable);
  /// Of a variable or function of the module.
  std::optional<std::uint64_t> address_of(std::string_view name);
  /// The value of a special register that points to memory of the driver's.
  std::optional<std::uint64_t> driver_pointer(std::string_view name);

  /// The source variables that lie in the PTX variable `symbol`.
  std::vector<ptx::SourceVariable> variables_in(std::string_view symbol) const;
  int line_of(const ptx::Function& function, const ptx::Statement& statement) const;
  bool is_users(const ptx::Function& function) const { return function.file == functions_[0]->file; }
  bool is_library(const ptx::Function& function, const ptx::Statement& statement) const;

  const ptx::Module& module;
  Code code;
  bool has_mapa = false;  ///< in any function of the module

 private:
  std::uint64_t add_window(Region region);

  LineNumbers lines_;
  const Linkage* linkage_;
  std::vector<ptx::SourceVariable> source_variables_;
  std::vector<const ptx::Function*> functions_;
  std::map<const void*, std::uint64_t> addresses_;  ///< of functions and variables
  std::unordered_map<std::uint64_t, Operand> constants_;
  std::vector<std::pair<int, const ptx::Variable*>> uninitialised_;
  std::uint64_t dynamic_shared_ = 0;
  std::uint64_t reserved_shared_ = 0;
  std::uint64_t group_scratch_ = 0;
  std::int64_t lowest_static_shared_ = 0;
  std::set<int> toolkit_files_;
};

/// The first bytes of a variable, as far as it has an initialiser. `address_of` is asked for the names in that.
std::vector<std::byte> initial_bytes(const ptx::Module& module, const ptx::Variable& variable,
                                     const std::function<std::uint64_t(std::string_view)>& address_of);

/// The name that a symbol had in the source, without its scope or parameters.
std::string plain_name(std::string_view symbol);

}  // namespace gridstride::sim
