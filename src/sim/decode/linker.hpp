#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "sim/code.hpp"
#include "sim/ptx/debug_info.hpp"

namespace gridstride::sim {

/// Gives addresses to the functions and variables that a kernel uses, as its decoding comes upon them.
class Linker {
 public:
  Linker(const ptx::Module& parsed, const ptx::Function& kernel, LineNumbers lines);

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

 private:
  std::uint64_t add_window(Region region);
  void initialise(int region, const ptx::Variable& variable);

  LineNumbers lines_;
  std::vector<ptx::SourceVariable> source_variables_;
  std::vector<const ptx::Function*> functions_;
  std::map<const void*, std::uint64_t> addresses_;  ///< of functions and variables
  std::unordered_map<std::uint64_t, Operand> constants_;
  std::vector<std::pair<int, const ptx::Variable*>> uninitialised_;
  std::uint64_t dynamic_shared_ = 0;
  std::uint64_t reserved_shared_ = 0;
  std::uint64_t group_scratch_ = 0;
  std::set<int> toolkit_files_;
};

/// The name that a symbol had in the source, without its scope or parameters.
std::string plain_name(std::string_view symbol);

}  // namespace gridstride::sim
